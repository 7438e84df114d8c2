"""A column as an outcome. A code that stands for no answer is never averaged with the answers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import Outcome
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Bools, Floats
from fieldwave.storage.tables.coding import CUSTOMARY_CODES
from fieldwave.storage.tables.table import Table, cell_text

_CANDIDATES = sorted(CUSTOMARY_CODES | {-9, -8, -7, 8, 9}, key=abs)
_ENOUGH = 10  # other values, to know an outcome's usual range
_FAR = 3  # a code that repeats is suspect at more than this many times the size of every other value
_VERY_FAR = 9.5  # and one that does not repeat, at this many


class OutcomeCodes(NamedTuple):
    """What the user has said of numbers such as −99 in an outcome, and where they would say it.

    Attributes:
        missing: Those that stand for no answer.
        real: Those that are values like any other.
        low: Numbers from this one up to 0 are real, as the design gives it as the outcome's least.
        high: Likewise for the greatest.
        in_design: Whether they come from a design, and not from a command's options.
    """

    missing: Sequence[float] = ()
    real: Sequence[float] = ()
    low: float = 0
    high: float = 0
    in_design: bool = False

    def key(self, kind: str) -> str | Option:
        """Where the user lists the "missing" or the "real" ones."""
        return f"outcome.{kind}_codes" if self.in_design else Option(f"{kind}_codes")


UNEXPLAINED = OutcomeCodes()
ALL_REAL = OutcomeCodes(low=-np.inf, high=np.inf)


def declared_codes(outcome: Outcome, *, primary: bool = True) -> OutcomeCodes:
    """What a design says of them. Its range is that of the primary outcome, and not of the columns in a sum."""
    codes = OutcomeCodes(outcome.missing_codes, outcome.real_codes, in_design=True)
    if primary and not outcome.sum:
        return codes._replace(low=min(outcome.min or 0, 0), high=max(outcome.max or 0, 0))
    return codes


def outcome_sum(table: Table, weights: Mapping[str, float], codes: OutcomeCodes) -> Floats:
    """Each row's sum of the named columns, each times its weight; NaN where any is missing."""
    total = np.zeros(len(table))
    for column, weight in weights.items():
        numbers, unreadable = outcome_numbers(table, column, codes)
        table.refuse_unreadable(column, unreadable)
        total += weight * numbers
    return total


def outcome_numbers(table: Table, column: str, codes: OutcomeCodes) -> tuple[Floats, Bools]:
    """`Table.loose_numbers` with the missing codes blank. An unlisted number that looks like one is refused."""
    if set(codes.missing) & set(codes.real):
        raise InputError("A number is listed both as a missing code and as a real one.", "Choose one.")
    numbers, unreadable = table.loose_numbers(column)
    if codes.missing:
        listed_as_missing = np.isin(table.code_numbers(column)[0], codes.missing)
        numbers = np.where(listed_as_missing, np.nan, numbers)
        unreadable = unreadable & ~listed_as_missing
    _refuse_two_named_categories(table, column, numbers, codes)
    open_to_doubt = [code for code in _CANDIDATES if code not in codes.real and not codes.low <= code <= codes.high]
    suspects = _suspects(numbers[np.isfinite(numbers)], open_to_doubt)
    if suspects:  # they are from our own list, so naming them gives nobody away
        listed = " and ".join(map(str, sorted(suspects)))
        cause = f"'{column}' has {listed}, unlike its other values, and that may be a survey's code for no answer"
        remedy = Phrase(
            "If so, list it in ", codes.key("missing"), ". If it is real, list it in ", codes.key("real"), "."
        )
        table.refuse(np.isin(numbers, suspects), cause, remedy)
    return numbers, unreadable


def _suspects(values: Floats, candidates: list[int]) -> list[int]:
    """Those candidates, smallest first, that are the only negative values or lie far beyond all the others."""
    is_candidate = np.abs(values) >= abs(_CANDIDATES[0])  # which is quick, and settles a 0/1 outcome
    is_candidate[is_candidate] = pd.Series(values[is_candidate]).isin(candidates)
    if not is_candidate.any():
        return []
    counts = pd.Series(values[is_candidate]).value_counts()
    others = values[~is_candidate]
    size = len(others)
    lowest = others.min(initial=np.inf)
    highest = others.max(initial=-np.inf)
    suspects = []
    for code in filter(counts.__contains__, candidates):
        repeats = counts[code] > 1
        if abs(code) < 10 and not repeats:
            suspect = False
        elif code < 0 and lowest >= 0:
            suspect = code in CUSTOMARY_CODES or size >= _ENOUGH
        else:
            reach = max(abs(lowest), abs(highest)) * (_FAR if repeats else _VERY_FAR)
            suspect = size >= _ENOUGH and lowest < highest and abs(code) > reach
        if suspect:
            suspects.append(code)
        else:
            lowest = min(lowest, code)
            highest = max(highest, code)
    return suspects


def _refuse_two_named_categories(table: Table, column: str, numbers: Floats, codes: OutcomeCodes) -> None:
    """Where 1 is "Attended" and 2 is "Absent", the higher code may be the worse outcome, and nothing says so."""
    labels = table.answer_labels(column)
    labels = {code: label for code, label in labels.items() if code not in codes.missing}
    if labels.keys() != {1, 2} or {1, 2} <= set(codes.real) or codes.high >= 2 or table.read_as_format_1:
        return
    if np.isin(numbers[np.isfinite(numbers)], [1, 2]).all() and table.yes_and_no(column) is None:
        raise InputError(
            f"{table.name}: '{column}' has two labelled values, 1 and 2, and nothing says which is the success.",
            Phrase("Recode it as 1 and 0. To average the codes as they are, list 1 and 2 in ", codes.key("real"), "."),
            seen=[f"{cell_text(code)} = {label}" for code, label in labels.items()],
        )


def label_notes(table: Table, column: str) -> list[str]:
    """What the column's labels have changed about its numbers, in sentences."""
    if table.position(column) not in table.labels:
        return []
    notes = []
    if table.yes_and_no(column):
        notes.append(f"“{column}” is read by its labels: yes counts as 1, and no as 0.")
    has_code = table.frame[table.position(column)].notna().to_numpy()
    unanswered = int((has_code & np.isnan(table.code_numbers(column)[0])).sum())
    if unanswered:
        notes.append(f"“{column}” is missing in {unanswered:,} of its rows because their labels mean no answer.")
    return notes
