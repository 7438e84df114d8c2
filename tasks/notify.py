"""Tell people about a run, through Apprise. Messages hold no personal data."""

import logging
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import Notify, Secret
from fieldwave.storage.files import sha256, write_bytes
from fieldwave.storage.folder import Folder

MOST_UNSENT = 20  # for one target; older messages are dropped


class _Target(BaseModel, defer_build=True):
    last: dict[str, str] = Field(default_factory=dict)  # for each topic, the hash of its latest message
    unsent: list[tuple[str, str]] = Field(default_factory=list)  # titles and messages, oldest first


class _Memory(BaseModel, defer_build=True):
    targets: dict[str, _Target] = Field(default_factory=dict)  # by the name of the secret that holds the URL


def notify(
    root: str | Path, event: str, message: str, reveal: Callable[[Secret], str], topic: str = "run"
) -> list[str]:
    """Send each target the message, unless it was the topic's last, and whatever the target missed while it was down.

    A failure to notify is reported, and never fails the run.
    """
    folder = Folder(root)
    path = folder.private / "notifications.json"
    mark = sha256(message.encode())
    notes = []
    try:
        operations = folder.read_operations()
        if not operations.notify:
            return []
        with FileLock(path.with_suffix(".lock")):
            memory = _remembered(path)
            for name, listeners in _by_secret(operations.notify).items():
                target = memory.targets.setdefault(name, _Target())
                if target.last.get(topic) != mark and any(event in each.on for each in listeners):
                    target.unsent = [*target.unsent, (f"{operations.name}: {event}", message)][-MOST_UNSENT:]
                target.last[topic] = mark
                notes += _deliver(target, listeners[0].url, reveal)
                write_bytes(path, memory.model_dump_json().encode())
    except (InputError, OSError) as error:
        notes.append(f"A notification could not be sent: {error}")
    return notes


def _remembered(path: Path) -> _Memory:
    try:
        return _Memory.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return _Memory()


def _by_secret(listeners: list[Notify]) -> dict[str, list[Notify]]:
    grouped: dict[str, list[Notify]] = {}
    for each in listeners:
        grouped.setdefault(each.url.model_dump_json(), []).append(each)
    return grouped


def _deliver(target: _Target, url: Secret, reveal: Callable[[Secret], str]) -> list[str]:
    """Send the target's messages in order, until one fails. Returns a note if one did."""
    if not target.unsent:
        return []
    import apprise

    logging.getLogger("apprise").disabled = True  # its log lines quote the URLs
    try:
        sender = apprise.Apprise(reveal(url))
    except InputError as error:
        return [f"A notification could not be sent: {error}"]
    while target.unsent:
        title, message = target.unsent[0]
        if not sender.notify(message, title):
            return [f"A notification could not be sent to the URL in {url.env or url.block}. The next run tries again."]
        del target.unsent[0]
    return []
