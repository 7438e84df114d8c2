"""What a number that was stored with few digits means, and when it has lost some."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fieldwave.methods.arrays import Bools

EXACT_IN_SINGLE = 2**24  # from these sizes on, a whole number can be stored as its neighbour
EXACT_IN_DOUBLE = 2**53


def _is_single(column: pd.Series) -> bool:
    return bool(pd.api.types.is_float_dtype(column) and column.dtype.itemsize < 8)


def as_printed(column: pd.Series) -> pd.Series:
    """Single-precision numbers as the shortest decimals that they stand for: 0.1, and not 0.10000000149."""
    if not _is_single(column):
        return column
    stored = column.to_numpy(np.float32, na_value=np.nan)
    printed = pa.array(stored).cast(pa.string()).cast(pa.float64())
    return pd.Series(printed.to_numpy(), column.index)


def too_large(column: pd.Series) -> Bools:
    """Which cells are floating-point numbers so large that their last digits may have been rounded."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        by_category = np.append(too_large(column.cat.categories.to_series()), False)  # the last is for blanks
        return np.asarray(by_category[column.cat.codes])
    if column.dtype == object:
        return np.array([isinstance(cell, float) and abs(cell) >= EXACT_IN_DOUBLE for cell in column], bool)
    if not pd.api.types.is_float_dtype(column):
        return np.zeros(len(column), bool)
    limit = EXACT_IN_SINGLE if _is_single(column) else EXACT_IN_DOUBLE
    size = np.abs(column.to_numpy(float, na_value=np.nan))
    return np.asarray(np.isfinite(size) & (size >= limit))
