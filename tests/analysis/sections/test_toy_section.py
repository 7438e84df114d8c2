"""A report section needs one file. This one counts each wave's outcomes, and warns of a small wave."""

from dataclasses import dataclass

import pandas as pd
import pytest

import fieldwave
from fieldwave.analysis.case import Computed
from fieldwave.analysis.sections import SECTIONS
from fieldwave.reports.blocks import Figure, Heading, Table
from fieldwave.reports.figures.canvas import svg
from tests.support.field import cli, strict_json
from tests.support.logs import log


@dataclass(frozen=True)
class Sizes(Computed):
    fields = ("sizes",)

    sizes: pd.DataFrame

    @classmethod
    def of(cls, case):
        if len(case.log.waves) < 2:
            return None
        return cls(pd.DataFrame({"wave": case.log.waves, "answers": case.log.tally.cells.n.sum((1, 2)).astype(int)}))

    def sentences(self):
        return [f"The largest wave had {self.sizes['answers'].max()} answers."]

    def warnings(self):
        return [f"Wave {row.wave} is <small>." for row in self.sizes.itertuples() if row.answers < 50]

    def headline(self):
        return [self.sizes]

    def blocks(self):
        return [Heading("Answers by wave"), Table(self.sizes), Figure(bars(self.sizes), "The answers in each wave.")]


@svg
def bars(sizes):
    from matplotlib.figure import Figure

    figure = Figure()
    figure.subplots().bar(sizes["wave"], sizes["answers"])
    return figure


@pytest.fixture(autouse=True)
def registered():
    SECTIONS.append(Sizes)
    yield
    SECTIONS.remove(Sizes)


def test_it_goes_through_run_report_and_audit(field):
    study = field(waves={"count": 3, "size": [60, 40, 70]})
    report = study.complete()
    assert [row["answers"] for row in report["sizes"]] == [60, 40, 70]
    assert "The largest wave had 70 answers." in report["summary"]
    assert "Wave 2 is <small>." in report["warnings"]

    reports = study.root / "reports"
    (reports / "report.json").unlink()
    printed = cli("report", study.root).stdout
    assert "The largest wave had 70 answers." in printed
    assert "answers" in printed.lower().split()
    assert strict_json((reports / "report.json").read_text("utf-8"))["sizes"] == report["sizes"]
    assert list(pd.read_csv(reports / "sizes.csv")["answers"]) == [60, 40, 70]
    assert (reports / "tables" / "sizes.tex").exists()
    page = (reports / "report.html").read_text("utf-8")
    for part in ("<h2>Answers by wave</h2>", "The answers in each wave.", "Wave 2 is &lt;small&gt;."):
        assert part in page

    assert fieldwave.audit(study.root).findings.empty


def test_it_serves_anyones_log_and_is_none_where_it_does_not_apply():
    rows = log(size=300)
    options = {"outcome": "y", "arm": "arm", "wave": "wave"}
    assert list(fieldwave.analyze(rows, **options).sizes["answers"]) == [300] * 5
    one_wave = fieldwave.analyze(rows[:300], **options)
    assert one_wave.sizes is None
    assert "sizes" not in one_wave.to_dict()
