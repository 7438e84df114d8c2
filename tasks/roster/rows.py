"""What each row of a roster file says, and the Great Expectations suite that finds the rows that cannot be used."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.messages import suggest
from fieldwave.design.model import MAX_UNITS
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.storage.connectors.outbox import LOGGED
from fieldwave.storage.people import columns, contacts, identities, rounding
from fieldwave.storage.tables.table import Table, plain
from fieldwave.study.session import Session
from fieldwave.tasks.expectations import failing_rows, library
from fieldwave.tasks.roster.strata import open_arm_counts

Flaw = Literal["id", "cell", "contact", "no contact", "again"]
AS_TEXT = "Take the column from the original file, and keep it as text."


class Problem(NamedTuple):
    """Rows that are set aside, by their lines."""

    flaw: Flaw
    cause: str
    remedy: str
    lines: Ints
    column: str | None = None  # whose cells the terminal may show


class _Check(NamedTuple):
    flaw: Flaw
    cause: str
    remedy: str
    values: Any  # a number for each row, which tells nothing about the person
    expectation: str = "ExpectColumnValuesToNotBeNull"
    column: str | None = None


class RosterRows:
    """Each array has a value for every row of `table`.

    Attributes:
        tag: Of the id.
        address: The tag that exports will name the row by. It is the id's where the row has no usable one.
        eligible: Whether the row meets the design's conditions.
        contacts: Those in the `contact_columns`.
        problems: What the suite found.
    """

    def __init__(self, session: Session, table: Table) -> None:
        _check_shape(table)
        self.table = table
        self.design = session.design
        self._study = session.study
        self.ids = identities.normalised(table.ids(self.design.roster.id))
        self.tag = identities.tags(session.secret, self.ids)
        self.eligible = self._eligible()

        self.contact_columns = self._contact_columns()
        cells = {column: columns.cells(table, column) for column in self.contact_columns}
        self._rounded = {column: rounding.of_phones(cells[column]) for column in cells}
        self._found = {column: contacts.in_cells(cells[column][~self._rounded[column]]) for column in cells}
        self.contacts = contacts.joined(self._found.values())
        self.needs_contact = self._needs_contact()

        mapping = self.design.export
        self._addresses = self.ids
        self.address = self.tag
        if self.design.matches_by_address:
            self._addresses = identities.normalised(self.match_cells, mapping.kind, mapping.region, to_send=True)
            unusable = (self._addresses == "").to_numpy() | self._rounded.get(self.design.match_column, False)
            self.address = np.where(unusable, self.tag, identities.tags(session.secret, self._addresses))
        self.problems = self._validate([*self._id_checks(), *self._cell_checks(), *self._contact_checks()])

    @property
    def match_cells(self) -> pd.Series:
        """What exports name each row by, as it is written."""
        column = self.design.match_column
        return self.table.text(column) if self.design.export.kind == "email" else self.table.ids(column)

    def having(self, *flaws: Flaw) -> Bools:
        lines = [problem.lines for problem in self.problems if problem.flaw in flaws]
        return np.isin(self.table.lines, np.concatenate([np.empty(0, np.int64), *lines]))

    def shared_columns(self, rows: Ints) -> list[str]:
        """The contact columns in which these rows have what another of them has too."""
        theirs = self.contacts[self.contacts.index.isin(rows)].reset_index().drop_duplicates(["index", "key"])
        repeated = theirs["key"][theirs["key"].duplicated()]
        return [column for column, found in self._found.items() if identities.among(found["key"], repeated).any()]

    def _eligible(self) -> Bools:
        """A row whose number cannot be read is not eligible, and is set aside."""
        conditions = self.design.roster.eligible
        readable = np.ones(len(self.table), bool)
        for column in self._limited_columns():
            readable &= ~self.table.code_numbers(column)[1]
        rows = self.table if readable.all() else self.table.keep(readable)
        eligible = readable.copy()
        for column, condition in conditions.items():
            self.table.refuse_unmatchable(column, condition)
            eligible[readable] &= rows.meets(column, condition)
        return eligible

    def _limited_columns(self) -> list[str]:
        conditions = self.design.roster.eligible.items()
        return [column for column, each in conditions if each.min is not None or each.max is not None]

    def _contact_columns(self) -> list[str]:
        """Those that are declared, or else inferred now or earlier, and any that the lists or exports go by."""
        design = self.design
        chosen = design.roster.contacts
        if chosen is None:
            earlier = self._study.roster.contact_columns if self._study.roster else []
            chosen = [*(column for column in earlier if column in self.table), *columns.inferred(self.table)]
        matched = [design.match_column] if design.export.kind != "text" else []
        positions = map(self.table.position, [*chosen, *matched, *self._sent_columns()])
        return [self.table.header[position] for position in dict.fromkeys(positions)]

    def _sent_columns(self) -> list[str]:
        """The contacts that go to the sending tool. A declared list of columns overrules what the cells look like."""
        roster = self.design.roster
        sources = [roster.id if source == ROSTER_ID else source for source in self.design.lists.columns.values()]
        named = [source for source in sources if plain(source) in ("email", "phone")]
        declared = [source for source in sources if plain(source) in map(plain, roster.contacts or [])]
        if roster.contacts is not None:
            return declared or named
        inferred = list(map(plain, columns.inferred(self.table))) if sources else []
        return [source for source in sources if source in named or plain(source) in inferred]

    def _needs_contact(self) -> bool:
        """Where nothing is declared, the first roster shows whether these columns are how people are reached."""
        if self.design.roster.contacts is not None:
            return bool(self.design.roster.contacts)
        if self._study.roster:
            return self._study.roster.needs_contact
        return bool(2 * self._reached(self.contact_columns)[self.eligible].sum() > self.eligible.sum())

    def _reached(self, titles: list[str]) -> Bools:
        reached = np.zeros(len(self.table), bool)
        for title in titles:
            reached[self._found[self.table.header[self.table.position(title)]].index] = True
        return reached

    def _id_checks(self) -> Iterator[_Check]:
        column = self.design.roster.id
        blank = (self.ids == "").to_numpy()
        rounded = rounding.in_exponent_form(self.ids)
        yield _Check("id", f"'{column}' has been rounded by a spreadsheet", AS_TEXT, _absent(rounded), column=column)
        yield _Check("id", f"'{column}' is blank", "Give every row an id, or remove the row.", _absent(blank))
        codes = np.where(blank, np.nan, pd.factorize(self.tag)[0])
        unique = "ExpectColumnValuesToBeUnique"
        yield _Check("id", f"'{column}' is repeated", "Keep one row for each id.", codes, unique)

    def _cell_checks(self) -> Iterator[_Check]:
        """Until wave 1, a covariate's cells are checked as its bins are fitted."""
        table = self.table
        roster = self.design.roster
        fitted = self._study.roster_covariates if self._study.all_waves else []
        numeric = [covariate.name for covariate in fitted if covariate.kind == "numeric"]
        readers = dict.fromkeys(self._limited_columns(), table.code_numbers) | dict.fromkeys(
            numeric, table.loose_numbers
        )
        for column, read in readers.items():
            _, unreadable = read(column)
            yield _Check("cell", f"'{column}' is not a number", "Correct it.", _absent(unreadable), column=column)
        if roster.cluster:
            blank = (table.text(roster.cluster) == "").to_numpy()
            yield _Check("cell", f"'{roster.cluster}' is blank", "Fill it in, or remove the row.", _absent(blank))
        if roster.unavailable:
            left = open_arm_counts(self.design, table.text(roster.unavailable))
            cause = f"'{roster.unavailable}' names an unknown arm; separate arms with semicolons"
            yield _Check("cell", cause, suggest("", self.design.arms), left, column=roster.unavailable)
            remedy = "Remove it, or make it ineligible."
            yield _Check("cell", "this unit can be given no arm at all", remedy, _absent(left == 0))

    def _contact_checks(self) -> Iterator[_Check]:
        """An ineligible row may lack a contact."""
        for column, rounded in self._rounded.items():
            cause = f"'{column}' has been rounded by a spreadsheet"
            yield _Check("contact", cause, AS_TEXT, _absent(rounded), column=column)
        mapping = self.design.export
        if self.design.matches_by_address:
            what = f"no valid {mapping.kind}"
            if mapping.kind == "phone" and not mapping.region:
                what += " (numbers without a country code need export.region)"
            yield from self._reach_checks([self.design.match_column], (self._addresses != "").to_numpy(), what)
        titles = self._sent_columns() or (self.contact_columns if self.needs_contact else [])
        if titles:
            yield from self._reach_checks(titles, self._reached(titles), "no email address or phone number")
        elif self.needs_contact:
            cause = "the roster has lost its columns of addresses and numbers"
            yield _Check("contact", cause, "Restore them, or set roster.contacts.", _absent(self.eligible))

    def _reach_checks(self, titles: list[str], reached: Bools, what: str) -> Iterator[_Check]:
        blank = np.all([self.table.text(title) == "" for title in titles], axis=0)
        subject = " and ".join(f"'{title}'" for title in titles) + (" are" if len(titles) > 1 else " is")
        lacking = self.eligible & ~reached
        yield _Check("no contact", f"{subject} blank", "Fill it in.", _absent(lacking & blank))
        yield _Check("contact", f"{subject} {what}", "Correct it.", _absent(lacking & ~blank), column=titles[0])

    def _validate(self, checks: list[_Check]) -> list[Problem]:
        """A row is named for the first check that it fails."""
        batch = pd.DataFrame({str(place): check.values for place, check in enumerate(checks)})
        kinds = library().expectations
        expectations = [getattr(kinds, check.expectation)(column=str(place)) for place, check in enumerate(checks)]
        named = np.zeros(len(self.table), bool)
        problems = []
        for check, failed in zip(checks, failing_rows(expectations, batch), strict=True):
            lines = self.table.lines[failed & ~named]
            if len(lines):
                problems.append(Problem(check.flaw, check.cause, check.remedy, lines, check.column))
            named |= failed
        return problems


def _absent(rows: Bools) -> Floats:
    """A column of the batch that has no value in these rows."""
    return np.where(rows, np.float32("nan"), np.float32(0))


def _check_shape(table: Table) -> None:
    if not 0 < len(table) <= MAX_UNITS:
        raise InputError(f"{table.name} has {len(table):,} rows; a roster has from 1 to {MAX_UNITS:,}.")
    for title in filter(None, table.header):
        table.position(title)  # refuses a title that two different columns have
        if plain(title) in LOGGED:
            raise InputError(f"{table.name} has a column '{title}', which the lists need for their own.", "Rename it.")
