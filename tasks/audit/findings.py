"""What the checks of a study share."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from fieldwave.design.errors import InputError
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.storage.ledger.chain import Entry
from fieldwave.storage.ledger.entries import Body, FileRead, ListsWritten, WaveClosed, WaveDrawn, WaveVoided


class Made(NamedTuple):
    """A check had something to look at and ran to its end, for one wave or, where `wave` is None, for no single one."""

    check: str
    wave: int | None


Remark = Finding | Made
R = TypeVar("R", bound=Remark)


def fault(check: str, wave: int | None, message: str) -> Finding:
    return Finding(check, "fault", wave, message)


def guarded(check: str, wave: int | None, work: Callable[[], Iterator[R]]) -> list[R | Finding]:
    """A ledger that has been tampered with can break the replay in any way. That is a finding, not a crash."""
    found: list[R | Finding] = []
    try:
        found.extend(work())
    except InputError as error:
        found.append(fault(check, wave, f"This cannot be replayed: {error}"))
    except Exception as error:
        found.append(fault(check, wave, f"The records are too inconsistent to replay ({type(error).__name__})."))
    return found


def wave_of(entry: Entry[Body]) -> int | None:
    """The wave that an entry is about, or the latest of several; None if it has none or is unreadable."""
    try:
        body = entry.body
    except (ValueError, LookupError, TypeError):
        return None
    if isinstance(body, WaveDrawn | ListsWritten | WaveClosed | WaveVoided):
        return body.wave
    if isinstance(body, FileRead) and body.waves:
        return body.waves[-1]
    return None
