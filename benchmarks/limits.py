"""Work at each stated limit, in a process under caps on memory and time. The tests go just past the limits."""

import os
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import fieldwave
from benchmarks.interfaces import PANEL, write_panel
from benchmarks.measuring import markdown, measure_child
from tests.support.simulations.studies import design

MEMORY = 6 * 10**9
SECONDS = 400
LOG = {"outcome": "y", "arm": "arm", "wave": "wave", "propensity": "p"}
random = np.random.default_rng(0)


def log(waves, arms, each=1):
    wave, arm, _ = np.indices((waves, arms, each)).reshape(3, -1)
    return pd.DataFrame({"wave": wave, "arm": arm, "p": 1 / arms, "y": random.random(len(arm)) < 0.3})


def two_waves(folder, plan, **columns):
    units = sum(plan.waves.sizes)
    (folder / "experiment.yaml").write_text(yaml.safe_dump(plan.chosen()))
    roster = {name: random.integers(levels, size=units) for name, levels in columns.items()}
    pd.DataFrame({"id": range(units)} | roster).to_csv(folder / "roster.csv", index=False)
    rows = pd.read_csv(fieldwave.run(folder).path, usecols=["id"])
    rows.assign(outcome=random.random(len(rows)) < 0.3).to_csv(folder / "inbox" / "1.csv", index=False)
    assert fieldwave.run(folder).action == "issued"


def columns(folder):
    """`analyze`: 5,000 columns, 2,000 rows"""
    log(10, 4, 50).join(pd.DataFrame(random.integers(9, size=(2000, 4996)))).to_csv(folder / "log.csv", index=False)
    fieldwave.analyze(folder / "log.csv", **LOG)


def arms(folder):
    """Two waves: 500 arms, 50,000 units each"""
    two_waves(folder, design(500, 2, 50_000))


def waves(folder):
    """Two waves of a design with 2,000"""
    two_waves(folder, design(4, 2000, 100))


def strata(folder):
    """Two waves: 5,000 strata with their own shares"""
    two_waves(folder, design(4, 2, 50_000, by_stratum=True, top={"roster": {"strata": "s"}}), s=5000)


def covariates(folder):
    """Two waves: 100 covariates × 49 arms, `linear_thompson`"""
    names = {f"x{number}": 20 for number in range(100)}
    two_waves(folder, design(49, 2, 10_000, "linear_thompson", top={"roster": {"covariates": list(names)}}), **names)


def log_waves(_):
    """`analyze`: 200,000 waves of 4 units"""
    fieldwave.analyze(log(200_000, 2, 2), **LOG)


def log_cells(_):
    """`analyze`: 10,000 waves × 500 arms, 5 million rows"""
    fieldwave.analyze(log(10_000, 500), **LOG)


def panel_periods(folder):
    """`analyze-panel`: 1,000 periods, 100 units"""
    write_panel(folder / "panel.csv", 100, random, 1000)
    fieldwave.analyze_panel(folder / "panel.csv", **PANEL)


def panel_cells(folder):
    """`analyze-panel`: 2 million cells, in 24 periods"""
    write_panel(folder / "panel.csv", 2_000_000 // 24, random)
    fieldwave.analyze_panel(folder / "panel.csv", **PANEL)


CASES = [columns, arms, waves, strata, covariates, log_waves, log_cells, panel_periods, panel_cells]


def capped(case):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        env = os.environ | {"PREFECT_HOME": f"{scratch}/.prefect"}
        child = measure_child("-m", "benchmarks.limits", case.__name__, scratch, check=False, preexec_fn=cap, env=env)
    wall = f"{child.seconds:.0f} s" if child.ok else "stopped by a cap"
    return [case.__doc__, wall, f"{child.gigabytes:.1f} GB"]


def main():
    yield "limits", markdown(["Work", "Wall time", "Peak memory"], map(capped, CASES))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
