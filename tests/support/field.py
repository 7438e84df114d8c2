"""A small simulated field around a real experiment folder."""

import copy
import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import yaml
from click.testing import CliRunner

import fieldwave
from fieldwave.cli.main import main
from fieldwave.design.base import Settings
from fieldwave.methods import rules
from fieldwave.study.session import Session

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
SECRET = "5e" * 32


def day(number, hours=0):
    return MONDAY + timedelta(days=number, hours=hours)


def cli(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def strict_json(text):
    def refuse(constant):
        raise ValueError(constant)

    return json.loads(text, parse_constant=refuse)


def design_sections():
    """Every model of a part of experiment.yaml, the rules' own included."""

    def sections(kind):
        return [kind, *(each for child in kind.__subclasses__() for each in sections(child))]

    list(map(rules.load, rules.kinds()))
    return [kind for kind in sections(Settings) if kind.__module__.startswith("fieldwave.")]


def people(count, start=0, **columns):
    numbers = range(start, start + count)
    frame = {
        "id": [f"{number:05d}" for number in numbers],
        "name": [f"Person Number{number}" for number in numbers],
        "email": [f"person.{number}@example.org" for number in numbers],
        "phone": [f"+9198765{number:05d}" for number in numbers],
    }
    return pd.DataFrame(frame | columns)


class Field:
    def __init__(self, root, units=200, **design):
        self.root, self.random = root, np.random.default_rng(7)
        self.design = {
            "name": "test",
            "arms": ["control", "short", "personal"],
            "control": "control",
            "waves": {"count": 3, "size": 60},
            "outcome": {"column": "outcome", "type": "binary"},
        }
        (root / "inbox").mkdir(parents=True)
        (root / "secret.key").write_text(SECRET)
        self.edit(**design)
        self.set_roster(people(units) if isinstance(units, int) else units)

    def edit(self, **design):
        self.design = {key: value for key, value in (self.design | design).items() if value is not None}
        (self.root / "experiment.yaml").write_text(yaml.safe_dump(self.design, sort_keys=False), "utf-8")

    def set_roster(self, frame):
        self.roster = frame
        frame.to_csv(self.root / "roster.csv", index=False)

    def copy(self, root):
        twin = copy.deepcopy(self)
        twin.root = shutil.copytree(self.root, root)
        return twin

    def run(self, now=None):
        return fieldwave.run(self.root, now=now)

    def step(self, now=None, *, report=False):
        """Like `run`, without Prefect's records of the steps, and by default without the report."""
        from tests.support.steps import run_directly

        return run_directly(self.root, now, report=report)

    def sent(self, wave):
        """All rows of the wave's files for the field, with each file's name as `file`."""
        paths = sorted(self.list_path(wave).parent.glob("send/*.csv"))
        return pd.concat(pd.read_csv(path, dtype=str, keep_default_na=False).assign(file=path.name) for path in paths)

    @property
    def study(self):
        return Session(self.root).study

    def list_path(self, wave):
        return self.root / "outbox" / f"wave-{wave:03d}" / "assignments.csv"

    def listed(self, wave):
        return pd.read_csv(self.list_path(wave), dtype=str, keep_default_na=False)

    def drop(self, name, content, at=None):
        path = self.root / "inbox" / name
        path.parent.mkdir(exist_ok=True)
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (at.timestamp() if at else time.time() - 5,) * 2)
        return path

    def outcomes(self, wave, rates=(0.2, 0.4, 0.6)):
        """`rates` is one for each arm, or a function of the list."""
        rows = self.listed(wave)
        chance = (
            rates(rows) if callable(rates) else rows["arm"].map(dict(zip(self.study.design.arms, rates, strict=False)))
        )
        return pd.DataFrame({"id": rows["id"], "wave": wave, "outcome": (self.random.random(len(rows)) < chance) * 1})

    def respond(self, wave, rates=(0.2, 0.4, 0.6), at=None):
        return self.drop(f"wave-{wave}.csv", self.outcomes(wave, rates), at)

    def complete(self, rates=(0.2, 0.4, 0.6)):
        while (done := self.run()).action == "issued":
            self.respond(len(self.study.all_waves), rates)
        assert done.action == "finished", done.message
        return strict_json((self.root / "reports" / "report.json").read_text("utf-8"))

    def counts(self):
        arms = fieldwave.status(self.root).arms
        return tuple(sum(arm[state] for arm in arms) for state in ("observed", "pending", "missing"))

    def faults(self):
        findings = fieldwave.audit(self.root).findings
        return {(row.check, row.wave) for row in findings.itertuples() if row.severity == "fault"}


BASE = "name: x\narms: [a, b, c]\nwaves: {count: 3, size: 30}\noutcome: {type: binary}\n"
