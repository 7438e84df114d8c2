"""The state of an experiment, read off its ledger. Nothing here touches a file or a clock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fieldwave.design.defaults import Defaults
from fieldwave.design.messages import numbered
from fieldwave.design.model import Design
from fieldwave.methods import rules
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.covariates import EARLIER, Codes, Covariate
from fieldwave.methods.draw.keys import Words
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.resolution import rule_kind
from fieldwave.storage.ledger.chain import Entry, Ledger, Rows
from fieldwave.storage.ledger.entries import (
    DesignSet,
    Erased,
    FileRead,
    FileReread,
    Finished,
    ListsWritten,
    Mended,
    OptOutsRead,
    Paused,
    Resumed,
    RosterRead,
    Scrubbed,
    Started,
    Stratum,
    WaveClosed,
    WaveDrawn,
    WaveVoided,
)
from fieldwave.storage.ledger.formats import format_of
from fieldwave.study.clock import Clock
from fieldwave.study.measures import Measure, combined


class Standing(IntEnum):
    """Whether a unit may be drawn. The last two are for good."""

    NO_CONSENT = -2  # ineligible by a condition about consent, which still holds if the row is then removed
    SET_ASIDE = -1  # until its row is corrected
    ELIGIBLE = 0
    INELIGIBLE = 1
    OPTED_OUT = 2
    ERASED = 3


INELIGIBLE = (Standing.INELIGIBLE, Standing.NO_CONSENT)


@dataclass
class Wave:
    entry: Entry[WaveDrawn]
    rows: slice  # its place among all assignments
    closing: WaveClosed | None = None
    void: bool = False
    writings: list[Entry[ListsWritten]] = field(default_factory=list)  # of its lists, oldest first
    published: bool = False  # whether the latest has reached the outbox

    @property
    def drawn(self) -> WaveDrawn:
        return self.entry.body

    @property
    def number(self) -> int:
        return self.drawn.wave

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @property
    def lists(self) -> ListsWritten | None:
        """Its lists as they were last written."""
        return self.writings[-1].body if self.writings else None

    def holds(self, assignments: Ints) -> Bools:
        return np.asarray((assignments >= self.rows.start) & (assignments < self.rows.stop))


class Outcomes(NamedTuple):
    """Each assignment's primary outcome. NaN and not pending is missing."""

    value: Floats
    pending: Bools


class Study:
    """A unit is a row of the roster, and an assignment is one unit's place in one wave. Both are numbered from 0."""

    def __init__(self, ledger: Ledger, labelled: Callable[[list[Covariate]], list[Covariate]] = list) -> None:
        self.ledger = ledger
        self._labelled = labelled  # names the categories, for which the ledger has only stand-ins
        self.head = ledger.head

    def before(self, seq: int) -> "Study":
        """The study as it stood when entry `seq` was made."""
        return Study(self.ledger.before(seq), self._labelled)

    @property
    def before_wave_one(self) -> "Study":
        return self.before(self.all_waves[0].entry.seq) if self.all_waves else self

    @property
    def commitment(self) -> str | None:
        return self.ledger.of(Started)[0].body.commitment

    @cached_property
    def design_entry(self) -> Entry[DesignSet]:
        return self.ledger.of(DesignSet)[-1]

    @property
    def design(self) -> Design:
        """The design in force."""
        return self.design_entry.body.design

    @property
    def defaults(self) -> Defaults:
        return self.design_entry.body.defaults

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.design)

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.ledger)

    @cached_property
    def all_waves(self) -> list[Wave]:
        waves: list[Wave] = []
        start = 0
        for entry in self.ledger.of(WaveDrawn):
            end = start + entry.rows["assignments"]["count"]
            waves.append(Wave(entry, slice(start, end)))
            start = end
        for voiding in self.ledger.bodies(WaveVoided):
            waves[voiding.wave - 1].void = True
        for closing in self.ledger.of(WaveClosed):
            if not self.clock.reopened(closing):
                waves[closing.body.wave - 1].closing = closing.body
        for lists in self.ledger.of(ListsWritten):
            wave = waves[lists.body.wave - 1]
            wave.published = lists.body.state != "staged"
            if lists.body.state != "done":
                wave.writings.append(lists)
        return waves

    @cached_property
    def waves(self) -> list[Wave]:
        """The waves that count: all but the void ones."""
        return [wave for wave in self.all_waves if not wave.void]

    @property
    def void_but_sent(self) -> list[Wave]:
        return [self.all_waves[number - 1] for mended in self.ledger.bodies(Mended) for number in mended.sent]

    @property
    def open_waves(self) -> list[Wave]:
        return [wave for wave in self.waves if not wave.closing]

    @property
    def closed_waves(self) -> list[Wave]:
        return [wave for wave in self.waves if wave.closing]

    @property
    def paused(self) -> bool:
        return len(self.ledger.of(Paused)) > len(self.ledger.of(Resumed))

    @property
    def stopped(self) -> Finished | None:
        """The entry that ended the study early, if any did."""
        return next(iter(self.ledger.bodies(Finished)), None)

    @property
    def files(self) -> list[Entry[FileRead]]:
        """Every outcome file that was read, oldest first."""
        return self.ledger.of(FileRead)

    @property
    def rereadings(self) -> list[Entry[FileReread]]:
        return self.ledger.of(FileReread)

    @cached_property
    def origins(self) -> dict[int, FileRead]:
        """For each entry that has outcomes, by its number: the file that they came from."""
        first = {file.seq: file.body for file in self.files}
        return first | {entry.seq: first[entry.body.file] for entry in self.rereadings}

    @property
    def roster(self) -> RosterRead | None:
        """The latest reading of the roster."""
        readings = self.ledger.of(RosterRead)
        return readings[-1].body if readings else None

    @property
    def roster_warnings(self) -> list[str]:
        """What stands to be corrected in the roster and the opt-out files."""
        warnings = []
        for rows in self.roster.set_aside if self.roster else []:
            place = f"{self.design.roster.file}, {numbered('line', rows.lines, rows.count)}"
            warnings.append(f"Set aside ({place}): {rows.cause}.")
        for opt_outs in self.ledger.of(OptOutsRead)[-1:]:
            warnings += opt_outs.body.remarks
        return warnings

    @property
    def erased_contacts(self) -> list[str]:
        """Tags of erased people's email addresses and phone numbers."""
        return [tag for erased in self.ledger.bodies(Erased) for tag in erased.contacts]

    def erased_alias(self, tags: Words) -> Ints:
        """The erased unit whose loosely spelt id has each of these tags, or −1."""
        found = np.full(len(tags), -1)
        for erased in self.ledger.bodies(Erased):
            for alias in erased.aliases:
                found[tags == np.uint64(int(alias, 16))] = erased.unit
        return found

    def versions(self, digest: str) -> list[str]:
        """A recorded file's hash, and the hashes of what erasures have made of it."""
        found = [digest]
        for scrubbed in self.ledger.bodies(Scrubbed):
            found += [new for old, new in scrubbed.files.items() if old in found]
        return found

    def list_versions(self, wave: Wave, name: str) -> list[str]:
        """Every hash that one of the wave's files has rightly had."""
        digests = [entry.body.files[name] for entry in wave.writings if name in entry.body.files]
        return [version for digest in digests for version in self.versions(digest)]

    def window_end(self, wave: Wave) -> datetime:
        window = self.design.outcome.window
        issued = self.clock.latest(wave.entry)
        return issued + window if window else issued

    @cached_property
    def mended_opt_outs(self) -> Words:
        """The tags of the units whose opt-out or erasure a lost ledger had."""
        return np.array([int(tag, 16) for mended in self.ledger.bodies(Mended) for tag in mended.barred], np.uint64)

    @cached_property
    def units(self) -> Rows:
        """Each unit's latest roster row, by unit number."""
        rows = self.ledger.table("roster")
        if len(self.mended_opt_outs):
            barred = np.isin(rows["tag"], self.mended_opt_outs) & (rows["standing"] < Standing.OPTED_OUT)
            rows = rows | {"standing": np.where(barred, np.int8(Standing.OPTED_OUT), rows["standing"])}
        count = int(rows["unit"].max(initial=-1)) + 1
        if count == len(rows["unit"]):
            return rows
        latest = np.zeros(count, np.int64)
        np.maximum.at(latest, rows["unit"], np.arange(len(rows["unit"])))
        return {name: column[latest] for name, column in rows.items()}

    @property
    def unit_count(self) -> int:
        return len(self.units["unit"])

    @cached_property
    def strata(self) -> list[Stratum]:
        return [stratum for roster in self.ledger.bodies(RosterRead) for stratum in roster.strata]

    @property
    def began_in_format_1(self) -> bool:
        """Whether its units' tags and its strata were made by the reader of that format."""
        return any(format_of(entry.stored) == 1 for entry in self.ledger.of(RosterRead)[:1])

    @cached_property
    def roster_covariates(self) -> list[Covariate]:
        books = [roster.codebook for roster in self.ledger.bodies(RosterRead) if roster.codebook is not None]
        return self._labelled(books[-1]) if books else []

    @cached_property
    def codebook(self) -> list[Covariate]:
        """The roster's covariates and, where units are contacted again, their own past."""
        if self.design.roster.repeat and not rules.follows_panel(rule_kind(self.design)):
            return self.roster_covariates + EARLIER
        return self.roster_covariates

    @property
    def assignments(self) -> Rows:
        return self.ledger.table("assignments")

    @property
    def assignment_count(self) -> int:
        return len(self.assignments["unit"])

    @property
    def codes(self) -> Codes:
        """(assignment, covariate)"""
        return self.ledger.table("covariates")["code"].reshape(self.assignment_count, len(self.codebook))

    def weights(self, wave: Wave) -> Ints:
        """(profile, arm), with 0 for an arm that was added later."""
        arms_then = len(wave.drawn.arms)
        weights = self.ledger.rows("weights", wave.entry.seq)["weight"].reshape(-1, arms_then)
        return np.pad(weights.astype(np.int64), ((0, 0), (0, len(self.design.arms) - arms_then)))

    def propensity(self, wave: Wave) -> Floats:
        """Of each of the wave's assignments."""
        profile = self.assignments["profile"][wave.rows]
        arm = self.assignments["arm"][wave.rows]
        return np.asarray(self.weights(wave)[profile, arm] / TOTAL)

    def floor(self, wave: Wave) -> float:
        """The floor that was in force for the wave as a whole."""
        leaders, _ = self.leaders(self.assignments["unit"][wave.rows])
        return self.before(wave.entry.seq).engine.floor(wave.drawn.step, np.array([len(leaders)])).item()

    def rows_of(self, waves: list[Wave]) -> Ints:
        """The assignments of these waves."""
        parts = [np.arange(wave.rows.start, wave.rows.stop) for wave in waves]
        return np.concatenate([np.empty(0, np.int64), *parts])

    @cached_property
    def times_listed(self) -> Ints:
        """How often each unit has been on a list."""
        listed = self.assignments["unit"][self.rows_of(self.waves + self.void_but_sent)]
        return np.bincount(listed, minlength=self.unit_count)

    @cached_property
    def cluster_of(self) -> Ints:
        """Each unit's cluster, numbered as the lowest unit that is in it."""
        _, first, index = np.unique(self.units["cluster"], return_index=True, return_inverse=True)
        return first[index]

    def _times_reached(self, waves: list[Wave]) -> Ints:
        """For each unit, how many of these waves listed it or, with clusters, anyone of its cluster."""
        clustered = self.design.roster.clustered
        times = np.zeros(self.unit_count, np.int16)
        for wave in waves:
            units = self.assignments["unit"][wave.rows]
            times[self.cluster_of[units] if clustered else units] += 1  # once, however often an index is repeated
        return times[self.cluster_of] if clustered else times

    @cached_property
    def free_units(self) -> Ints:
        """The units that may be contacted now. The kind of design decides which of them a wave is drawn from."""
        repeat = self.design.roster.repeat
        most = repeat.max_contacts if repeat else 1
        contacted = self.waves + self.void_but_sent
        free = (self.units["standing"] == Standing.ELIGIBLE) & (self._times_reached(contacted) < most)
        if repeat and repeat.rest:
            free &= self._times_reached(self.waves[-repeat.rest :]) == 0
        return np.flatnonzero(free)

    def leaders(self, units: Ints) -> tuple[Ints, Ints]:
        """What is randomized: each cluster's first unit among `units` (ascending), and each unit's index into those."""
        if not self.design.roster.clustered:
            return units, np.arange(len(units))
        _, first, index = np.unique(self.units["cluster"][units], return_index=True, return_inverse=True)
        leaders, rank = np.unique(first, return_inverse=True)
        return units[leaders], rank[index]

    @cached_property
    def measures(self) -> list[str]:
        """The columns that are recorded: the outcome's parts, then the secondary outcomes."""
        outcome = self.design.outcome
        return [*outcome.parts, *outcome.secondary]

    def measure(self, index: int) -> Measure:
        corrections = [seq for seq, file in self.origins.items() if file.correction]
        rows = self.ledger.table("outcomes")
        return combined(rows, index, corrections, self.design.export.combine, self.assignment_count)

    def part(self, index: int) -> Measure:
        """One column of the primary outcome. In a closed wave, a unit without a row is what its silence became."""
        value, heard = self.measure(index)
        for wave in self.closed_waves:
            if wave.closing and wave.closing.silence == "zero":
                value[wave.rows][~heard[wave.rows]] = 0
            heard[wave.rows] = True
        return Measure(value, heard)

    @cached_property
    def outcomes(self) -> Outcomes:
        value = np.zeros(self.assignment_count)
        settled = np.ones(self.assignment_count, bool)
        for index, weight in enumerate(self.design.outcome.parts.values()):
            part, heard = self.part(index)
            value += weight * part
            settled &= heard
        return Outcomes(value, ~settled)
