"""Tell people about a run, through Apprise. Messages hold no personal data."""

import logging
from collections.abc import Callable
from pathlib import Path

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import Secret
from fieldwave.storage.files import read_bytes, sha256, write_bytes
from fieldwave.storage.folder import Folder


def notify(root: str | Path, event: str, message: str, reveal: Callable[[Secret], str]) -> list[str]:
    """Send a message unless it was the last one sent. A failure to notify is reported, and never fails the run."""
    folder = Folder(root)
    memory = folder.private / "last-notification"
    mark = sha256(message.encode()).encode()
    try:
        operations = folder.read_operations()
        if not operations.notify or (memory.exists() and read_bytes(memory) == mark):
            return []
        if targets := [target for target in operations.notify if event in target.on]:
            import apprise

            logging.getLogger("apprise").disabled = True  # its log lines quote the URLs
            sender = apprise.Apprise()
            added = [sender.add(reveal(target.url)) for target in targets]
            if not (sender.notify(message, f"{operations.name}: {event}") and all(added)):
                return ["A notification could not be sent. Check the URLs under notify."]
        write_bytes(memory, mark)
    except (InputError, OSError) as error:
        return [f"A notification could not be sent: {error}"]
    return []
