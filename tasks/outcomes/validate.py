"""The Great Expectations suite that an outcome file must pass, derived from the design."""

import warnings
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.exchange import FILE_NAME
from fieldwave.methods.cells import LARGEST
from fieldwave.tasks.outcomes.interpret import PENDING, Reading

FEW_STRAYS = 3
_EVERY_ROW = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
_ONE_BATCH = Lock()  # the library validates whichever batch was loaded last, by any thread


class Check(NamedTuple):
    expectation: Any
    cause: str
    quote: str | None = None  # the column whose offending cells the terminal may show


def library() -> Any:
    """Imported on first use, because that takes seconds and a run without new files does not need it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # in notebooks, about progress bars that are off
        import great_expectations

    return great_expectations


@cache
def _batch_definition() -> Any:
    settings = library().data_context.types.base
    config = settings.DataContextConfig(
        store_backend_defaults=settings.InMemoryStoreBackendDefaults(),
        progress_bars=settings.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = library().get_context(config, mode="ephemeral").data_sources.add_pandas("inbox")
    return source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("file")


def _suite(reading: Reading) -> tuple[pd.DataFrame, list[Check]]:
    """The batch holds no personal data: units appear as their numbers, and an unreadable value as infinity."""
    expect = library().expectations
    outcome = reading.study.design.outcome
    mapping = reading.mapping
    rows = len(reading.table)
    allowed = min(max(FEW_STRAYS, int(mapping.strays * rows)), rows - 1) if mapping.strays else 0
    mostly = (rows - allowed - 0.5) / rows if allowed else 1
    remedy = f"At most {allowed} such rows can be set aside (export.strays)" if allowed else "Correct or remove the row"
    frame = pd.DataFrame({"unit": reading.unit, "assignment": reading.assignment}).replace(-1, np.nan)
    checks = [
        Check(
            expect.ExpectColumnValuesToNotBeNull(column="unit", mostly=mostly),
            f"'{reading.id_column}' is blank or unknown: it is not on the roster. {remedy}",
        ),
        Check(
            expect.ExpectColumnValuesToNotBeNull(column="assignment", mostly=mostly),
            f"this '{reading.id_column}' was not assigned in an issued wave, or not before the row's time. {remedy}",
        ),
    ]
    for index, title in reading.columns.items():
        column = f"value {index}"
        quote = None if title == FILE_NAME else title
        frame[column] = pd.Series(reading.values[index]).replace(PENDING, np.nan)
        mapped = index == 0 and mapping.values
        primary = index == 0 and not outcome.sum
        unreadable = "has an unknown status. Add it to export.values" if mapped else "is not a number. Correct it"
        within = expect.ExpectColumnValuesToBeBetween
        checks.append(
            Check(within(column=column, min_value=-LARGEST, max_value=LARGEST), f"'{title}' {unreadable}", quote)
        )
        if primary and outcome.type == "binary":
            binary = expect.ExpectColumnValuesToBeInSet(column=column, value_set=[0, 1])
            checks.append(Check(binary, f"'{title}' must be 0 or 1 (or yes or no), as the outcome is binary", quote))
        elif primary and (outcome.min is not None or outcome.max is not None):
            limits = ", ".join(
                f"{key} {v:g}" for key, v in (("min", outcome.min), ("max", outcome.max)) if v is not None
            )
            ranged = within(column=column, min_value=outcome.min, max_value=outcome.max)
            checks.append(Check(ranged, f"'{title}' is outside the outcome's range ({limits}). Correct it", quote))
        if mapping.combine == "refuse":
            claims = frame[column].notna() & ~frame.duplicated(["assignment", column])
            frame[f"claim {index}"] = frame["assignment"].where(claims)
            cause = f"conflicting duplicates: one id has different values of '{title}'. Keep one, or set export.combine"
            checks.append(Check(expect.ExpectColumnValuesToBeUnique(column=f"claim {index}"), cause))
    if mapping.time:
        frame["time"] = np.where(reading.strays, 0, reading.time)
        cause = f"'{mapping.time}' is blank or not a date. Correct it"
        checks.append(Check(expect.ExpectColumnValuesToNotBeNull(column="time"), cause, mapping.time))
    if mapping.event:
        frame["event"] = np.where(reading.strays | (reading.table.text(mapping.event) != ""), 0, np.nan)
        checks.append(Check(expect.ExpectColumnValuesToNotBeNull(column="event"), f"'{mapping.event}' is blank"))
    return frame, checks


def validate(reading: Reading) -> int:
    """Raise for the first expectation that fails; otherwise return how many were met."""
    if not len(reading.table):
        return 0
    frame, checks = _suite(reading)
    for place, check in enumerate(checks):
        check.expectation.meta = {"place": place}  # results come back in another order
    with _ONE_BATCH:
        batch = _batch_definition().get_batch({"dataframe": frame})
        suite = library().ExpectationSuite(name="outcomes", expectations=[check.expectation for check in checks])
        verdict = batch.validate(suite, result_format=_EVERY_ROW)
    for result in sorted(verdict.results, key=lambda each: each.expectation_config.meta["place"]):
        if not result.success:
            check = checks[result.expectation_config.meta["place"]]
            failed = np.zeros(len(frame), bool)
            failed[result.result["unexpected_index_list"]] = True
            reading.table.refuse(
                failed, check.cause, seen=reading.table.examples(check.quote, failed) if check.quote else []
            )
    return len(checks)
