"""Whether the report in a study's folder can stand, or must be written again."""

import json

from fieldwave.storage.file_sets import FileSet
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
