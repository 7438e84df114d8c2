"""Every command and Python call at three sizes: cold, as a new process, and warm, in one that has run it before."""

import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fieldwave
from benchmarks.measuring import markdown, measure_child, timed

SIZES = (2_400, 24_000, 240_000)
WAVES = 8
RATES = {"plain": 0.11, "short": 0.12, "personal": 0.15, "urgent": 0.10, "lottery": 0.13}
DESIGN = """\
name: Timing (simulated)
simulated: yes
arms: [{arms}]
control: plain
waves: {{count: {waves}, size: {size}}}
roster: {{strata: region, covariates: [region, age]}}
outcome: {{column: replied, type: binary}}
analysis: {{targeting: yes}}
"""
LOG = {"outcome": "replied", "arm": "arm", "wave": "wave", "propensity": "propensity"}
PANEL = {"unit": "unit", "period": "period", "outcome": "y", "treated": "on"}
WHY = {"reason": "timing"}


def write_roster(path, units, random):
    number = pd.Series(random.permutation(units) + 10**6).astype(str)
    columns = {
        "id": "R" + number,
        "name": "Simulated Person" + number,
        "email": "person." + number + "@example.org",
        "phone": "+49151" + number,
        "region": random.choice(["north", "south", "east", "west"], units),
        "age": random.integers(18, 90, units),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def write_panel(path, units, random, periods=24):
    unit, period = np.indices((units, periods)).reshape(2, -1)
    on = period >= random.choice([8, 12, 16, periods, periods], units)[unit]
    y = random.normal(size=units)[unit] * np.cos(period / 4) + 0.5 * on + random.normal(size=len(unit))
    pd.DataFrame({"unit": unit, "period": period, "y": y, "on": on * 1}).to_csv(path, index=False)


def prepare(home, units):
    """One study, copied at each stage that some command needs, and the files that the others read."""
    random = np.random.default_rng(units)
    study = home / "finished"
    logs = []
    study.mkdir(parents=True)
    design = DESIGN.format(arms=", ".join(RATES), waves=WAVES, size=units // (WAVES + 2))
    (study / "experiment.yaml").write_text(design)
    write_roster(study / "roster.csv", units, random)
    write_panel(home / "panel.csv", units // 100, random)
    shutil.copytree(study, home / "new")
    for wave in range(1, WAVES + 1):
        rows = pd.read_csv(fieldwave.run(study).path)
        logs.append(rows.assign(replied=(random.random(len(rows)) < rows["arm"].map(RATES)) * 1))
        if wave == WAVES - 1:
            shutil.copytree(study, home / "waiting")
        path = study / "inbox" / f"{wave}.csv"
        logs[-1][["id", "replied"]].to_csv(path, index=False)
        os.utime(path, (time.time() - 1,) * 2)
        if wave >= WAVES - 1:
            shutil.copytree(study, home / ("last" if wave == WAVES else "due"))
    fieldwave.run(study)
    pd.concat(logs).to_stata(home / "log.dta", write_index=False)
    fieldwave.pause(shutil.copytree(home / "waiting", home / "paused"), **WHY)
    shutil.rmtree(shutil.copytree(home / "waiting", home / "lost") / "outbox" / f"wave-{WAVES - 1:03d}")
    (shutil.copytree(home / "waiting", home / "edited") / "experiment.yaml").write_text(design + "retired: [urgent]\n")
    return logs[0]["email"][0]


def commands(home, person):
    """Each one's label, the stage that it starts from, its name, and its arguments for both interfaces."""
    study = home / "copy"
    out = study / "out"
    wave = {"wave": WAVES - 1} | WHY
    return [
        ("`init`", "new", "init", [out], {}),
        ("`plan`", "new", "plan", [study], {"truth": list(RATES.values())}),
        ("`register`", "new", "register", [study], {}),
        ("`run`, first wave", "new", "run", [study], {}),
        ("`run`, nothing due", "waiting", "run", [study], {}),
        ("`run`, seventh outcomes in and next wave out", "due", "run", [study], {}),
        ("`run`, last outcomes in and report out", "last", "run", [study], {}),
        ("`status`", "waiting", "status", [study], {}),
        ("`check`", "waiting", "check", [study, home / "due" / "inbox" / f"{WAVES - 1}.csv"], {}),
        ("`amend`", "edited", "amend", [study], WHY),
        ("`pause`", "waiting", "pause", [study], WHY),
        ("`resume`", "paused", "resume", [study], WHY),
        ("`close`", "waiting", "close", [study], wave),
        ("`void`", "waiting", "void", [study], wave),
        ("`finish`", "waiting", "finish", [study], WHY),
        ("`export`", "lost", "export", [study], wave),
        ("`erase`", "waiting", "erase", [study, person], {}),
        ("`report`", "finished", "report", [study], {}),
        ("`audit DIR`", "finished", "audit", [study], {}),
        ("`bundle`", "finished", "bundle", [study, out], {}),
        ("`apply`", "finished", "apply_policy", [study, home / "new" / "roster.csv"], {}),
        ("`analyze`", "new", "analyze", [home / "log.dta"], LOG),
        ("`audit FILE`", "new", "audit_log", [home / "log.dta"], {key: LOG[key] for key in list(LOG)[1:]}),
        ("`analyze-panel`", "new", "analyze_panel", [home / "panel.csv"], PANEL),
    ]


def command_line(name, arguments, options):
    command = {"apply_policy": "apply", "audit_log": "audit"}.get(name, name.replace("_", "-"))
    out = [arguments[0] / "out.csv"] if command == "apply" else []
    flags = [f"--{key}={','.join(map(str, np.atleast_1d(value)))}" for key, value in options.items()]
    return ["-m", "fieldwave", command, *arguments, *out, *flags]


def measure_commands(home, person, only):
    for label, stage, name, arguments, options in commands(home, person):

        def time_of(work, *given, stage=stage, **keywords):
            shutil.rmtree(home / "copy", ignore_errors=True)
            shutil.copytree(home / stage, home / "copy")
            os.environ["FIELDWAVE_STATE"] = tempfile.mkdtemp(dir=home)  # or the copy has gone back in time
            return timed(lambda: work(*given, **keywords), 1).seconds

        if not only or name in only:
            cold = time_of(measure_child, *command_line(name, arguments, options))
            yield label, cold, min(time_of(getattr(fieldwave, name), *arguments, **options) for _ in range(2))


def measure_calls(home, units, only):
    """What has no command, and the baseline."""
    load = f"import fieldwave, numpy, pandas\nlog = pandas.read_stata({str(home / 'log.dta')!r})\n"
    load += "scores = numpy.random.default_rng(0).normal(size=(len(log), 5))\n"
    calls = {
        "`policy_tree`": "fieldwave.policy_tree(log[['age', 'region']], scores)",
        "`evaluate_policy`": f"fieldwave.evaluate_policy(log, policy='short', against='plain', **{LOG})",
        "`rollout_fractions`": f"fieldwave.rollout_fractions({units // 400}, 2)",
        "Baseline: pandas reads the roster": f"pandas.read_csv({str(home / 'new' / 'roster.csv')!r})",
    }
    names = {}
    exec(load, names)
    for label, code in calls.items():
        if not only or label.strip("`") in only:
            cold = timed(partial(measure_child, "-c", load + code), 2)
            warm = timed(partial(exec, code, names), 2)
            yield label, cold.seconds, warm.seconds


def main(only=()):
    times = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        for units in SIZES:
            home = Path(scratch, str(units))
            person = prepare(home, units)
            for label, *pair in [*measure_commands(home, person, only), *measure_calls(home, units, only)]:
                times.setdefault(label, []).append(pair)
    header = ["Seconds", *(f"{kind} {units:,}" for kind in ("Cold", "Warm") for units in SIZES)]
    rows = [[label, *(f"{each:.2f}" for each in np.transpose(pairs).ravel())] for label, pairs in times.items()]
    yield "interfaces", markdown(header, rows)


if __name__ == "__main__":  # some of the functions, by name, without rewriting the page
    print(next(main(sys.argv[1:]))[1])
