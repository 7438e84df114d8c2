"""The gains of a study under the rule `targeted`, as tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fieldwave.analysis.request import Request
from fieldwave.methods.arrays import Floats
from fieldwave.methods.draw.capacity import UNLIMITED, Capacity
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.inference.adjust import predictions
from fieldwave.methods.inference.usable import with_recent_waves_held_back
from fieldwave.methods.policies.evidence import COLUMNS
from fieldwave.methods.policies.gains import Calls, Compared, Rival, compare, gain
from fieldwave.methods.policies.predictions import informative_columns
from fieldwave.study.draws import Draws
from fieldwave.study.log import study_log
from fieldwave.study.state import Study, Wave

ALL_WAVES = "all"


class SlotGains:
    """The deployed policy against each rival, in the closed waves.

    Attributes:
        overall: The gain of all waves together, over each rival with which some wave can be compared.
        table: A row for each rival and targeted wave, and one for each gain of `overall`.
    """

    def __init__(self, study: Study, request: Request) -> None:
        design = study.design
        self.waves = study.closed_waves
        self.about = request.about
        self.control = design.control
        self.control_slot = None if design.control is None else design.arms.index(design.control)
        self.calls = _calls(study, all_waves=request.all_waves)
        self.limited = any(min(each.capacity.own.min(), each.capacity.shared.min()) < UNLIMITED for each in self.calls)
        self.compared = compare(self.calls, self.control_slot, self.about.sign, study.engine.parameters.half_life)
        pooled = {rival: gain(list(self._against(rival).values()), binary=self.about.binary) for rival in Rival}
        self.overall = {rival: found for rival, found in pooled.items() if found.n}
        self.table = self._table(request)

    def _against(self, rival: Rival) -> dict[int, Compared]:
        return {place: rivals[rival] for place, rivals in self.compared.items() if rival in rivals}

    def _measured_calls(self, rival: Rival) -> list[Calls]:
        return [self.calls[place] for place, part in self._against(rival).items() if part.evidence]

    def _table(self, request: Request) -> pd.DataFrame:
        one_look = replace(request.overall, anytime=False)
        rows = []
        for rival in Rival:
            for place, part in self._against(rival).items():
                found = gain([part], binary=self.about.binary)
                rows.append({"against": rival.value, "wave": str(self.waves[place].number)} | found.row(one_look))
            if rival in self.overall:
                rows.append({"against": rival.value, "wave": ALL_WAVES} | self.overall[rival].row(request.overall))
        return pd.DataFrame(rows, columns=["against", "wave", *COLUMNS])

    def beside_predictions(self) -> pd.DataFrame:
        """The gains over random slots, with what the rule predicted before each wave."""
        rows = self.table[self.table["against"] == Rival.RANDOM.value].drop(columns=["against", "p"])
        noted = np.array([self.waves[place].drawn.notes.predicted_gain for place in self.compared], float)
        if Rival.RANDOM in self.overall:
            noted = np.append(noted, np.average(noted, weights=rows["n"].iloc[:-1]))
        rows.insert(2, "predicted", self.about.sign * noted)
        return rows.reset_index(drop=True)

    def latest_schedule(self) -> Floats | float:
        """Each slot's share of the latest targeted wave, under the best untargeted schedule."""
        if not self.compared:
            return np.nan
        place = max(self.compared)
        shares = self.compared[place][Rival.SCHEDULE].shares
        units = np.bincount(self.calls[place].profile, minlength=len(shares))
        return np.asarray(units @ shares / units.sum())

    def departs_from(self, rival: Rival) -> bool:
        """Whether the policy and the rival differ for any unit with an outcome."""
        return any(part.evidence.stake.any() for part in self._against(rival).values() if part.evidence)

    def control_is_barred(self) -> bool:
        """Whether some units cannot be given the control."""
        return not all(calls.available[:, self.control_slot].all() for calls in self._measured_calls(Rival.CONTROL))

    def control_exceeds_capacity(self) -> bool:
        """Whether some wave has more units that could be given the control than it has places for."""
        for calls in self._measured_calls(Rival.CONTROL):
            load = np.zeros(calls.vectors.shape[1])
            load[self.control_slot] = calls.available[calls.profile, self.control_slot].sum()
            if calls.capacity.excess(load).max() > 0:
                return True
        return False


def _calls(study: Study, *, all_waves: bool) -> list[Calls]:
    """The closed waves, with outcomes net of what earlier waves say the covariates explain."""
    log = study_log(study, study.closed_waves)
    if not all_waves:
        log = with_recent_waves_held_back(log)
    observed = log.outcome.n > 0
    outcome = np.full(len(observed), np.nan)
    heard = log.subset(observed)
    outcome[observed] = heard.outcome.mean
    if heard.covariates is not None and observed.any():
        outcome[observed] -= predictions(replace(heard, covariates=informative_columns(heard.covariates)))
    return [
        Calls(
            vectors=study.weights(wave) / TOTAL,
            profile=Draws(study, [wave]).column("profile"),
            slot=log.arm[log.wave == place],
            outcome=outcome[log.wave == place],
            floor=study.floor(wave),
            capacity=_capacity(study, wave),
            targeted=wave.drawn.notes.predicted_gain is not None,
        )
        for place, wave in enumerate(study.closed_waves)
    ]


def _capacity(study: Study, wave: Wave) -> Capacity:
    """The limits that were in force for the wave, over today's slots."""
    then = study.before(wave.entry.seq).design
    return Capacity.of(then.model_copy(update={"arms": study.design.arms}))
