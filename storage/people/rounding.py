"""Ids and phone numbers that a spreadsheet or a statistical package took for amounts, and rounded."""

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Floats

_KEPT = 15  # digits, by a spreadsheet in memory
_SHOWN = 6  # digits, where it shows and saves a long number with an exponent
_LONG = 11  # digits, from which it does so
_SEVERAL = 3  # cells; so many round numbers are no coincidence


def in_exponent_form(cells: pd.Series) -> Bools:
    """As in 9.19877E+11."""
    return np.asarray(cells.str.fullmatch(r"'?\+?\d([.,]\d+[eE]\+?|[eE]\+)\d\d"), bool)


def of_phones(cells: pd.Series) -> Bools:
    """The cells in exponent form, and those that have been written out again from it, as in 919877000000."""
    written_out = _has_only(_SHOWN, cells, at_least=_LONG)
    return np.asarray(in_exponent_form(cells) | (written_out & (written_out.sum() >= _SEVERAL)))


def of_all_long_ids(ids: pd.Series) -> Bools:
    """The ids that are too long for a spreadsheet, if every one of them ends in zeros where it would have put them."""
    long = _are_digits(ids, at_least=_KEPT + 1)
    are_round = long.sum() >= _SEVERAL and _has_only(_KEPT, ids, at_least=_KEPT + 1)[long].all()
    return np.asarray(long & are_round)


def of_ids(ids: pd.Series, originals: pd.Series) -> Bools:
    """The ids that rounding one of the originals would give."""
    amounts = np.sort(_amounts(originals[_are_digits(originals, at_least=_LONG)]))
    found = np.zeros(len(ids), bool)
    if not len(amounts):
        return found
    long = _are_digits(ids, at_least=_KEPT + 1)
    as_double = np.zeros(len(ids), bool)
    as_double[long] = [f"{float(text):.0f}" == text for text in ids[long]]
    ways = [
        (_has_only(_SHOWN, ids, at_least=_LONG), 10.0 ** (1 - _SHOWN)),
        (_has_only(_KEPT, ids, at_least=_KEPT + 1) | as_double, 10.0 ** (1 - _KEPT)),
    ]
    for rows, error in ways:
        values = _amounts(ids[rows])
        below, above = np.searchsorted(amounts, [values * (1 - error), values * (1 + error)])
        found[rows] |= below < above
    return found


def _are_digits(cells: pd.Series, at_least: int) -> Bools:
    return np.asarray(cells.str.fullmatch(rf"[1-9][0-9]{{{at_least - 1},40}}"), bool)


def _has_only(significant: int, cells: pd.Series, at_least: int) -> Bools:
    is_round = cells.str.rstrip("0").str.len() <= significant
    return np.asarray(_are_digits(cells, at_least) & is_round, bool)


def _amounts(digits: pd.Series) -> Floats:
    return np.asarray(digits.astype("float64[pyarrow]").to_numpy(float))
