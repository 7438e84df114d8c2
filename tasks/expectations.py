"""Great Expectations, run on a batch that holds no personal data."""

import warnings
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools

_EVERY_ROW = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
_ONE_BATCH = Lock()  # the library validates whichever batch was loaded last, by any thread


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


def failing_rows(expectations: list[Any], batch: pd.DataFrame) -> list[Bools]:
    """For each expectation, in their order: the rows for which it fails, and none if it is met."""
    for place, expectation in enumerate(expectations):
        expectation.meta = {"place": place}
    with _ONE_BATCH:
        loaded = _batch_definition().get_batch({"dataframe": batch})
        suite = library().ExpectationSuite(name="fieldwave", expectations=expectations)
        verdict = loaded.validate(suite, result_format=_EVERY_ROW)
    failing = {}
    for result in verdict.results:
        rows = np.zeros(len(batch), bool)
        if not result.success:
            rows[result.result["unexpected_index_list"]] = True
        failing[result.expectation_config.meta["place"]] = rows
    return [failing[place] for place in range(len(expectations))]
