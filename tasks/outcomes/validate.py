"""The Great Expectations suite that an outcome file must pass, derived from the design."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.exchange import FILE_NAME
from fieldwave.methods.cells import LARGEST
from fieldwave.tasks.expectations import failing_rows, library
from fieldwave.tasks.outcomes.interpret import PENDING, Reading

FEW_STRAYS = 3


class Check(NamedTuple):
    expectation: Any
    cause: str
    remedy: str = ""
    quote: str | None = None  # the column whose offending cells the terminal may show


def _unit_checks(reading: Reading, batch: pd.DataFrame) -> list[Check]:
    """Every row names a unit and an assignment, but for the few strays that the mapping allows."""
    not_null = library().expectations.ExpectColumnValuesToNotBeNull
    rows = len(batch)
    allowed = 0
    if reading.mapping.strays:
        allowed = min(max(FEW_STRAYS, int(reading.mapping.strays * rows)), rows - 1)
    mostly = 1.0
    remedy = "Correct or remove the row."
    if allowed:
        mostly = (rows - allowed - 0.5) / rows
        remedy = f"At most {allowed} such rows can be set aside (export.strays)."
    batch["unit"] = np.where(reading.unit < 0, np.nan, reading.unit)
    batch["assignment"] = np.where(reading.strays, np.nan, reading.assignment)
    unknown = f"'{reading.id_column}' is blank or unknown: it is not on the roster"
    unassigned = f"this '{reading.id_column}' was not assigned in an issued wave, or not before the row's time"
    return [
        Check(not_null(column="unit", mostly=mostly), unknown, remedy),
        Check(not_null(column="assignment", mostly=mostly), unassigned, remedy),
    ]


def _value_checks(reading: Reading, batch: pd.DataFrame, measure: int) -> Iterator[Check]:
    expect = library().expectations
    outcome = reading.study.design.outcome
    title = reading.columns[measure]
    quote = None if title == FILE_NAME else title
    column = f"value {measure}"
    batch[column] = pd.Series(reading.values[measure]).replace(PENDING, np.nan)

    readable = expect.ExpectColumnValuesToBeBetween(column=column, min_value=-LARGEST, max_value=LARGEST)
    if measure == 0 and reading.mapping.values:
        yield Check(readable, f"'{title}' has an unknown status", "Add it to export.values.", quote)
    else:
        yield Check(readable, f"'{title}' is not a number", "Correct it.", quote)

    is_outcome = measure == 0 and not outcome.sum
    limits = [f"{key} {value:g}" for key, value in (("min", outcome.min), ("max", outcome.max)) if value is not None]
    if is_outcome and outcome.type == "binary":
        binary = expect.ExpectColumnValuesToBeInSet(column=column, value_set=[0, 1])
        yield Check(binary, f"'{title}' must be 0 or 1 (or yes or no), as the outcome is binary", quote=quote)
    elif is_outcome and limits:
        within = expect.ExpectColumnValuesToBeBetween(column=column, min_value=outcome.min, max_value=outcome.max)
        yield Check(within, f"'{title}' is outside the outcome's range ({', '.join(limits)})", "Correct it.", quote)

    if reading.mapping.combine == "refuse":
        distinct_value = batch[column].notna() & ~batch.duplicated(["assignment", column])
        batch[f"claim {measure}"] = batch["assignment"].where(distinct_value)
        yield Check(
            expect.ExpectColumnValuesToBeUnique(column=f"claim {measure}"),
            f"conflicting duplicates: one id has different values of '{title}'",
            "Keep one, or set export.combine.",
        )


def _time_and_event_checks(reading: Reading, batch: pd.DataFrame) -> Iterator[Check]:
    not_null = library().expectations.ExpectColumnValuesToNotBeNull
    mapping = reading.mapping
    if mapping.time:
        batch["time"] = np.where(reading.strays, 0, reading.time)
        yield Check(not_null(column="time"), f"'{mapping.time}' is blank or not a date", "Correct it.", mapping.time)
    if mapping.event:
        batch["event"] = np.where(reading.strays | (reading.table.text(mapping.event) != ""), 0, np.nan)
        yield Check(not_null(column="event"), f"'{mapping.event}' is blank")


def validate(reading: Reading) -> int:
    """Raise for the first expectation that fails; otherwise return how many were met.

    Each group of checks adds the columns that it reads to the batch. These hold no personal data: units appear as
    their numbers, and an unreadable value as infinity.
    """
    table = reading.table
    if not len(table):
        return 0
    batch = pd.DataFrame(index=range(len(table)))
    checks = _unit_checks(reading, batch)
    for measure in reading.columns:
        checks += _value_checks(reading, batch, measure)
    checks += _time_and_event_checks(reading, batch)
    failing = failing_rows([check.expectation for check in checks], batch)
    for check, failed in zip(checks, failing, strict=True):
        if failed.any():
            seen = table.examples(check.quote, failed) if check.quote else []
            table.refuse(failed, check.cause, check.remedy, seen=seen)
    return len(checks)
