"""Signs, in a log's other columns, of a design that the analysis was not told of."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from fieldwave.analysis.read_log import LogFile
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Ints, ratio
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.tally import THIN
from fieldwave.storage.tables.table import Table

MOST_ROWS = 50_000  # a larger log is sampled
MOST_COLUMNS = 100
MOST_LEVELS = 50  # a column of numbers with more is cut at its quartiles
NAMED = 3
CHANCE = 1e-4


def undeclared(file: LogFile, log: Log, *, propensities: bool) -> Iterator[str]:
    """Warnings that name columns. With `propensities` that have passed their checks, strata need no declaring."""
    columns = file.columns
    named = {file.table.position(name) for name in [*columns.required(), *file.propensity_columns]}
    named -= {file.table.position(name) for name in [*columns.covariates, *columns.subgroups]}
    titles = list(dict.fromkeys(title for place, title in enumerate(file.table.header) if place not in named))
    if not titles or columns.cluster or columns.count:
        return
    rows = log.first_appearances()
    if len(rows) > MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
    table = file.table.keep(rows)
    arm = file.arm[rows]
    block = _combined(file.wave[rows], 0 * arm if file.stratum is None else file.stratum[rows])

    strata, groups = {}, []
    for title in titles[:MOST_COLUMNS]:
        values = table.frame[table.position(title)]
        level, distinct = pd.factorize(values, use_na_sentinel=False)
        if _count(block, arm, level) == _count(block, arm):  # it only describes the arm
            continue
        if not columns.unit and _keeps_its_arm(table, title, level, block, arm):
            groups.append(title)
        elif not propensities:
            strata[title] = _shares_differ(level if len(distinct) <= MOST_LEVELS else _quartiles(values), block, arm)
    if suspects := sorted((title for title in strata if strata[title] < CHANCE), key=strata.__getitem__)[:NAMED]:
        yield Phrase(
            f"Within waves, the arms' shares differ by {' and by '.join(f'“{title}”' for title in suspects)}. If such "
            "a column was known before assignment, the arms hold unlike units and these results are wrong: name it in ",
            Option("strata"),
            ".",
        )
    if groups:
        yield Phrase(
            f"Rows with the same “{groups[0]}” always have the same arm, so intervals may be too narrow. Name it in ",
            Option("unit"),
            " if it is a person, or in ",
            Option("cluster"),
            " if its groups were assigned as a whole.",
        )


def _combined(*codes: Ints) -> Ints:
    """A number from 0 up for each combination."""
    combined = codes[0]
    for more in codes[1:]:
        combined, _ = pd.factorize(combined * (int(more.max()) + 1) + more)
    return combined


def _count(*codes: Ints) -> int:
    return int(_combined(*codes).max()) + 1


def _quartiles(values: pd.Series) -> Ints:
    """One level for text, and one more for blanks."""
    ranks = pd.to_numeric(values, errors="coerce").rank(pct=True).to_numpy(float, na_value=np.nan)
    return np.asarray(np.ceil(4 * np.nan_to_num(ranks)), np.int64)


def _keeps_its_arm(table: Table, title: str, level: Ints, block: Ints, arm: Ints) -> bool:
    """Whether the column has many groups of rows, none of which spans two arms, and chance cannot explain that."""
    repeated = pd.Series(level).duplicated().to_numpy()
    if len(np.unique(level[repeated])) < 2 * THIN or _count(level, arm) > _count(level):
        return False
    if table.text(title).str.fullmatch(r"-?\d*[.,]\d+").any():  # a measurement, not a name
        return False
    cell = _combined(block, arm)
    share = np.bincount(cell)[cell] / np.bincount(block)[block]
    return bool(np.log(share[repeated]).sum() < 2 * np.log(CHANCE))


def _shares_differ(level: Ints, block: Ints, arm: Ints) -> float:
    """The p-value of Pearson's test of arm against level within blocks, over the cells that expect enough units."""
    size = np.bincount(block)
    counts = pd.DataFrame({"block": block, "level": level, "arm": arm})
    by_level = counts.value_counts(["block", "level"]).rename("of_level")
    by_arm = counts.value_counts(["block", "arm"]).rename("of_arm")
    cells = by_level[by_level >= THIN].reset_index().merge(by_arm[by_arm >= THIN].reset_index())
    cells = cells.merge(counts.value_counts().rename("observed").reset_index(), how="left").fillna(0)
    total = size[cells["block"].to_numpy(int)]
    of_level, of_arm, observed = (cells[name].to_numpy(float) for name in ("of_level", "of_arm", "observed"))
    expected = of_level * of_arm / total
    enough = expected >= THIN
    freedom = ((1 - of_level / total) * (1 - of_arm / total))[enough].sum()
    statistic = ratio((observed - expected) ** 2, expected)[enough].sum()
    return float(special.chdtrc(max(freedom, 1), statistic))
