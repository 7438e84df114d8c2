"""How a roster file changes the ledger's units: their numbers, standing, strata, clusters and contacts."""

from functools import cached_property

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.ledger.chain import TABLES, Rows
from fieldwave.storage.ledger.entries import Stratum
from fieldwave.storage.people import contacts, identities, names, rounding
from fieldwave.storage.people.phones import UNKNOWN_COUNTRY
from fieldwave.storage.tables.table import Table
from fieldwave.study.contacts import ContactHistory, Tagged
from fieldwave.study.people import read_people
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.roster import sharing
from fieldwave.tasks.roster.consent import withheld_consent
from fieldwave.tasks.roster.rows import AS_TEXT, Flaw, Problem, RosterRows
from fieldwave.tasks.roster.strata import cluster_tags, open_arm_counts, pooled, stratify


class RosterDiff:
    """The units as the ledger has them (`old`) and as they will be (`rows`). Other arrays are by unit too.

    Attributes:
        row: Each unit's row in the file, or −1 if it has none. A repeated id has its first.
        problems: The rows that are set aside.
        shared: The units that share a contact in a way that the design has not explained.
    """

    def __init__(self, session: Session, file: RosterRows) -> None:
        study = session.study
        self.session = session
        self.design = study.design
        self.file = file
        self.table = file.table
        self.old = study.units
        self.history = ContactHistory(study)
        self.problems = list(file.problems)

        self.unit = self._numbers()
        self.count = max(study.unit_count, int(self.unit.max()) + 1)
        self.added = self.count - study.unit_count
        self.row = np.full(self.count, -1)
        with_id = np.flatnonzero(self.unit >= 0)[::-1]
        self.row[self.unit[with_id]] = with_id
        self.present = self.row >= 0
        self.is_new = np.arange(self.count) >= study.unit_count
        self.listed = np.pad(study.times_listed > 0, (0, self.added))
        self.before = np.pad(self.old["standing"], (0, self.added), constant_values=Standing.SET_ASIDE)
        self.rows = {name: np.pad(self.old[name], (0, self.added)) for name in TABLES["roster"]}
        self.rows["unit"] = np.arange(self.count)
        self.rows["tag"][self.present] = file.tag[self.row[self.present]]

        self.contacts = self._tagged(file.contacts, self.unit)
        self._set_standing()
        self._set_addresses()
        self._bar_erased()
        self._set_clusters()
        self._set_aside_respelt_ids()
        self.shared = self._settle_sharing()
        self.new_strata = self._set_strata()

    @property
    def standing(self) -> Ints:
        return self.rows["standing"]

    def by_unit(self, of_rows: Bools) -> Bools:
        return np.asarray(of_rows[self.row] & self.present)

    def changed_rows(self) -> Rows:
        """The units that are new or differ from the ledger's."""
        known = len(self.old["unit"])
        changed = np.ones(self.count, bool)
        changed[:known] = np.any([self.rows[name][:known] != self.old[name] for name in self.rows], axis=0)
        return self.rows if changed.all() else {name: column[changed] for name, column in self.rows.items()}

    def changed_contacts(self) -> Rows:
        """All contacts of each unit whose contacts differ from the ledger's."""
        found = self.contacts.plus(self._unrecorded_contacts)
        changed = self._checksums(found) != self._checksums(self.history.current)
        found = found.keep(changed[found.unit])
        return dict(found.keep(np.argsort(found.unit, kind="stable"))._asdict())

    def _checksums(self, found: Tagged) -> Ints:
        sums = np.zeros(self.count, np.int64)
        np.add.at(sums, found.unit, found.tag.view(np.int64) + found.country)
        return sums

    @cached_property
    def earlier(self) -> Table:
        """The private copy of the roster, as it was."""
        return read_people(self.session)

    def _numbers(self) -> Ints:
        """Each row's unit, or −1. New ones go in the order of their tags, so the order of rows decides nothing."""
        tag = self.file.tag
        known = self.old["tag"]
        unit = identities.locate(known, tag) if len(known) else np.full(len(tag), -1)
        new = (unit < 0) & (self.file.ids != "").to_numpy()
        unit[new] = len(known) + np.unique(tag[new], return_inverse=True)[1]
        return unit

    def _tagged(self, found: pd.DataFrame, unit_of_row: Ints) -> Tagged:
        unit = unit_of_row[found.index]
        tagged = Tagged(unit, contacts.tags(self.session.secret, found["key"]), found["country"].to_numpy())
        return tagged.keep(unit >= 0)

    @cached_property
    def _unrecorded_contacts(self) -> Tagged:
        """A ledger of format 1 has no contacts, so those in the private copy stand in for them, once."""
        roster = self.session.study.roster
        titles = []
        if roster and not roster.people:
            titles = [title for title in self.file.contact_columns if title in self.earlier]
        found = contacts.joined(contacts.in_cells(self.earlier.text(title)) for title in titles)
        return self._tagged(found, np.arange(self.count))

    @cached_property
    def known_contacts(self) -> Tagged:
        return self.history.in_use.plus(self._unrecorded_contacts)

    @cached_property
    def gained_contacts(self) -> Bools:
        """Which of `contacts` their units have never had before."""
        ever = self.history.ever.plus(self._unrecorded_contacts)
        changed = self._checksums(self.contacts) != self._checksums(self.history.current)
        gained = changed[self.contacts.unit]
        ours, theirs = self.contacts.keep(gained), ever.keep(changed[ever.unit])
        gained[gained] = ~identities.tags_among(ours.tag + ours.unit.view("u8"), theirs.tag + theirs.unit.view("u8"))
        return np.asarray(gained)

    def _set_standing(self) -> None:
        file = self.file
        standing = np.where(self.by_unit(file.eligible), Standing.ELIGIBLE, Standing.INELIGIBLE)
        unusable = file.having("id", "cell") | (file.eligible & file.having("contact", "no contact"))
        standing[self.by_unit(unusable)] = Standing.SET_ASIDE
        standing[self.unit[withheld_consent(self.design.roster, self.table) & (self.unit >= 0)]] = Standing.NO_CONSENT
        stays = (self.before >= Standing.OPTED_OUT) | (~self.present & (self.before == Standing.NO_CONSENT))
        self.rows["standing"] = np.where(stays, self.before, standing)

    def _set_aside(self, units: Bools, flaw: Flaw, cause: str, remedy: str) -> None:
        units = units & (self.standing == Standing.ELIGIBLE)
        if units.any():
            self.standing[units] = Standing.SET_ASIDE
            self.problems.append(Problem(flaw, cause, remedy, np.sort(self.table.lines[self.row[units]])))

    def _set_addresses(self) -> None:
        """Record the tag that exports will name each unit by. A unit keeps it if its row no longer gives one."""
        file = self.file
        address = file.address[self.row]
        usable = self.present & (self.before != Standing.ERASED)
        if self.design.matches_by_address:
            usable &= self.is_new | (address != file.tag[self.row])
            self._address_leavers(np.flatnonzero(self.listed & ~usable))
        self.rows["address"][usable] = address[usable]

    def _address_leavers(self, units: Ints) -> None:
        """People who were invited and then left the file must still be recognised under a new mapping."""
        mapping = self.design.export
        if len(units) and self.design.match_column in self.earlier:
            cells = self.earlier.keep(units).text(self.design.match_column)
            text = identities.normalised(cells, mapping.kind, mapping.region)
            self.rows["address"][units[text != ""]] = identities.tags(self.session.secret, text[text != ""])

    def _bar_erased(self) -> None:
        """Someone who was erased and is back under another id is erased again."""
        study = self.session.study
        if not (self.before == Standing.ERASED).any() or not self.added:
            return
        secret = self.session.secret
        new_rows = self.is_new[self.unit] & (self.unit >= 0)
        found = self.file.contacts[new_rows[self.file.contacts.index]]
        returned = contacts.holding(secret, found, study.erased_contacts, len(self.table))
        loose_ids = identities.loosened(self.file.ids[new_rows])
        returned[new_rows] |= study.erased_alias(contacts.tags(secret, loose_ids)) >= 0
        self.standing[self.by_unit(returned)] = Standing.ERASED

    @cached_property
    def _sound(self) -> tuple[Ints, Table]:
        """The units whose cells can be read, and their rows, in the file's order."""
        row = np.sort(self.row[self.by_unit(~self.file.having("cell"))])
        return self.unit[row], self.table if len(row) == len(self.table) else self.table.keep(row)

    def _set_clusters(self) -> None:
        """A unit that has been listed stays in its cluster."""
        if column := self.design.roster.cluster:
            unit, table = self._sound
            cluster = cluster_tags(self.session, table, column, self.standing[unit] == Standing.ELIGIBLE)
            unlisted = ~self.listed[unit]
            self.rows["cluster"][unit[unlisted]] = cluster[unlisted]

    def _set_strata(self) -> list[Stratum]:
        """A cluster is in the stratum of its lowest eligible member. Returns the strata that are new."""
        roster = self.design.roster
        unit, table = self._sound
        unavailable = table.text(roster.unavailable) if roster.unavailable else None
        if unavailable is not None and roster.clustered:
            joint = pooled(unavailable, self.rows["cluster"][unit], self.standing[unit] == Standing.ELIGIBLE)
            no_arm = open_arm_counts(self.design, joint) == 0
            cause = f"no arm is available to all of this {roster.noun}"
            self._set_aside(np.isin(self.rows["unit"], unit[no_arm]), "again", cause, "Leave them one.")
            unavailable = unavailable.where(no_arm, joint)
        self.rows["stratum"][unit], new = stratify(self.session, table, unavailable)
        if roster.clustered:
            eligible = np.flatnonzero(self.standing == Standing.ELIGIBLE)
            by_cluster = pd.Series(self.rows["stratum"][eligible]).groupby(self.rows["cluster"][eligible], sort=False)
            self.rows["stratum"][eligible] = by_cluster.transform("first")
        return new

    def _set_aside_respelt_ids(self) -> None:
        """A row whose id is a damaged form of one that has left the file is that person."""
        strangers = np.flatnonzero(self.present & (self.before == Standing.SET_ASIDE))
        gone = np.flatnonzero(~self.present)
        if not len(strangers) or not len(gone):
            return
        ids = self.file.ids[self.row[strangers]]
        gone_ids = self.earlier.text_at(0)[gone]
        respelt = identities.among(identities.loosened(ids), identities.loosened(gone_ids))
        causes = [
            (respelt, "an earlier id has changed its case, plus sign or leading zeros", "Restore it."),
            (rounding.of_ids(ids, gone_ids), "an earlier id has been rounded", AS_TEXT),
        ]
        for found, cause, remedy in causes:
            self._set_aside(np.isin(self.rows["unit"], strangers[found]), "again", cause, remedy)

    def _settle_sharing(self) -> Bools:
        """Form households, and set aside whoever would be contacted twice."""
        roster = self.design.roster
        said_no = (self.standing >= Standing.OPTED_OUT) | (self.standing == Standing.NO_CONSENT)
        spent = self.listed | said_no
        links = self.contacts.plus(self.known_contacts.keep(spent[self.known_contacts.unit]))
        by_address = self._address_links(self.present | spent)
        group = sharing.linked(links.plus(by_address), self.count)
        if roster.shared == "household" and not roster.cluster:
            self.rows["cluster"] = sharing.household_tags(group, self.rows["tag"], self.rows["cluster"], self.listed)
        shared = sharing.in_company(group)
        if roster.clustered:
            shared &= sharing.straddling(group, self.rows["cluster"])
        if not sharing.in_company(group).any():
            return shared

        if roster.shared == "separate":
            self._set_aside_returning(spent)
            unit = self.rows["unit"]
            alike = Tagged(unit, sharing.twins(group, self._names).astype(np.uint64), np.zeros_like(unit))
            group = sharing.linked(alike if roster.clustered else alike.plus(by_address), self.count)
        person = sharing.persons(roster, group, self.rows["cluster"], self._names)
        was_eligible = self.before == Standing.ELIGIBLE
        against = said_no | (self.present & (self.standing == Standing.INELIGIBLE))
        eligible = self.standing == Standing.ELIGIBLE
        extra = sharing.superfluous(person, eligible, against=against, listed=self.listed, was_eligible=was_eligible)
        could_be_drawn = np.bincount(group, eligible, self.count)[group] > 0
        cause = "the same address or number is, or was, on the roster under another id"
        self._set_aside(extra, "again", cause, "Keep one row for each person, under their first id.")
        return np.asarray(shared & self.present & could_be_drawn)

    def _address_links(self, units: Bools) -> Tagged:
        """Exports cannot tell apart units that they name alike."""
        unit = np.flatnonzero(units & self.design.matches_by_address)
        return Tagged(unit, self.rows["address"][unit], np.full(len(unit), UNKNOWN_COUNTRY))

    def _set_aside_returning(self, spent: Bools) -> None:
        """Separate units may share a phone. An address that comes again, or a number that moves, is a person."""
        of_spent = self.known_contacts.keep(spent[self.known_contacts.unit])
        still_theirs = self.contacts.keep(spent[self.contacts.unit] & ~self.gained_contacts)
        is_email = self.file.contacts["key"].str.contains("@", regex=False).to_numpy()
        is_email = is_email[self.unit[self.file.contacts.index] >= 0]
        suspect = self.gained_contacts | ((self.before == Standing.SET_ASIDE) & ~spent)[self.contacts.unit]
        taken = sharing.among(self.contacts, of_spent) & (is_email | ~sharing.among(self.contacts, still_theirs))
        returning = np.isin(self.rows["unit"], self.contacts.unit[suspect & taken])
        cause = "this address or number was that of someone who has been invited or has opted out, under another id"
        self._set_aside(returning, "again", cause, "Restore their id, or remove the row.")

    def _names(self, units: Ints) -> pd.Series:
        """One spelling of each unit's name, or "" if it has none."""
        titles = names.titles(self.table)
        here = self.present[units]
        parts = [(np.flatnonzero(here), self.table.keep(self.row[units[here]]))]
        if not here.all():
            parts.append((np.flatnonzero(~here), self.earlier.keep(units[~here])))
        found = pd.Series([""] * len(units), dtype="str")
        for places, table in parts:
            spellings = names.spellings(table, [title for title in titles if title in table])
            first = spellings[~spellings.index.duplicated()]
            found[places[first.index]] = first.to_numpy()
        return found
