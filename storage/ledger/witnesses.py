"""How far the ledger had got, kept apart from it: once in the folder, and once where a restore does not reach.

Like the chain, a witness knows people only by keyed tags. It has no free text.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_state_path
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from fieldwave.storage.files import sha256, write_bytes
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger.entries import Erased, Scrubbed


class Ending(BaseModel, defer_build=True):
    """A wave was voided or closed by hand."""

    how: Literal["void", "missing", "zero"]
    next_wave: int  # the number of the first wave after that


class WaveMark(BaseModel, defer_build=True):
    number: int
    issued: AwareDatetime
    head: str  # its entry's hash
    draw: str  # the hash of its people, arms and propensities; empty if unknown
    sent: bool  # whether its lists reached the outbox
    ending: Ending | None = None


class Witness(BaseModel, defer_build=True):
    """Enough to tell that a ledger is out of date, and to go on safely if the newer one is lost."""

    commitment: str | None
    head: str
    waves: list[WaveMark]
    barred: dict[str, int] = Field(default_factory=dict)  # the tags of those who said no, and the waves drawn by then
    erased: dict[str, Erased] = Field(default_factory=dict)  # by the unit's tag
    scrubbed: list[Scrubbed] = Field(default_factory=list)
    design: str = ""  # the hash of the design in force
    roster: str = ""  # and that of the roster's file
    paused: bool = False
    stopped: bool = False


def places(folder: Folder, commitment: str | None) -> list[Path]:
    """Inside the folder, and then outside it. A copy elsewhere, or another study at this path, has another outside."""
    found = [folder.private / "witness.json"]
    name = sha256(bytes(folder.root.resolve()) + f"\n{commitment}".encode())
    with suppress(RuntimeError):  # the account has no home
        home = os.environ.get("FIELDWAVE_STATE") or user_state_path("fieldwave", appauthor=False)
        found.append(Path(home, f"{name[:32]}.json"))
    return found


def read(path: Path) -> Witness | None:
    """None if it is absent or unreadable. The next change writes it anew."""
    try:
        return Witness.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def write(folder: Folder, witness: Witness) -> None:
    data = witness.model_dump_json().encode()
    inside, *outside = places(folder, witness.commitment)
    _refresh(inside, data)
    for path in outside:
        with suppress(OSError):  # a service's account may be unable to write there
            _refresh(path, data)


def _refresh(path: Path, data: bytes) -> None:
    if not path.is_file() or path.read_bytes() != data:
        write_bytes(path, data)
