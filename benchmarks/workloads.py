"""Large jobs that benchmarks/speed.py runs, each in a process of its own so that its memory can be measured."""

import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml

import fieldwave
from benchmarks.measuring import measure_child, timed
from benchmarks.speed import email_log
from tests.support.simulations.scheduling import panel_design
from tests.support.simulations.studies import design

random = np.random.default_rng(3)


def report(work, wall):
    print(json.dumps([work, wall, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6]), flush=True)


def logs(folder):
    email_log(176_000, random).to_stata(folder / "176,000 rows.dta", write_index=False)
    for rows in (1760, 10**7):
        pyarrow.csv.write_csv(pa.table(email_log(rows, random)), folder / f"{rows:,} rows.csv")


def fielded(folder, plan, units):
    """Yields the time of each run through the flow, once the libraries and Prefect's server have started."""
    from fieldwave.flows.hosting.client import hosted
    from fieldwave.tasks.outcomes.validate import library

    (folder / "inbox").mkdir(parents=True)
    (folder / "experiment.yaml").write_text(yaml.safe_dump(plan.chosen(), sort_keys=False))
    ids = "u" + pd.Series(pa.array(np.arange(units)).cast(pa.string()), dtype="str")
    columns = {
        "email": ids + "@example.org",
        "occupation": random.integers(3, size=units),
        "gender": random.integers(2, size=units),
    }
    pyarrow.csv.write_csv(pa.table({"id": ids} | columns), folder / "roster.csv")
    del ids, columns
    library()
    with hosted():
        for wave in range(plan.waves.count):
            wall, done = timed(lambda: fieldwave.run(folder), 1)
            yield wall
            rows = pyarrow.csv.read_csv(done.path).select(["id", "wave"])
            path = folder / "inbox" / f"{wave}.csv"
            pyarrow.csv.write_csv(rows.append_column("outcome", [(random.random(len(rows)) < 0.2) * 1]), path)
            os.utime(path, (time.time() - 1,) * 2)


def waves(folder, units, size):
    walls = []
    name = f"{size:,} from {units:,}"
    for wall in fielded(folder, design(32, min(units // size, 16), size), units):
        walls.append(wall)
        if len(walls) == 1:
            report(f"First wave of {name}, reading the roster", wall)
    report(f"Later waves of {name}: median", float(np.median(walls[1:])))
    report(f"Last wave of {name}", walls[-1])
    status = timed(lambda: measure_child("-m", "fieldwave", "status", folder), 2)
    report("`status` of that, as a process", status.seconds)
    wall, audit = timed(lambda: fieldwave.audit(folder), 2 if units < 10**6 else 1)
    assert audit.ok
    report("Audit of that", wall)


def slots(folder, units):
    """The flow would also write each wave's report; that is timed apart."""
    from fieldwave.flows import wave

    wave.write_report = lambda _: None
    report(
        f"Third `targeted` wave, {units:,} people × 91 slots",
        list(fielded(folder, panel_design(units, 7, 13, 3), units))[-1],
    )
    report("Its report, with the audit", timed(lambda: fieldwave.report(folder), 1).seconds)


def contextual(_, rows):
    x = random.normal(size=(rows, 3))
    wave = np.arange(rows) * 20 // rows
    favoured = np.eye(4)[2 * (x[:, 0] > 0) + (x[:, 1] > 0)]

    def replay(label):
        return 0.25 + (favoured - 0.25) * 0.03 * np.asarray(label, int).reshape(-1, 1)

    chances = replay(wave)
    arm = (random.random((rows, 1)) > chances.cumsum(1)).sum(1)
    columns = {"wave": wave, "arm": arm, "y": x[:, 2] + random.normal(size=rows), "rule": favoured.argmax(1)}
    frame = pd.DataFrame(np.hstack([x, chances]), columns=[*"abc", "p_0", "p_1", "p_2", "p_3"]).assign(**columns)
    options = {
        "policy": "rule",
        "outcome": "y",
        "arm": "arm",
        "wave": "wave",
        "propensity": "p_*",
        "covariates": list("abc"),
    }
    report(
        f"Contextual AW-AIPW, {rows:,} rows, 20 waves, 4 arms",
        timed(lambda: fieldwave.evaluate_policy(frame, replay=replay, **options), 2).seconds,
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))
