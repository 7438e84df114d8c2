"""A wave's lists pass the gate, and are published once."""

from pathlib import Path

from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import sha256
from fieldwave.storage.ledger.entries import READER, ListsWritten
from fieldwave.study.session import Session
from fieldwave.study.state import Wave
from fieldwave.tasks import gate
from fieldwave.tasks.waves.list_files import list_files, manifest


def write_lists(session: Session) -> list[Path]:
    """Finish every wave's lists that are not out, unless the study is paused.

    After a crash they come out once, with the same people less those who may no longer be contacted.
    """
    finished = []
    for wave in session.study.all_waves:
        if wave.void:
            outbox.withdraw(session.folder, wave.number)
        elif not wave.published:
            if wave.lists is None or outbox.is_staged(session.folder, wave.number):
                if session.study.paused:
                    continue
                stage(session, wave, wave.lists.reason if wave.lists else "")
            finished.append(publish(session, wave))
    return finished


def stage(session: Session, wave: Wave, reason: str = "") -> int:
    """Write the files where nobody collects them yet, and record their hashes. Returns how many the gate left out."""
    unit = session.study.assignments["unit"][wave.rows]
    withheld = unit[~gate.cleared(session, unit)]
    files = list_files(session, wave, session.design, withheld, unlisted=withheld)
    digests = {name: sha256(data) for name, data in files.items()}
    files[outbox.MANIFEST] = manifest(session.study, wave, digests)
    outbox.stage(session.folder, wave.number, files)
    body = ListsWritten(
        wave=wave.number,
        state="staged",
        files=digests,
        withheld=withheld.tolist(),
        unlisted=withheld.tolist(),
        reader=READER,
        reason=reason,
    )
    if body != wave.lists or wave.published:
        session.append(body)
        session.commit()
    return len(withheld)


def publish(session: Session, wave: Wave) -> Path:
    """Move the staged files into the outbox. Returns the path of the main list."""
    outbox.publish(session.folder, wave.number)
    session.append(ListsWritten(wave=wave.number, state="done", reader=READER))
    session.commit()
    return outbox.published(session.folder, wave.number) / outbox.LIST
