"""One file without the erased people in it, where that can be had without harm to the rest."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.storage import packed
from fieldwave.storage.connectors import outbox
from fieldwave.storage.file_sets import FileSet
from fieldwave.storage.files import sha256, suffix_of
from fieldwave.storage.ledger import bundle
from fieldwave.storage.ledger.chain import Entry
from fieldwave.storage.ledger.entries import FileRead, ListsWritten
from fieldwave.storage.people import file_names, searched
from fieldwave.storage.people.contents import Contents
from fieldwave.storage.people.opt_out_files import opt_out_files
from fieldwave.storage.people.searched import Verdict
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.readers import JSON_FILES, SELF_TITLED, SPREADSHEETS, read_table
from fieldwave.storage.tables.rewriting import Edits, codec_of, edited, frozen, rewritten, thawed
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.writers import to_parquet, to_xlsx
from fieldwave.study.session import Session
from fieldwave.tasks.outcomes.archive import FROZEN, frozen_path
from fieldwave.tasks.outcomes.ingest import archive_name
from fieldwave.tasks.outcomes.interpret import Reading
from fieldwave.tasks.privacy.rows import Editor

_LISTS = ("outbox/", "private/staged-", "private/taken-off-")
_DELIMITED = {".csv", ".tsv"}
_TABLES = (*_DELIMITED, *SPREADSHEETS, *SELF_TITLED, *packed.PACKED)


class Remedy(NamedTuple):
    """What is to be done with a file, and the verdict on it once that is done."""

    verdict: Verdict
    data: bytes | None = None  # to be written
    moved_to: Path | None = None  # where, if not in its place
    delete: bool = False


class _File(NamedTuple):
    path: Path
    data: bytes
    verdict: Verdict  # on its text, as it is

    @property
    def mentioned(self) -> bool:
        return self.verdict == Verdict.LEFT


class Scrubber:
    """Treats each file by what it is to the study."""

    def __init__(self, session: Session, editor: Editor) -> None:
        self.session = session
        self.folder = session.folder
        self.editor = editor
        self.roster = self.folder.root / session.design.roster.file
        self.opt_outs = opt_out_files(self.folder, session.design.roster)

    def verdict(self, contents: Contents) -> Verdict:
        if any(map(self.editor.own.occur_in, contents.texts)):
            return Verdict.LEFT
        if not contents.whole:
            return Verdict.UNSEARCHED
        return Verdict.UNSURE if any(map(self.editor.unsure.occur_in, contents.texts)) else Verdict.CLEAN

    def scrubbed(self, path: Path, data: bytes, contents: Contents) -> Remedy:
        file = _File(path, data, self.verdict(contents))
        folder = self.folder
        try:
            if path == folder.people:
                return self._people(file)
            if path == self.roster:
                table = self._table(file, path.name, [self.session.design.roster.id])
                return self._as_text(file, table, self.editor.in_roster(table, mentioned=file.mentioned))
            if path in self.opt_outs:
                return self._opt_outs(file)
            if path in self._archive:
                return self._archived(file, self._archive[path])
            if path.is_relative_to(folder.inbox) or path.is_relative_to(folder.archive):
                return self._outcomes(file)
            if self.is_list(path):
                return self._list(file)
            return self._other(file)
        except (InputError, UnicodeError):  # a file of the study's that cannot be read may have a short id of theirs
            return Remedy(Verdict.LEFT if file.mentioned else Verdict.UNSEARCHED)

    def is_list(self, path: Path) -> bool:
        name = searched.name_within(self.folder, path)
        return name.startswith(_LISTS) and suffix_of(name) in (".csv", ".xlsx")

    def _checked(self, data: bytes, name: str) -> Remedy:
        return Remedy(self.verdict(Contents(data, name)), data)

    def _as_text(self, file: _File, table: Table, edits: Edits) -> Remedy:
        """A file of another kind is left as it is, since it holds more than its cells."""
        if not edits and not file.mentioned:
            return Remedy(file.verdict)
        codec = _text_codec(file)
        if codec is None:
            return Remedy(Verdict.LEFT)
        text = rewritten(file.data.decode(codec, "surrogateescape"), table, edits, self.editor.own.redacted)
        return self._checked(text.encode(codec, "surrogateescape"), file.path.name)

    def _people(self, file: _File) -> Remedy:
        table = self.editor.people.table
        edits = self.editor.in_people(table)
        if not edits:
            return Remedy(file.verdict)
        return self._checked(to_parquet(edited(table, edits).as_text()), file.path.name)

    def _opt_outs(self, file: _File) -> Remedy:
        for grid in filter(len, read_grids(file.data, file.path.name)):
            if edits := self.editor.in_opt_outs(grid):
                return self._as_text(file, grid, edits)
        return Remedy(file.verdict)

    def _table(self, file: _File, name: str, required: list[str]) -> Table:
        return self.editor.as_read(read_table(file.data, name, required))

    def _under_header(self, file: _File, more: list[str] | None = None) -> Table:
        """By the first column that it has, of those that name people and any `more`."""
        *others, last = [*self.editor.naming, *(more or [])]
        for title in others:
            with suppress(InputError):
                return self._table(file, file.path.name, [title])
        return self._table(file, file.path.name, [last])

    @cached_property
    def _written_lists(self) -> set[str]:
        study = self.session.study
        digests = [digest for lists in study.ledger.bodies(ListsWritten) for digest in lists.files.values()]
        return {version for digest in digests for version in study.versions(digest)}

    def _list(self, file: _File) -> Remedy:
        try:
            table = self._under_header(file, [title for each in self.editor.designs for title in each.lists.columns])
        except InputError:
            return self._other(file)
        edit = self.editor.in_record if file.path.name == outbox.LIST else self.editor.in_list
        edits = edit(table, mentioned=file.mentioned)
        if edits and suffix_of(file.path.name) == ".xlsx" and sha256(file.data) in self._written_lists:
            return self._checked(to_xlsx(edited(table, edits).as_text()), file.path.name)
        return self._as_text(file, table, edits)

    @cached_property
    def _archive(self) -> dict[Path, Entry[FileRead]]:
        files = self.session.study.files
        paths = {self.folder.archive / archive_name(file.body.name, file.body.sha256): file for file in files}
        return paths | {frozen_path(path): file for path, file in paths.items()}

    def is_archived(self, path: Path, data: bytes) -> bool:
        """Whether it is an inbox file that has been read just as it is, and that holds nothing but that table."""
        files = self.session.study.files
        digest = sha256(data)
        names = {file.body.name for file in files if file.body.sha256 == digest}
        name = searched.name_within(self.folder, path)
        if file_names.known_as(self.folder, name, names) not in names:
            return False
        if suffix_of(name) in packed.PACKED:
            (name, data), *others = packed.members(data, name)
            if others:
                return False
        return suffix_of(name) not in SPREADSHEETS or len(read_grids(data, name)) == 1

    def _outcomes(self, file: _File) -> Remedy:
        """One that is still to be read keeps its rows. If it is not text, it is deleted once it has been read."""
        if packed.CLUTTER.search(searched.name_within(self.folder, file.path)):
            return self._other(file)
        table = self._under_header(file)
        edits = self.editor.in_record(table, mentioned=file.mentioned)
        if not edits and not file.mentioned:
            return Remedy(file.verdict)
        if self.is_archived(file.path, file.data):
            return Remedy(Verdict.CLEAN, delete=True)
        return self._as_text(file, table, edits)

    def _archived(self, file: _File, entry: Entry[FileRead]) -> Remedy:
        """A text file stays one. Of any other, and of one with more to hide than its cells, only the table is kept."""
        table = self._archived_table(file, entry)
        edits = self.editor.in_record(table, mentioned=file.mentioned)
        if not edits and not file.mentioned:
            return Remedy(file.verdict)
        more = self.editor.in_outcome_columns(table, edits) if file.mentioned else edits
        if more != edits and self._read_alike(entry, table, edited(table, more)):
            edits = more
        with suppress(UnicodeError):
            as_text = self._as_text(file, table, edits)
            if as_text.verdict != Verdict.LEFT:
                return as_text
        kept = edited(table, edits)
        kept.header = list(map(self.editor.own.redacted, kept.header))
        kept.labels = {
            position: {code: self.editor.own.redacted(label) for code, label in labels.items()}
            for position, labels in kept.labels.items()
        }
        return self._checked(frozen(kept), FROZEN)._replace(moved_to=frozen_path(file.path))

    def _archived_table(self, file: _File, entry: Entry[FileRead]) -> Table:
        """As it was read when it came."""
        name = entry.body.name
        if file.path.name.endswith(FROZEN):
            return self.editor.as_read(thawed(file.data, name))
        design = self.session.study.before(entry.seq).design
        mapping = design.export
        required = [design.export_id_column, *filter(None, [mapping.time, mapping.event, mapping.delivered])]
        return self._table(file, name, [design.roster.id] if entry.body.correction else required)

    def _read_alike(self, entry: Entry[FileRead], *tables: Table) -> bool:
        then = self.session.study.before(entry.seq)
        try:
            one, other = (Reading(self.session, then, entry.body.name, table) for table in tables)
        except InputError:
            return False
        facts = [[each.ignored, each.assignment, each.misdelivered(), *each.values.values()] for each in (one, other)]
        return all(np.array_equal(old, new, equal_nan=True) for old, new in zip(*facts, strict=True))

    def _other(self, file: _File) -> Remedy:
        """Any file that the study does not read. It is changed only if it is text, and comes out whole and clean."""
        path = file.path
        if not file.mentioned:
            return Remedy(Verdict.UNSURE if self._has_short_id(file) else file.verdict)
        if self._is_own_report(path):
            return Remedy(Verdict.CLEAN, delete=True)
        codec = _text_codec(file)
        vouched_for = path == self.folder.design_file or path.name in (bundle.ENTRIES, outbox.MANIFEST)
        published = path.is_relative_to(self.folder.reports) and any(
            part.startswith("earlier-") for part in path.relative_to(self.folder.reports).parts[:-1]
        )
        if codec is None or vouched_for or published:
            return Remedy(Verdict.LEFT)
        text = file.data.decode(codec, "surrogateescape")
        if _DELIMITED & {*map(str.lower, path.suffixes)}:
            (grid,) = read_grids(text.encode(errors="replace"), "table.csv")
            new = rewritten(text, grid, self.editor.in_other(grid), str)
        else:
            new = self.editor.own.redacted_between_cells(text)
        result = self._checked(new.encode(codec, "surrogateescape"), path.name)
        broken = suffix_of(path.name) in (*JSON_FILES, ".ipynb") and _is_json(text) and not _is_json(new)
        if result.verdict == Verdict.LEFT or broken:
            return Remedy(Verdict.LEFT)
        unsure = self._has_short_id(_File(path, result.data or b"", result.verdict))
        return result._replace(verdict=Verdict.UNSURE) if unsure else result

    def _has_short_id(self, file: _File) -> bool:
        """In a table that is not the study's own, an `id` may be anything's."""
        if file.verdict != Verdict.CLEAN or not {*_TABLES} & {*map(str.lower, file.path.suffixes)}:
            return False
        try:
            return self.editor.has_their_id(self._under_header(file))
        except InputError:
            return False

    def _is_own_report(self, path: Path) -> bool:
        """Whether `report` wrote it, and nobody has changed it since."""
        places = [place for place in path.parents[:2] if place.is_relative_to(self.folder.reports)]
        sets = [(place, FileSet(place, name)) for place in places for name in ("report", "data")]
        return any(files.unchanged(path.relative_to(place).as_posix()) is not None for place, files in sets)


def _text_codec(file: _File) -> str | None:
    is_document = file.data.startswith((b"%PDF", b"PK\x03\x04", b"PAR1")) or suffix_of(file.path.name) in packed.PACKED
    return None if is_document else codec_of(file.data)


def _is_json(text: str) -> bool:
    """Whether it is one JSON value, or one on each line."""
    text = text.removeprefix("\ufeff")
    for values in ([text], [line for line in text.split("\n") if line.strip()]):
        with suppress(ValueError):
            list(map(json.loads, values))
            return True
    return False
