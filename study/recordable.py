"""Keep people out of what is recorded for good: reasons, files' names, errors, the design and categories' labels."""

import re
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Phrase
from fieldwave.methods.covariates import Covariate
from fieldwave.storage.ledger.entries import DesignSet, Erased, RosterRead
from fieldwave.storage.people import contacts, file_names, identities, names, phones
from fieldwave.storage.people.mentions import Identifiers, Mentions, Span, replaced, stretches
from fieldwave.storage.tables.table import Table, plain
from fieldwave.study.directory import Directory
from fieldwave.study.erased import ErasedPeople
from fieldwave.study.session import Session

_MOST_WORDS = 6  # in a name
_FEWEST_LETTERS = 6  # in a name that is written as one word
_ANYONES_DIGITS = 9  # a shorter number counts as a phone's only if it is on the roster
_ADDRESS = re.compile(r"[^\s/\\]+@[^\s/\\]+")
_NUMBER = re.compile(r"[+(]*\d(?:[ ()./\u00a0\u202f\u2011\u2013-]{0,2}\d)+")
_DATE_OR_TIME = re.compile(rf"{phones.DATE_OR_TIME}|(?<![\d+])20\d\d[01]\d[0-3]\d(?:\d{{4}}|\d{{6}})?(?!\d)")
_AMOUNT = re.compile(r"[1-9]\d{0,2}([ .]\d{3})+|[1-9]\d*000|\d+\.\d\d?")
_LIKE_AN_ID = r"0\d{3,}|\d{6,}|(?=.*\d)(?=.*[^\W\d]).{3,}|[^\W\d]{2,}[._-][^\W\d]{2,}.*"
_FILE = re.compile(  # its place and its format say how it is read, so they are kept
    r"(inbox/corrections/|inbox/|source/|)(.*?)((?:\.(?:csv|tsv|txt|n?d?jsonl?|xls[xm]?|ods|dta|z?sav|rds|rda|rdata|parquet|zip|gz))*)",
    re.IGNORECASE | re.DOTALL,
)


class Screen:
    """Finds people in short texts: anyone's address or number, and the names and ids of those ever on the roster."""

    def __init__(self, session: Session, roster: Table | None = None) -> None:
        self.session = session
        self._roster = roster

    @cached_property
    def people(self) -> Directory:
        return Directory.of(self.session) if self._roster is None else Directory(self._roster, self.session.design)

    @cached_property
    def _erased(self) -> ErasedPeople | None:
        return ErasedPeople(self.session) if self.session.ledger.of(Erased) else None

    @cached_property
    def _names(self) -> pd.Series:
        """Whole names, each under its letters without the spaces."""
        whole = self.people.names[names.are_whole(self.people.names)]
        return whole.set_axis(whole.str.replace(" ", ""))

    def known_in(self, text: str) -> Identifiers:
        """What the text has of people who are or were on the roster."""
        parts = pd.Series(sorted({*stretches(_undated(text))}), dtype="str")
        found = Identifiers(self._names_in(text), self._ids_in(parts), self._contacts_in(parts))
        if self._erased:
            erased = self._erased.found_in(parts.tolist())
            found |= erased - Identifiers(erased.lone_names)
        return found

    def _names_in(self, text: str) -> frozenset[str]:
        lines = names.folded(pd.Series(text.splitlines(), dtype="str"))
        runs = {run for line in lines for run in _runs_of_words(line.split())}
        if not runs:
            return frozenset()
        return frozenset(self._names[identities.among(self._names.index.to_series(), pd.Series([*runs], dtype="str"))])

    def _ids_in(self, parts: pd.Series) -> frozenset[str]:
        like_ids = [part for part in parts if re.fullmatch(_LIKE_AN_ID, part) and not _AMOUNT.fullmatch(part)]
        if not like_ids:
            return frozenset()
        ids = pd.Series(like_ids, dtype="str")
        known = identities.among(ids.str.lower(), self.people.ids.str.lower())
        if self._erased:
            known = known | self._erased.named_by(ids)[1]
        return frozenset(ids[known])

    def _contacts_in(self, parts: pd.Series) -> frozenset[tuple[str, int]]:
        found = contacts.in_cells(parts)
        if len(found):
            found = found[contacts.among(found, self.people.contacts)]
        return frozenset(zip(found["key"], found["country"], strict=True))

    def spans(self, text: str) -> list[Span]:
        """Where the text names a person."""
        return [*anyones_contacts(text), *Mentions(self.known_in(text), tight=True).spans(text)]

    def file_name(self, name: str) -> str:
        """What the ledger, notes and errors call a file. An outcome file keeps that for as long as it has its name."""
        folder = self.session.folder
        recorded = {file.body.name for file in self.session.study.files}
        known = file_names.known_as(folder, name, recorded)
        parts = _FILE.fullmatch(name)
        if known in recorded or parts is None:
            return known
        place, words, suffixes = parts.groups()
        spans = self.spans(words)
        return place + replaced(words, spans, file_names.stand_in(folder, name)) + suffixes if spans else name

    def error(self, error: InputError) -> InputError:
        """The error without the names and contacts of people on the roster. Its numbers are lines, and no ids."""
        found = self.known_in(str(error))
        mentions = Mentions(Identifiers(found.names, contacts=found.contacts), tight=True)

        def screened(phrase: Phrase) -> Phrase:
            return Phrase(
                *(mentions.redacted(part, "[name]") if isinstance(part, str) else part for part in phrase.parts)
            )

        cause, remedy = map(screened, error.phrases)
        if (cause, remedy) == error.phrases:
            return error
        removed = [str(error)[start:end] for start, end in mentions.spans(str(error))]
        return InputError(cause, remedy, seen=[*error.seen, *removed])


def _undated(text: str) -> str:
    """As long as the text, with semicolons for its dates and times."""
    return _DATE_OR_TIME.sub(lambda match: ";" * len(match[0]), text)


def _runs_of_words(words: list[str]) -> Iterator[str]:
    """The letters of each few words in a row, also with the later ones first."""
    for start in range(len(words)):
        for end in range(start + 1, min(start + _MOST_WORDS, len(words)) + 1):
            run = words[start:end]
            if len(run) > 1 or len(run[0]) >= _FEWEST_LETTERS:
                yield from ("".join(run[cut:] + run[:cut]) for cut in range(len(run)))


def anyones_contacts(text: str) -> Iterator[Span]:
    """Where the text has an email address, or a number that is too long to be much else than a phone's."""
    yield from (match.span() for match in _ADDRESS.finditer(text))
    for match in _NUMBER.finditer(_undated(text.replace("_", ";"))):
        numbers = phones.written(pd.Series([match[0]], dtype="str"))
        if (numbers.str.len() >= _ANYONES_DIGITS).any() and not _AMOUNT.fullmatch(match[0]):
            yield match.span()


def require_recordable(session: Session, reason: str) -> None:
    """Refuse a reason that is blank or names a person."""
    if not reason.strip():
        raise InputError("Give a reason: it is printed in the report.")
    if spans := Screen(session).spans(reason):
        raise InputError(
            "A reason is recorded for good, so it cannot hold an email address, a phone number, a name or an id.",
            "Say it without them.",
            seen=dict.fromkeys(reason[start:end] for start, end in spans),
        )


def require_impersonal(session: Session, roster: Table) -> None:
    """Refuse a design that is about to be recorded if it newly lists a person on the roster."""
    unsaved = [entry for entry, _ in session.ledger.unsaved]
    designs = session.ledger.of(DesignSet)
    if designs[-1] not in unsaved:
        return
    recorded = {value for entry in designs if entry not in unsaved for value in _listed(entry.body.design)}
    design = session.design
    screen = Screen(session, roster)
    by_key: dict[str, list[str]] = {}
    for key, value in dict.fromkeys(_listed(design)):
        if (key, value) not in recorded:
            by_key.setdefault(key, []).append(value)
    for key, values in by_key.items():
        found = screen.known_in("\n".join(values))
        seen = [*found.names, *found.ids, *(contact for contact, _ in found.contacts)]
        if plain(key.rpartition(".")[2]) in (plain(design.roster.id), plain(design.export_id_column)):
            ids = identities.loosened(pd.Series(values, dtype="str"))
            seen += ids[identities.among(ids, identities.loosened(roster.text(design.roster.id)))].tolist()
        if seen:
            raise InputError(
                f"{session.folder.design_file} is recorded for good, so {key} cannot name a person on the roster.",
                "Mark them in a column of the roster and name that instead, or put them in the opt-out file.",
                seen=sorted(set(seen))[:5],
            )


def _listed(design: Design) -> Iterator[tuple[str, str]]:
    """The cells of users' tables that a design spells out, each with its key."""
    mapping = design.export
    conditions = {"roster.eligible": design.roster.eligible, "export.require": mapping.require}
    for heading, by_column in (conditions | {"export.ignore": mapping.ignore}).items():
        for column, condition in by_column.items():
            yield from ((f"{heading}.{column}", value) for value in [*(condition.one_of or []), *condition.none_of])
    ordered = {name: levels for name, levels in design.roster.covariates.items() if isinstance(levels, list)}
    for heading, by_covariate in (("roster.covariates", ordered), ("rule.group_weights", weighted_levels(design))):
        yield from ((heading, level) for levels in by_covariate.values() for level in levels)


def weighted_levels(design: Design) -> dict[str, list[str]]:
    """The categories that the rule names. An audit must find them, and the design has their labels anyway."""
    groups = design.rule.model_dump().get("group_weights") or {}
    return {covariate: list(weights) for covariate, weights in groups.items()}


def recordable_codebook(session: Session, fitted: list[Covariate]) -> list[Covariate] | None:
    """The codebook for a roster's entry. Once a wave is out it is fixed, and None unless the rule names a new level."""
    design = session.design
    if not session.study.all_waves:
        codebook = session.labels.withheld(fitted)
        return session.labels.disclosed(codebook, weighted_levels(design))
    recorded = next(each.codebook for each in session.ledger.bodies(RosterRead)[::-1] if each.codebook is not None)
    codebook = session.labels.disclosed(recorded, weighted_levels(design))
    return None if codebook == recorded else codebook


def without_erased(session: Session, table: pd.DataFrame | None) -> pd.DataFrame | None:
    """A table of the ledger's texts, for a report. A reason can name someone who joined the roster later."""
    if table is None or not session.ledger.of(Erased):
        return table
    texts = {title: column for title, column in table.items() if isinstance(column.dtype, pd.StringDtype)}
    found = ErasedPeople(session).found_in([cell for column in texts.values() for cell in column])
    mentions = Mentions(found - Identifiers(found.lone_names))
    return table.assign(**{title: column.map(mentions.redacted) for title, column in texts.items()})
