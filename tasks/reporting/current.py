"""Whether the report in a study's folder can stand, or must be written again."""

import json
from pathlib import Path

from fieldwave.storage.file_sets import FileSet
from fieldwave.storage.files import read_bytes, sha256, write_bytes
from fieldwave.study.session import Session


def is_current(session: Session) -> bool:
    """Whether reports/ has, whole, this release's registered analysis of this very ledger.

    The ledger alone decides whether a study has ended, so an interim report is always of an earlier one.
    """
    report = FileSet(session.folder.reports, "report")
    data = FileSet(session.folder.reports, "data")
    text = report.unchanged("report.json")
    if text is None or report.unchanged("report.html") is None or not report.is_whole() or not data.is_whole():
        return False
    saved = json.loads(text)
    if saved.get("ledger_hash") != session.ledger.head or "variant" in saved:
        return False
    # A file that was lost or edited may have been restored since. A wrong delivery is in the ledger for good.
    faulty = {finding["check"] for finding in saved["audit"]["findings"] if finding["severity"] == "fault"}
    return faulty <= {"delivery"}


def set_aside_other_release(folder: Path) -> None:
    """Move a report that another release wrote into a folder of its own. Its numbers may have been published."""
    page = folder / "report.html"
    if not page.is_file() or FileSet(folder, "report").is_of_this_release():
        return
    kept = folder / f"earlier-{sha256(read_bytes(page))[:8]}"
    typeset = [path for path in folder.glob("tables/*.md") if not path.name.startswith(("audit_", "plan_"))]
    tables = {path.stem for path in typeset} | {"by_wave", "conditional_effects"}  # which can be too long to typeset
    names = [name for table in tables for name in (f"{table}.csv", f"tables/{table}.md", f"tables/{table}.tex")]
    for name in [*names, "report.json", "report.html"]:
        if (folder / name).is_file():
            write_bytes(kept / name, read_bytes(folder / name))
            (folder / name).unlink()
