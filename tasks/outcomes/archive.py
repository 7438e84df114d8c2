"""The archived outcome files, and reading them again for a secondary outcome that an amendment adds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.design.model import Outcome
from fieldwave.methods.arrays import Floats
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.chain import Entry
from fieldwave.storage.ledger.entries import READER, FileRead, FileReread
from fieldwave.storage.tables.rewriting import thawed
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.outcomes.ingest import archive_name
from fieldwave.tasks.outcomes.interpret import PENDING, Reading
from fieldwave.tasks.outcomes.news import news
from fieldwave.tasks.outcomes.validate import validate

FROZEN = ".erased.parquet"


class Rereading(Reading):
    """What an archived file says about the secondary outcomes in `names`, and about nothing else.

    Its rows are placed under the mapping and the waves of its first reading. They join the outcomes of `study`.
    """

    def __init__(
        self, session: Session, study: Study, file: Entry[FileRead], data: bytes | Table, names: Sequence[str]
    ) -> None:
        outcome = self._latest = study.design.outcome
        self.wanted = {len(outcome.parts) + outcome.secondary.index(name): name for name in names}
        super().__init__(session, study.before(file.seq), file.body.name, data)
        self.study = study
        if not self.correction:
            self.mapping = self.mapping.model_copy(update={"combine": study.design.export.combine})

    @property
    def _outcome(self) -> Outcome:
        """The amendment that adds a column can explain its codes too."""
        return self._latest

    def _measure_columns(self, table: Table) -> dict[int, str]:
        return {measure: name for measure, name in self.wanted.items() if name in table}

    def misdelivered(self) -> Floats:
        return np.full(len(self.table), PENDING)


def archived(session: Session, file: FileRead) -> bytes | Table:
    """The file as it was recorded, or as erasures have left it."""
    path = session.folder.archive / archive_name(file.name, file.sha256)
    if not path.exists() and frozen_path(path).exists():
        path = frozen_path(path)
    if not path.exists():
        raise InputError(f"The archived copy of {file.name} is missing.", f"Restore {path} from a backup.")
    data = read_bytes(path)
    if sha256(data) not in session.study.versions(file.sha256):
        raise InputError(f"The archived copy of {file.name} has been changed.", f"Restore {path} from a backup.")
    return thawed(data, file.name) if path.name.endswith(FROZEN) else data


def frozen_path(path: Path) -> Path:
    """Where an erasure keeps the table of an archived file that is not text, and so cannot be edited as it is."""
    return path if path.name.endswith(FROZEN) else path.with_name(path.name + FROZEN)


def read_added(session: Session, names: Sequence[str]) -> list[str]:
    """Add what the archive has of these new secondary outcomes to the ledger in memory. Returns what to say of it.

    The files are read oldest first, so the values are those that would have stood had the names always been there.
    """
    if not names:
        return []
    columns: list[str] = []
    for file in session.study.files:
        data = archived(session, file.body)
        try:
            columns += _enter_again(session, file, data, names)
        except InputError as error:
            raise _unreadable(error) from None
    found = [name for name in names if name in columns]
    return [f"'{name}' is read from {counted(columns.count(name), 'archived file')}." for name in found]


def _enter_again(session: Session, file: Entry[FileRead], data: bytes | Table, names: Sequence[str]) -> list[str]:
    """Returns those of the names that the file has."""
    reading = Rereading(session, session.study, file, data, names)
    columns = list(reading.columns.values())
    if columns:
        validate(reading)
        session.append(FileReread(file=file.seq, columns=columns, reader=READER), outcomes=news(reading).rows)
    return columns


def _unreadable(error: InputError) -> InputError:
    """The error's own remedy would be to correct the file, which an archived one does not allow."""
    return InputError(
        f"A new secondary outcome cannot be read from the archive. {error.cause}",
        "Archived files cannot be corrected. Give the outcome another name in outcome.secondary, and bring its values "
        "in a new export that has a column of that name.",
        seen=error.seen,
    )
