"""An open experiment: its folder, its ledger and the moment at which it is being worked on."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from fieldwave.design.defaults import Defaults
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.methods.draw.keys import wave_key
from fieldwave.methods.resolution import Edits, defaults_to_keep, edits_between
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import remove_partials
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger import database, witnesses
from fieldwave.storage.ledger.chain import Rows
from fieldwave.storage.ledger.entries import Body, DesignSet, Started
from fieldwave.storage.people.labels import Labels
from fieldwave.study.evidence import witness_of
from fieldwave.study.holds import ledger_holds, require_own_log
from fieldwave.study.state import Study


class Session:
    """Until its first wave or its registration an experiment has saved nothing, and its design can be edited freely."""

    def __init__(self, root: str | Path, now: datetime | None = None) -> None:
        self.folder = Folder(root)
        self.now = (now or datetime.now(UTC)).astimezone(UTC)
        self.simulated_time = now is not None
        if not self.folder.database.exists():
            self.folder.require_design()
        self.ledger = database.load(self.folder.database)
        require_own_log(self.folder, self.ledger)
        self.started = bool(self.ledger.entries)
        self.labels = Labels(self.folder)
        self._study = Study(self.ledger, self.labels.restored)
        if not self.started:
            has_key = self.folder.secret_file.exists()
            self.append(Started(commitment=self._commitment() if has_key else None))
            self.append(self.written_entry({}))

    @classmethod
    @contextmanager
    def for_writing(cls, root: str | Path, now: datetime | None = None) -> Iterator["Session"]:
        """Hold the lock, and refuse a folder whose parts do not belong together."""
        with cls.for_mending(root, now) as session:
            folder = session.folder
            for hold in ledger_holds(folder, session.study):
                raise hold
            outbox.discard_staged(folder, [wave.number for wave in session.study.waves if not wave.published])
            if session.started:
                witnesses.write(folder, witness_of(session.study))
            yield session

    @classmethod
    @contextmanager
    def for_mending(cls, root: str | Path, now: datetime | None = None) -> Iterator["Session"]:
        """Hold the lock on a ledger that is whole, but may be out of date."""
        folder = Folder(root)
        with folder.lock():
            remove_partials(folder.root)
            folder.prepare()
            session = cls(root, now)
            session.verify()
            session.require_own_key()
            yield session

    def verify(self) -> None:
        """Refuse a ledger whose chain is broken."""
        for entry, how in self.ledger.breaks():
            remedy = Phrase("Restore a backup; ", Command("audit"), " tells more.")
            raise InputError(f"{self.folder.database}: entry {entry.seq} {how}.", remedy)

    def require_own_key(self) -> None:
        if self._commitment() != self.study.commitment:
            cause = f"{self.folder.secret_file} is not the key that this experiment began with."
            raise InputError(cause, "Restore it.")

    def _commitment(self) -> str:
        return wave_key(self.secret, 0).hex()

    @cached_property
    def secret(self) -> bytes:
        return self.folder.read_secret()

    @property
    def study(self) -> Study:
        if self._study.head != self.ledger.head:
            self._study = Study(self.ledger, self.labels.restored)
        return self._study

    @property
    def design(self) -> Design:
        return self.study.design

    @property
    def _defaults(self) -> Defaults:
        return self.study.defaults if self.started else Defaults()

    @cached_property
    def written(self) -> Design:
        """experiment.yaml as it is now, under the study's own defaults. It may differ from the design in force."""
        return self.folder.read_design(self._defaults)

    def written_entry(self, edits: Edits) -> DesignSet:
        """The entry that would put experiment.yaml into force."""
        return DesignSet(design=self.written, defaults=defaults_to_keep(self.written, self._defaults), edits=edits)

    def edits(self) -> Edits:
        """The keys on which experiment.yaml differs from the design in force."""
        return edits_between(self.design, self.written, self._defaults)

    def require_unedited(self) -> None:
        if edits := self.edits():
            amend = Command("amend", self.folder.root, (Option("reason", '"..."'),))
            raise InputError(
                f"{self.folder.design_file} differs from the design in force ({', '.join(edits)}).",
                Phrase("Undo the edit, or record it with ", amend, "."),
            )

    def append(self, body: Body, **tables: Rows) -> None:
        self.ledger.append(self.now, body, **tables)

    def commit(self) -> None:
        database.save(self.folder.database, self.ledger)
        self.started = True
        witnesses.write(self.folder, witness_of(self.study))
