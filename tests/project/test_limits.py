"""Input past a stated limit is refused by a process that has little memory and little time."""

import resource
import subprocess
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.field import BASE

pytestmark = pytest.mark.slow

LOG = ["--outcome", "y", "--arm", "arm", "--wave", "wave"]


def design(text):
    def make(folder):
        (folder / "experiment.yaml").write_text(text)
        return ["status", folder]

    return make


def study(text, command, *options, **columns):
    def make(folder):
        (folder / "experiment.yaml").write_text(BASE + text)
        pd.DataFrame({"id": range(6000)} | columns).to_csv(folder / "roster.csv", index=False)
        return [command, folder, *options]

    return make


def empty_parquet(folder):
    columns = dict.fromkeys(["y", "arm", "wave", *map(str, range(997))], pa.nulls(500_001))
    pq.write_table(pa.table(columns), folder / "log.parquet")
    return ["analyze", folder / "log.parquet", *LOG]


def table(rows, command=("analyze", *LOG), name="log.csv"):
    def make(folder):
        frame = pd.DataFrame(rows)
        frame.to_parquet(folder / name) if name.endswith("parquet") else frame.to_csv(folder / name, index=False)
        return [command[0], folder / name, *command[1:]]

    return make


def huge_file(folder):
    with (folder / "log.csv").open("wb") as file:
        file.truncate(2_000_000_001)
    return ["analyze", folder / "log.csv", *LOG]


def packed_spreadsheet(folder):
    with (
        zipfile.ZipFile(folder / "log.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet.xml", "w") as sheet,
    ):
        for _ in range(101):
            sheet.write(bytes(10**7))
    return ["analyze", folder / "log.xlsx", *LOG]


CASES = {
    "the limit is 2,000 MB": huge_file,
    "unpacks to more than 1000 MB": packed_spreadsheet,
    "the limit is 1 MB": design(BASE + "#" * 10**6),
    "at most 500 items": design(BASE.replace("[a, b, c]", str(list(range(501))))),
    "1,073,741,824 arms": design(BASE.replace("arms: [a, b, c]", f"factors: {dict.fromkeys(range(30), [0, 1])}")),  # noqa: RUF024
    "less than or equal to 2000": design(BASE.replace("count: 3", "count: 2001")),
    "less than or equal to 50000000": design(BASE.replace("size: 30", "size: 50000001")),
    "at most 100 items": design(BASE + f"roster: {{covariates: {list(range(101))}}}"),
    "over 5000 columns": table({"y": [1], "arm": 1, "wave": 1} | dict.fromkeys(range(5000), 0)),
    "more than 500 different values": table({"y": 1, "arm": range(10**5), "wave": 1}),
    "more than 200,000 different values": table({"y": 1, "arm": 1, "wave": range(200_001)}),
    "above 5,000,000": table({"y": 1, "arm": list(range(500)) * 100, "wave": range(50_000)}),
    "the limits are 2,000,000 cells": table(
        {"y": 1, "unit": range(10**4), "on": 0},
        ["analyze-panel", "--unit", "unit", "--period", "unit", "--outcome", "y", "--treated", "on"],
    ),
    "and 1,001 periods": table(
        {"y": 1, "unit": 1, "period": range(1001), "on": 0},
        ["analyze-panel", "--unit", "unit", "--period", "period", "--outcome", "y", "--treated", "on"],
    ),
    "more than 500,000,000 cells": empty_parquet,
    "more than 50,000 values": design(BASE + f"retired: {[0] * 50_000}"),
    "10 levels": design(BASE + "retired: " + "[" * 11 + "]" * 11),
    "more than 5,000 strata": study("roster: {strata: id}", "register"),
    "covariate columns is above 5,000": study(
        f"rule: tree_bagging\nroster: {{covariates: {[f'x{n}' for n in range(60)]}}}",
        "register",
        **{f"x{n}": [f"level {row % 30}" for row in range(6000)] for n in range(60)},
    ),
    "from 2 to 10,000,000": study("", "plan", "--truth", ".1,.2,.3", "--replicates", "10000001"),
    "Ask for fewer replicates": study(
        "", "plan", "--truth", ".1,.2,.3", "--replicates", "10000000", "--strata-shifts", ",".join("0" * 50)
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("message", CASES)
def test_input_past_a_limit_is_refused(tmp_path, message):
    done = subprocess.run(
        [sys.executable, "-m", "fieldwave", *CASES[message](tmp_path)],
        preexec_fn=capped,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr[-500:]
