"""`python -m tests.released.freeze` keeps small simulated studies in today's format. Run it once for each format.

Beside the archive it writes a JSON file, with the hash of the third list that each unfinished study goes on to draw.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import pandas as pd

import fieldwave
from fieldwave.storage.ledger.entries import FORMAT
from tests.released.checks import list_hash, respond
from tests.support.field import Field, day, people

COVARIATES = {"covariates": ["x", "g"]}
PANEL = COVARIATES | {"repeat": {}}
DESIGNS = {
    "strata": (180, {"roster": {"strata": ["g"]}, "capacity": {"personal": 22}}),
    "clusters": (180, {"roster": {"cluster": "village"}, "waves": {"count": 3, "size": 12}, "draw": "independent"}),
    "trees": (180, {"roster": COVARIATES, "rule": {"kind": "tree_bagging", "evaluation": 1, "min_leaf": 10}}),
    "linear": (180, {"roster": COVARIATES, "rule": {"kind": "linear_thompson"}}),
    "targeted": (60, {"roster": PANEL, "capacity": {"personal": 22}, "rule": {"kind": "targeted"}}),
    "rollout": (60, {"arms": ["control", "on"], "rule": {"kind": "rollout"}}),
}


def roster(units):
    columns = {"x": range(9), "g": "fmm", "village": range(45)}
    return people(units, **{name: [each[row % len(each)] for row in range(units)] for name, each in columns.items()})


def plain_studies(home):
    for name, (units, design) in DESIGNS.items():
        study = Field(home / "unfinished" / name, roster(units), simulated=True, **design)
        for wave in (1, 2):
            study.run()
            respond(study.root, wave)
        if name == "strata":
            fieldwave.erase(study.root, study.listed(1)["id"][0])
        if name in ("trees", "targeted", "rollout"):
            ended = study.copy(home / "finished" / name)
            ended.run()
            respond(ended.root, 3)
            ended.run()


def eventful_study(home):
    """A weekly Qualtrics study with every kind of entry, and another rule in each wave."""
    kinds = [
        "control_augmented",
        "uniform",
        "thompson",
        "exploration",
        "epsilon_first",
        "epsilon_greedy",
        "elimination",
    ]
    study = Field(
        home / "finished" / "eventful",
        roster(300),
        simulated=True,
        waves={"count": 12, "size": 24},
        schedule={"cron": "0 9 * * 1", "timezone": "UTC"},
        outcome={"type": "binary", "window": "6d", "silence": "zero"},
        export={"preset": "qualtrics"},
        lists={"preset": "qualtrics"},
    )
    study.run(day(0))
    fieldwave.void(study.root, 1, "Never sent", day(0))
    responders = []
    for week, kind in enumerate([*kinds, kinds[0]]):
        if week:
            study.edit(rule={"kind": kind}, retired=["short"] if week > 5 else [])
            fieldwave.amend(study.root, "Another rule", day(7 * week))
        assert study.run(day(7 * week)).action == "issued"
        responders += list(study.listed(week + 2)["id"][:14])
        export = pd.DataFrame({"ExternalReference": responders, "Finished": [int(each) % 3 > 0 for each in responders]})
        study.drop("responses.csv", export, day(7 * week + 6, 1))
    study.drop("corrections/late.csv", f"id,outcome\n{responders[0]},missing\n", day(55))
    for change in (fieldwave.pause, fieldwave.resume, fieldwave.finish):
        change(study.root, "Holidays", day(55))
    fieldwave.erase(study.root, responders[1])
    assert study.run(day(56)).action == "finished"
    fieldwave.bundle(study.root, home / "bundles" / "eventful")


def third_lists(home):
    hashes = {}
    for folder in sorted(home.glob("unfinished/*")):
        fieldwave.run(folder)
        hashes[folder.name] = list_hash(folder, 3)
    return hashes


def freeze(target):
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
        home = Path(scratch)
        plain_studies(home)
        eventful_study(home)
        for reports in home.glob("*/*/reports"):
            if reports.parts[-3] == "finished":
                (reports / "report.json").rename(reports.with_name("released.json"))
            shutil.rmtree(reports)
        for path in sorted(home.rglob("*.*")):
            if path.name != ".lock":
                archive.write(path, path.relative_to(home))
        target.with_suffix(".json").write_text(json.dumps(third_lists(home), indent=1) + "\n")


if __name__ == "__main__":
    freeze(Path(__file__).with_name(f"format-{FORMAT}.zip"))
