"""What mending a study did."""

from dataclasses import dataclass
from typing import Self

from fieldwave.design.messages import counted, those_that_apply
from fieldwave.design.phrases import Phrase
from fieldwave.reports.results.changes import Done
from fieldwave.storage.ledger.entries import Mended


def repairs(body: Mended) -> list[str]:
    """Each thing that was done, in words for the user and for the report."""
    cases = [
        (body.heads, "entries that the ledger had lost were accounted for"),
        (body.barred, f"the lost opt-out or erasure of {counted(len(body.barred), 'unit')} was recorded again"),
        (body.clock, "times from a clock that was ahead were set back"),
    ]
    return [
        *those_that_apply(cases),
        *(f"wave {wave} was drawn again, with the same units and arms" for wave in body.redrawn),
        *(f"wave {wave} was drawn in a lost ledger, and that draw is not analysed" for wave in body.given_up),
        *(f"void wave {wave} went out, so its units count as contacted" for wave in body.sent),
        *(f"wave {wave} was opened again" for wave in body.reopened),
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Mending(Done):
    redrawn: list[int]  # the lost waves that were drawn again

    @classmethod
    def of(cls, body: Mended, notes: list[str]) -> Self:
        parts = [part for note in notes for part in (" ", note)]
        return cls(Phrase(f"Mended: {'; '.join(repairs(body))}.", *parts), list(body.redrawn))
