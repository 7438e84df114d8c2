"""The state of an experiment, read off its ledger. Nothing here touches a file or a clock."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fieldwave.design.messages import counted
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import EARLIER, Codes, Covariate
from fieldwave.methods.draw.keys import Words
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.storage.ledger.chain import Entry, Ledger, Rows
from fieldwave.study import measures as combine

ELIGIBLE, INELIGIBLE, OPTED_OUT, ERASED = range(4)  # a unit's standing; the last two are permanent


@dataclass
class Wave:
    number: int
    entry: Entry
    rows: slice  # its place among all assignments
    closing: Entry | None = None
    void: bool = False
    exported: Entry | None = None  # the latest export entry

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @property
    def published(self) -> bool:
        return self.exported is not None and self.exported.body["state"] == "done"

    def holds(self, assignments: Ints) -> Bools:
        return np.asarray((assignments >= self.rows.start) & (assignments < self.rows.stop))


class Outcomes(NamedTuple):
    """Each assignment's primary outcome. NaN and not pending is missing."""

    value: Floats
    pending: Bools


class Study:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.head = ledger, ledger.head

    @cached_property
    def design(self) -> Design:
        return Design.model_validate(self.ledger.of_kind("design")[-1].body["design"])

    @cached_property
    def all_waves(self) -> list[Wave]:
        waves: list[Wave] = []
        for entry in self.ledger.of_kind("wave", "close", "void", "export"):
            if entry.kind == "wave":
                start = waves[-1].rows.stop if waves else 0
                size = entry.body["rows"]["assignments"]["count"]
                waves.append(Wave(entry.body["wave"], entry, slice(start, start + size)))
            elif entry.kind == "void":
                waves[entry.body["wave"] - 1].void = True
            elif entry.kind == "close":
                waves[entry.body["wave"] - 1].closing = entry
            else:
                waves[entry.body["wave"] - 1].exported = entry
        return waves

    @cached_property
    def waves(self) -> list[Wave]:
        """The waves that count: all but the void ones."""
        return [wave for wave in self.all_waves if not wave.void]

    @property
    def open_waves(self) -> list[Wave]:
        return [wave for wave in self.waves if not wave.closing]

    @property
    def closed_waves(self) -> list[Wave]:
        return [wave for wave in self.waves if wave.closing]

    def before(self, seq: int) -> "Study":
        """The study as it stood when entry `seq` was made."""
        return Study(self.ledger.before(seq))

    @property
    def before_wave_one(self) -> Ledger:
        return self.ledger.before(self.all_waves[0].entry.seq) if self.all_waves else self.ledger

    @property
    def paused(self) -> bool:
        return any(entry.kind == "pause" for entry in self.ledger.of_kind("pause", "resume")[-1:])

    @property
    def stopped(self) -> Entry | None:
        return next(iter(self.ledger.of_kind("finish")), None)

    @property
    def roster_warnings(self) -> list[str]:
        rosters = self.ledger.of_kind("roster")
        if not rosters or not (body := rosters[-1].body)["unmatched"]:
            return []
        rows = counted(body["unmatched"], "row")
        lines = ", ".join(map(str, body["unmatched_lines"]))
        return [f"Nobody on the roster matches {rows} of {self.design.roster.opt_out_file}. Check line {lines}."]

    @property
    def erased_contacts(self) -> list[str]:
        """Tags of erased people's email addresses and phone numbers."""
        return [tag for entry in self.ledger.of_kind("erase") for tag in entry.body["contacts"]]

    def erased_alias(self, tags: Words) -> Ints:
        """The erased unit whose loosely spelt id has each of these tags, or −1."""
        found = np.full(len(tags), -1)
        for entry in self.ledger.of_kind("erase"):
            for alias in entry.body["aliases"]:
                found[tags == np.uint64(int(alias, 16))] = entry.body["unit"]
        return found

    def versions(self, digest: str) -> list[str]:
        """A recorded file's hash, and the hashes of what erasures have made of it."""
        found = [digest]
        for entry in self.ledger.of_kind("scrub"):
            found += [new for old, new in entry.body["files"].items() if old in found]
        return found

    def window_end(self, wave: Wave) -> datetime:
        window = self.design.outcome.window
        return wave.entry.time + window if window else wave.entry.time

    @cached_property
    def units(self) -> Rows:
        """Each unit's latest roster row, by unit number."""
        rows = self.ledger.table("roster")
        latest = np.zeros(int(rows["unit"].max(initial=-1)) + 1, np.int64)
        if len(latest) == len(rows["unit"]):
            return rows
        np.maximum.at(latest, rows["unit"], np.arange(len(rows["unit"])))
        return {name: column[latest] for name, column in rows.items()}

    @cached_property
    def strata(self) -> list[dict[str, Any]]:
        """Each stratum's tag, and the arms that its units cannot be given."""
        return [stratum for entry in self.ledger.of_kind("roster") for stratum in entry.body.get("strata", [])]

    @cached_property
    def roster_covariates(self) -> list[Covariate]:
        books = [entry.body["codebook"] for entry in self.ledger.of_kind("roster") if "codebook" in entry.body]
        return [Covariate(**each) for each in books[-1]] if books else []

    @cached_property
    def codebook(self) -> list[Covariate]:
        """The roster's covariates and, where units are contacted again, their own past."""
        own_past = self.design.roster.repeat and self.design.rule.kind != "rollout"
        return self.roster_covariates + (EARLIER if own_past else [])

    @property
    def assignments(self) -> Rows:
        return self.ledger.table("assignments")

    @property
    def codes(self) -> Codes:
        """(assignment, covariate)"""
        return self.ledger.table("covariates")["code"].reshape(len(self.assignments["unit"]), len(self.codebook))

    def weights(self, wave: Wave) -> Ints:
        """(profile, arm), with 0 for an arm that was added later."""
        weights = self.ledger.rows("weights", wave.entry.seq)["weight"].reshape(-1, len(wave.entry.body["arms"]))
        return np.pad(weights.astype(np.int64), ((0, 0), (0, len(self.design.arms) - weights.shape[1])))

    def propensity(self, wave: Wave) -> Floats:
        """Of each of the wave's assignments."""
        return np.asarray(
            self.weights(wave)[self.assignments["profile"][wave.rows], self.assignments["arm"][wave.rows]] / TOTAL
        )

    def floor(self, wave: Wave) -> float:
        """The floor that was in force for the wave as a whole."""
        return Engine(self.before(wave.entry.seq).design).floor(wave.entry.body["step"], np.array([wave.size])).item()

    def rows_of(self, waves: list[Wave]) -> Ints:
        return np.concatenate([np.empty(0, np.int64), *(np.arange(w.rows.start, w.rows.stop) for w in waves)])

    @cached_property
    def times_listed(self) -> Ints:
        """How often each unit has been on a list."""
        return np.bincount(self.assignments["unit"][self.rows_of(self.waves)], minlength=len(self.units["unit"]))

    @cached_property
    def pool(self) -> Ints:
        """The units that the next wave may draw."""
        repeat = self.design.roster.repeat
        free = self.units["standing"] == ELIGIBLE
        free &= self.times_listed < (repeat.max_contacts if repeat else 1)
        if repeat and repeat.rest:
            free[self.assignments["unit"][self.rows_of(self.waves[-repeat.rest :])]] = False
        if self.design.rule.kind == "rollout" and self.waves:  # the first wave's members are the panel
            free &= self.times_listed > 0
        if self.design.roster.cluster:
            free &= ~np.isin(self.units["cluster"], self.units["cluster"][self.times_listed > 0])
        return np.flatnonzero(free)

    def leaders(self, units: Ints) -> tuple[Ints, Ints]:
        """What is randomized: each cluster's first unit among `units` (ascending), and each unit's index into those."""
        if not self.design.roster.cluster:
            return units, np.arange(len(units))
        _, first, index = np.unique(self.units["cluster"][units], return_index=True, return_inverse=True)
        leaders, rank = np.unique(first, return_inverse=True)
        return units[leaders], rank[index]

    @cached_property
    def measures(self) -> list[str]:
        outcome = self.design.outcome
        return [*outcome.parts, *outcome.secondary]

    def measure(self, index: int) -> combine.Measure:
        corrections = [entry.seq for entry in self.ledger.of_kind("file") if entry.body["correction"]]
        rows = self.ledger.table("outcomes")
        count = len(self.assignments["unit"])
        return combine.resolve(rows, index, corrections, self.design.mapping.combine, count)

    @cached_property
    def outcomes(self) -> Outcomes:
        value = np.zeros(len(self.assignments["unit"]))
        heard = np.ones(len(self.assignments["unit"]), bool)
        for index, weight in enumerate(self.design.outcome.parts.values()):
            part, reported = self.measure(index)
            for wave in self.closed_waves:
                if wave.closing and wave.closing.body["silence"] == "zero":
                    part[wave.rows][~reported[wave.rows]] = 0
                reported[wave.rows] = True
            value += weight * part
            heard &= reported
        return Outcomes(value, ~heard)

    def running_statistics(self, engine: Engine, strata: int | None = None) -> Cells:
        """(stratum, arm) statistics of the closed waves, for what was randomized: units, or the means of clusters."""
        shape = (strata or len(self.strata), len(engine.design.arms))
        past = Cells(*np.zeros((3, *shape)))
        for wave in self.closed_waves:
            unit, stratum, arm = (self.assignments[name][wave.rows] for name in ("unit", "stratum", "arm"))
            cell = stratum.astype(np.int64) * shape[1] + arm
            rows = Cells.of(self.outcomes.value[wave.rows])
            if self.design.roster.cluster:
                leaders, index = self.leaders(unit)
                cell = cell[np.searchsorted(unit, leaders)]
                rows = rows.cluster_means(index, len(leaders))
            past = engine.remember(past, Cells.tabulate(cell, shape, rows))
        return past
