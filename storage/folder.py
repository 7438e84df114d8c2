"""The layout of an experiment's folder, its lock, its design file and its secret."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldwave.design.defaults import Defaults
from fieldwave.design.errors import InputError
from fieldwave.design.exchange import Operations
from fieldwave.design.model import Design
from fieldwave.design.parse import parse_design, parse_settings
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.engine import Engine
from fieldwave.methods.resolution import resolve
from fieldwave.storage import git
from fieldwave.storage.files import as_text, read_bytes, write_bytes

MAX_DESIGN_BYTES = 1_000_000
LOCK_SECONDS = 600


class Folder:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root)
        self.design_file = self.root / "experiment.yaml"
        self.secret_file = self.root / "secret.key"
        self.database = self.root / "experiment.duckdb"
        self.write_ahead_log = self.root / "experiment.duckdb.wal"
        self.inbox = self.root / "inbox"
        self.outbox = self.root / "outbox"
        self.reports = self.root / "reports"
        self.private = self.root / "private"
        self.people = self.private / "people.parquet"
        self.hold = self.private / "held.txt"  # why the last run could write no list
        self.archive = self.private / "archive"

    def require_design(self) -> None:
        if not self.design_file.is_file():
            remedy = Phrase("Start one with ", Command("init", self.root), ".")
            raise InputError(f"{self.root} has no experiment.yaml.", remedy)

    def _design_text(self) -> str:
        self.require_design()
        return as_text(read_bytes(self.design_file, MAX_DESIGN_BYTES), str(self.design_file))

    def read_design(self, defaults: Defaults) -> Design:
        """experiment.yaml, with every key that it leaves out filled in: from `defaults`, or else with today's."""
        design = parse_design(self._design_text(), str(self.design_file), defaults)
        try:
            design = resolve(design, defaults)
            Engine(design)
        except InputError as error:
            raise error.in_context(f"{self.design_file}: ") from None
        return design

    def read_operations(self) -> Operations:
        return parse_settings(Operations, self._design_text(), str(self.design_file))

    def read_secret(self) -> bytes:
        try:
            secret = bytes.fromhex(read_bytes(self.secret_file, 1000).decode())
        except ValueError:
            secret = b""
        if len(secret) < 16:
            raise InputError(
                f"{self.secret_file} is missing or damaged (it holds 64 hexadecimal digits).",
                "Restore it from your backup: every draw depends on it.",
            )
        return secret

    def prepare(self) -> None:
        """Create what a new experiment lacks. A secret is never replaced once a ledger depends on it."""
        git.protect(self.root)
        self.inbox.mkdir(exist_ok=True)
        self.private.mkdir(mode=0o700, exist_ok=True)
        if not self.secret_file.exists() and not self.database.exists():
            write_bytes(self.secret_file, f"{secrets.token_hex(32)}\n".encode(), mode=0o600)

    @contextmanager
    def lock(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        self.require_design()
        try:
            held = FileLock(self.root / ".lock", timeout=LOCK_SECONDS).acquire()
        except Timeout:
            raise InputError(f"Another run has held {self.root} for {LOCK_SECONDS} s.", "Wait for it to end.") from None
        with held:
            yield
