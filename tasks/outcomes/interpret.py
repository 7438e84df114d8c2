"""Read an outcome file under the design's mapping: whose rows these are, and what they say."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import FILE_NAME, OutcomeMapping
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.storage.ledger.chain import TABLES, Rows
from fieldwave.storage.people import identities
from fieldwave.storage.people.identities import locate
from fieldwave.storage.tables import spelling
from fieldwave.storage.tables.readers import read_table
from fieldwave.study.measures import DELIVERED
from fieldwave.study.session import Session
from fieldwave.study.state import Study

CORRECTIONS = "inbox/corrections/"
UNREADABLE, PENDING = np.inf, -np.inf
CLOCK_SLACK = 86400  # seconds by which an export's local times may seem to precede the wave


class Reading:
    """One value a row and measure: NaN is missing, and UNREADABLE and PENDING are what they say.

    A correction is always a plain file: the roster's id column and the outcome's own columns.
    """

    def __init__(self, session: Session, study: Study, name: str, data: bytes) -> None:
        self.study = study
        self.name = name
        self.secret = session.secret
        self.folder = session.folder
        design = study.design
        self.correction = name.lower().startswith(CORRECTIONS)
        self.mapping = mapping = OutcomeMapping(strays=0) if self.correction else design.mapping
        self.id_column = design.roster.id if self.correction else design.export_id_column
        self.columns = dict(enumerate(study.measures))
        if not design.outcome.sum:
            self.columns[0] = mapping.column or design.outcome.column
        self._read(data, name)
        table = self.table
        self.time = table.times(mapping.time, mapping.day_first) if mapping.time else np.zeros(len(table))
        self.unit = self._units()
        self.assignment = self._assignments()
        self.values = {index: self._values(index) for index in self.columns}

    def _read(self, data: bytes, name: str) -> None:
        mapping = self.mapping
        table = read_table(
            data, name, [self.id_column, *filter(None, [mapping.time, mapping.event, mapping.delivered])]
        )
        primary = [self.columns[index] for index in range(len(self.study.design.outcome.sum) or 1)]
        self.columns = {index: title for index, title in self.columns.items() if title in table or title == FILE_NAME}
        if not self.columns or any(title in table for title in primary):  # a file may hold only secondary outcomes
            for title in primary:
                table.position(title)
        ignored = np.zeros(len(table), bool)
        for column, condition in mapping.ignore.items():
            if column in table:
                ignored |= table.meets(column, condition)
        self.whole, self.ignored = table, ignored
        self.table = table.keep(~ignored) if ignored.any() else table

    def _units(self) -> Ints:
        mapping, text = self.mapping, self.table.text(self.id_column)
        known = self.study.ledger.table("roster")
        by = "tag" if self.correction else "address"
        spelt = identities.normalised(text, mapping.kind, mapping.region)
        found = locate(known[by], identities.tags(self.secret, spelt))
        unit = np.where(found >= 0, known["unit"][found], -1)
        if mapping.kind == "text" and (lost := (unit < 0) & (text != "").to_numpy()).any():
            people = identities.read_people(self.folder).text(mapping.match or self.study.design.roster.id)
            loose = identities.loosened(people[: len(self.study.units["unit"])]).drop_duplicates(keep=False)
            theirs = identities.loosened(text[lost])
            erased = self.study.erased_alias(identities.tags(self.secret, theirs, "contact"))
            unit[lost] = np.maximum(np.append(loose.index.to_numpy(), -1)[pd.Index(loose).get_indexer(theirs)], erased)
        return unit

    def _assignments(self) -> Ints:
        """Each row's assignment, or −1. A unit with several is placed by the row's wave, or else by its time."""
        study, table, timed = self.study, self.table, self.mapping.time
        repeat = study.design.roster.repeat
        if repeat and "wave" not in table and not timed:
            raise InputError(f"{table.name} needs a column 'wave' (or export.time), as units are contacted repeatedly.")
        stated = table.numbers("wave", blanks=False) if repeat and "wave" in table else None
        found = np.full(len(table), -1)
        lookup = np.full(len(study.units["unit"]) + 1, -1)
        for wave in study.waves:
            lookup[study.assignments["unit"][wave.rows]] = np.arange(wave.rows.start, wave.rows.stop)
            here = lookup[self.unit] >= wave.rows.start
            if stated is not None:
                here &= stated == wave.number
            elif timed:
                slack = np.where(found < 0, CLOCK_SLACK, 0)
                here &= ~(self.time < wave.entry.time.timestamp() - slack)
            found[here] = lookup[self.unit[here]]
        if "wave" in table and (void := [wave.number for wave in study.all_waves if wave.void]):
            found[np.isin(table.loose_numbers("wave")[0], void)] = -1
        return found

    def _values(self, index: int) -> Floats:
        table, title, mapping = self.table, self.columns[index], self.mapping
        if title == FILE_NAME:
            values = np.full(len(table), self._mapped(pd.Series([PurePosixPath(self.name).name], dtype="str"))[0])
        elif index == 0 and mapping.values:
            codes, texts = table.distinct(title)
            values = self._mapped(texts)[codes]
        else:
            numbers, unreadable = table.loose_numbers(title)
            values = np.where(unreadable, UNREADABLE, numbers)
            if self.correction:  # a blank corrects nothing
                values = np.where(
                    table.text(title).str.lower() == "missing", np.nan, np.where(np.isnan(values), PENDING, values)
                )
        for column, condition in mapping.require.items() if index == 0 else ():
            values = np.where(table.meets(column, condition) | ~np.isfinite(values), values, 0)
        return np.where(self.assignment >= 0, values, PENDING)

    def _mapped(self, texts: pd.Series) -> Floats:
        """Exact keys come first, then keys with * or ? in the order written. An unlisted blank is missing."""
        special = {"missing": np.nan, "pending": PENDING}
        keys = spelling.comparable(pd.Series(list(self.mapping.values), dtype="str"))
        pairs = [
            (key, special[v] if isinstance(v, str) else v)
            for key, v in zip(keys, self.mapping.values.values(), strict=True)
        ]
        exact = {"": np.nan} | dict(reversed(pairs))
        return np.array(
            [
                exact[text] if text in exact else next((v for key, v in pairs if fnmatchcase(text, key)), UNREADABLE)
                for text in spelling.comparable(texts)
            ],
            float,
        )

    def _misdelivered(self) -> Floats:
        """The arm that was sent (−1 if it is none of ours) where that is not the assigned one, else PENDING."""
        title = self.mapping.delivered or next((name for name in ("delivered_arm", "arm") if name in self.table), None)
        if title is None:
            return np.full(len(self.table), PENDING)
        codes, texts = self.table.distinct(title)
        spelt = identities.loosened(pd.Series(self.study.design.arms, dtype="str"))
        sent = identities.loosened(texts).map({name: arm for arm, name in enumerate(spelt)})
        sent = texts.map({name: arm for arm, name in enumerate(self.study.design.arms)}).fillna(sent).fillna(-1)
        sent = sent.to_numpy(float)[codes]
        differs = (self.assignment >= 0) & (texts != "").to_numpy()[codes]
        differs[differs] = sent[differs] != self.study.assignments["arm"][self.assignment[differs]]
        return np.where(differs, sent, PENDING)

    @property
    def strays(self) -> Bools:
        return self.assignment < 0

    def stated(self) -> pd.Series:
        """The highest primary value that the file gives each of its assignments."""
        values = self.values.get(0, np.full(len(self.table), PENDING))
        return pd.Series(values[values != PENDING]).groupby(self.assignment[values != PENDING]).max()

    def rows(self) -> pd.DataFrame:
        """The distinct rows for the ledger, with `row`, their place in the table."""
        event = self.mapping.event
        events = identities.tags(self.secret, self.table.text(event), "event") if event else np.uint64(0)
        shared = {"assignment": self.assignment, "time": self.time, "event": events, "row": np.arange(len(self.table))}
        parts = [
            pd.DataFrame(shared | {"measure": measure, "value": values})[values != PENDING]
            for measure, values in (self.values | {DELIVERED: self._misdelivered()}).items()
        ]
        rows = pd.concat(parts)
        rows = rows.sort_values(["measure", "assignment", "time", "value"], na_position="first")
        return rows.drop_duplicates(self._row_keys(), keep="last")

    def _row_keys(self) -> list[str]:
        """What makes two rows the same row, so that the later one replaces the earlier."""
        more = {"refuse": [], "sum": ["event"], "first": ["time"], "last": ["time"]}.get(
            self.mapping.combine, ["value"]
        )
        return ["assignment", "measure", *more]

    def news(self) -> tuple[Rows, int]:
        """The rows that the ledger lacks, and how many of them change an observed value."""
        rows, known = self.rows(), self._known()
        keys = self._row_keys()
        current = known if self.correction else known.sort_values("value", key=pd.notna, kind="stable")
        current = current.drop_duplicates(keys, keep="last").assign(before=lambda frame: frame["value"])
        both = rows.merge(current[[*keys, "before", "seq"]], on=keys, how="left")
        same = (both["value"] == both["before"]) | both["value"].isna() & (
            both["before"].isna() | (not self.correction)
        )
        new = both[both["seq"].isna() | ~same]
        changed = new["before"].notna() & (new["measure"] != DELIVERED)
        if self.mapping.combine == "refuse" and not self.correction and changed.any():
            new = self._without_stale(new, changed, known)
        return {name: new[name].to_numpy() for name in TABLES["outcomes"]}, int(changed[new.index].sum())

    def _known(self) -> pd.DataFrame:
        """Earlier rows about this file's assignments: from corrections if this is one, and otherwise from exports."""
        ledger = self.study.ledger
        wanted = np.zeros(len(self.study.assignments["unit"]) + 1, bool)
        wanted[self.assignment] = True
        rows = ledger.table("outcomes")
        known = pd.DataFrame({name: column[wanted[rows["assignment"]]] for name, column in rows.items()})
        return known[
            known["seq"].isin([e.seq for e in ledger.of_kind("file") if e.body["correction"] == self.correction])
        ]

    def _without_stale(self, new: pd.DataFrame, changed: pd.Series, known: pd.DataFrame) -> pd.DataFrame:
        """A file saved again under its name corrects itself. Another may repeat an old value, but not bring a third."""
        names = {entry.seq: entry.body["name"] for entry in self.study.ledger.of_kind("file")}
        rival = new[changed & (new["seq"].map(names) != self.name)]
        keys = ["assignment", "measure", "value"]
        clash = rival[~pd.MultiIndex.from_frame(rival[keys]).isin(pd.MultiIndex.from_frame(known[keys]))]
        if len(clash):
            self.table.refuse(
                np.unique(clash["row"]),
                f"the outcome conflicts with the one in {names[clash['seq'].iloc[0]]}. If this file is right, move it "
                f"to {CORRECTIONS}; if people's outcomes grow over time, set export.combine",
            )
        return new.drop(rival.index)
