"""The last section of every report on one of our own studies: what was changed, and what the audit found."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup

from fieldwave.reports.blocks import Block, Bullets, Heading, Note, Paragraph, Table
from fieldwave.reports.results.audit import Audit
from fieldwave.reports.results.report import Section

SHOWN_FINDINGS = 20


@dataclass(frozen=True)
class Record(Section):
    fields = ("changes", "audit", "ledger_hash")

    changes: pd.DataFrame | None
    replayed: Audit

    @property
    def audit(self) -> dict[str, Any]:
        return self.replayed.to_dict()

    @property
    def ledger_hash(self) -> str | None:
        return self.replayed.ledger_hash

    def blocks(self) -> Iterator[Block]:
        yield Heading("Changes and audit")
        if self.changes is None:
            yield Paragraph("The study ran as designed, with no amendment or correction.")
        else:
            yield Table(self.changes)
        yield Paragraph(Markup("The study was audited against its ledger. <b>{}</b>").format(self.replayed.verdict))
        if remarks := self.replayed.finding_lines()[:SHOWN_FINDINGS] + self.replayed.gap_lines():
            yield Bullets(remarks)
        hashes = {"Ledger hash": self.ledger_hash}
        if registered := self.replayed.registration:
            hashes |= {"Design hash": registered["design_hash"], "Key commitment": registered["key_commitment"]}
        lines = [Markup("{}: <code>{}</code>").format(name, value) for name, value in hashes.items()]
        yield Note(Markup("<br>").join(lines))
