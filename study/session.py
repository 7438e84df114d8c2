"""An open experiment: its folder, its ledger and the moment at which it is being worked on."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.draw.keys import wave_key
from fieldwave.storage.connectors import outbox
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger import database
from fieldwave.storage.ledger.chain import FORMAT, Entry, Rows
from fieldwave.study.state import Study


class Session:
    """Until its first wave or its registration an experiment has saved nothing, and its design can be edited freely."""

    def __init__(self, root: str | Path, now: datetime | None = None) -> None:
        self.folder = Folder(root)
        self.now = (now or datetime.now(UTC)).astimezone(UTC)
        if not self.folder.database.exists():
            self.folder.require_design()
        self.ledger = database.load(self.folder.database)
        self.started = bool(self.ledger.entries)
        self._study = Study(self.ledger)
        if not self.started:
            known = self.folder.secret_file.exists()
            self.append("start", {"format": FORMAT, "commitment": wave_key(self.secret, 0).hex() if known else None})
            self.append("design", {"design": self.written.recorded()})

    @classmethod
    @contextmanager
    def for_writing(cls, root: str | Path, now: datetime | None = None) -> Iterator["Session"]:
        """Hold the lock, and refuse a folder whose parts do not belong together."""
        folder = Folder(root)
        with folder.lock():
            folder.prepare()
            session = cls(root, now)
            session.verify()
            issued = len(session.study.all_waves)
            if unknown := [wave for wave in outbox.waves_present(folder) if wave > issued]:
                raise InputError(
                    f"{outbox.published(folder, unknown[-1])} exists, but the ledger ends at wave {issued}. Restore "
                    "the newest experiment.duckdb: going on could contact the same people twice."
                )
            if wave_key(session.secret, 0).hex() != session.ledger.entries[0].body["commitment"]:
                raise InputError(f"{folder.secret_file} is not the key that this experiment began with. Restore it.")
            yield session

    def verify(self) -> None:
        for entry, how in self.ledger.breaks():
            raise InputError(
                f"{self.folder.database}: entry {entry.seq} {how}. Restore a backup; `fieldwave audit` tells more."
            )

    @cached_property
    def written(self) -> Design:
        """experiment.yaml as it is now, which may differ from the design in force."""
        return self.folder.read_design()

    @cached_property
    def secret(self) -> bytes:
        return self.folder.read_secret()

    @property
    def study(self) -> Study:
        if self._study.head != self.ledger.head:
            self._study = Study(self.ledger)
        return self._study

    @property
    def design(self) -> Design:
        return self.study.design

    def edits(self) -> dict[str, tuple[Any, Any]]:
        """Keys on which experiment.yaml differs from the design in force, with the old and the new value."""
        old, new = (
            _flat(each.model_dump(mode="json", exclude={"sources", "notify"})) for each in (self.design, self.written)
        )
        return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}

    def require_unedited(self) -> None:
        if edits := self.edits():
            raise InputError(
                f"{self.folder.design_file} differs from the design in force ({', '.join(edits)}). Undo the edit, "
                f'or record it with `fieldwave amend {self.folder.root} --reason "..."`.'
            )

    def append(self, kind: str, body: dict[str, Any], **tables: Rows) -> Entry:
        return self.ledger.append(kind, self.now, body, **tables)

    def commit(self) -> None:
        database.save(self.folder.database, self.ledger)
        self.started = True


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and not prefix:
            flat |= _flat(value, f"{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat
