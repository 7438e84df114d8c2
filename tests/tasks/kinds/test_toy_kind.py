"""A kind of design needs one file. This one is a waiting list: only every second unit may be drawn, only those who
are offered a place are listed, and the study stops once enough have been offered one."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.design.base import Settings
from fieldwave.methods import rules
from fieldwave.reports.blocks import Heading, Table
from fieldwave.reports.results.report import Section
from fieldwave.tasks import kinds
from fieldwave.tasks.kinds.base import Kind
from tests.support.field import cli, strict_json


class Parameters(Settings):
    places: int
    share: float = 0.25


def probabilities(situation, parameters):
    return np.broadcast_to([1 - parameters.share, parameters.share], situation.posterior.mean.shape)


@dataclass(frozen=True)
class Offers(Section):
    fields = ("offers",)

    offers: pd.DataFrame

    def sentences(self):
        return [f"{self.offers['offered'].sum()} places were offered."]

    def blocks(self):
        return [Heading("Offers"), Table(self.offers)]


class WaitingList(Kind):
    def pool(self, study):
        return study.free_units[study.free_units % 2 == 0]

    def listed(self, study, wave):
        return study.assignments["arm"][wave.rows] == 1

    def more_lists(self, study, wave, everyone):
        return {"everyone.csv": everyone}

    def reason_to_stop(self, study):
        return "all places are taken" if sum(self._offers(study)) >= study.engine.parameters.places else None

    def cannot_amend(self, study, keys):
        return "the places were announced" if "rule.places" in keys else None

    def analyse(self, study, request):
        return super().analyse(study, request).with_section(Offers(pd.DataFrame({"offered": self._offers(study)})))

    def _offers(self, study):
        return [int(self.listed(study, wave).sum()) for wave in study.waves]


@pytest.fixture
def study(field, monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", dict(kinds.KINDS))
    monkeypatch.setattr(rules, "REGISTERED", {})
    rule = SimpleNamespace(VERSION=1, Parameters=Parameters, probabilities=probabilities)
    kinds.register("waiting_list", WaitingList(), rule)
    return field(
        units=800,
        arms=["control", "place"],
        waves={"count": 5, "size": 80},
        rule={"kind": "waiting_list", "places": 50, "burn_in": 0},
    )


def respond(study, wave):
    everyone = pd.read_csv(study.list_path(wave).with_name("everyone.csv"), dtype=str)
    study.drop(f"{wave}.csv", everyone[["id"]].assign(outcome=(everyone.index % 3 == 0) * 1))
    return everyone


def test_it_goes_through_run_report_and_audit(study):
    for wave in (1, 2, 3):
        assert study.run().action == "issued"
        everyone = respond(study, wave)
        assert len(everyone) == 80
        assert study.listed(wave)[["arm", "propensity"]].value_counts().to_dict() == {("place", "0.250000000"): 20}
    assert (study.study.assignments["unit"] % 2 == 0).all()

    assert study.run().action == "finished"
    assert fieldwave.status(study.root).waves_issued == 3

    assert "60 places were offered." in cli("report", study.root).stdout
    report = strict_json((study.root / "reports" / "report.json").read_text("utf-8"))
    assert (report["n"], report["offers"]) == (240, [{"offered": 20}] * 3)
    page = (study.root / "reports" / "report.html").read_text("utf-8")
    assert "<h2>Offers</h2>" in page
    assert "all places are taken" in page

    audit = fieldwave.audit(study.root)
    assert (audit.ok, len(audit.findings)) == (True, 0)


def test_the_audit_holds_a_study_to_the_kinds_own_pool_and_lists(study, monkeypatch):
    study.run()
    with monkeypatch.context() as other:
        other.setattr(WaitingList, "pool", Kind.pool)
        assert study.faults() == {("members", 1)}
    monkeypatch.setattr(WaitingList, "listed", Kind.listed)
    assert study.faults() == {("lists", 1)}


def test_the_kind_decides_what_can_be_amended(study):
    study.run()
    study.edit(rule=study.design["rule"] | {"places": 70})
    with pytest.raises(fieldwave.InputError, match="the places were announced"):
        fieldwave.amend(study.root, "More money")
