"""From past outcomes to a wave's weights. The live wave, the audit and the simulator all call this."""

from itertools import accumulate
from typing import Any

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import first_that_applies, those_that_apply
from fieldwave.design.model import Design
from fieldwave.methods import rules
from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.beliefs import Beliefs, Past
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.weights import TOTAL, to_weights
from fieldwave.methods.policies.cohorts import Cohort, History, Notes, Occasion, Shares
from fieldwave.methods.posterior import FINE, Grid, Posterior
from fieldwave.methods.resolution import rule_kind, rule_parameters


def with_floor(shares: Floats, floors: Floats) -> Floats:
    """Raise arms to their floors and shrink the others' excess in proportion (Hadad et al. 2021). Order is kept."""
    excess = np.maximum(shares - floors, 0)
    free = 1 - np.broadcast_to(floors, excess.shape).sum(-1, keepdims=True)
    return np.asarray(floors + free * ratio(excess, excess.sum(-1, keepdims=True), shares))


class Engine:
    """A design's rule with its burn-in, priors, floor and control share. Creating one checks that they can work."""

    def __init__(self, design: Design, grid: Grid = FINE) -> None:
        rule = design.rule
        self.design = design
        self.beliefs = Beliefs(design, grid)
        self.shown = design.steered
        self.control = design.control if design.control in self.shown else None
        self.kind = rule_kind(design)
        self.parameters: Any = rule_parameters(self.kind, rule.own_keys)
        self.rule = rules.load(self.kind)
        self.contextual = rules.is_contextual(self.kind)
        self.capacity = Capacity.of(design) if design.capacity else None
        self._open = np.array([arm in self.shown for arm in design.arms])
        self._before = [0, *accumulate(design.waves.sizes)]
        self._room = 1 - (rule.control_share or 0)
        self._check()

    def _check(self) -> None:
        rule = self.design.rule
        largest = min(self._room / len(self.shown), rule.control_share or 1)
        if rule.floor is not None and rule.floor > largest + 1e-12:
            raise InputError(
                f"rule.floor: {len(self.design.active)} arms cannot each get {rule.floor:g}.",
                f"The largest possible floor is {np.floor(largest * 1e6) / 1e6:g}.",
            )
        if rule.floor == 0 and self.kind != "uniform":
            raise InputError(
                "rule.floor: with no floor an arm drops out on its results, and its interval no longer holds.",
                "Give a floor above 0, or leave the key out.",
            )
        try:
            if not self.contextual:
                flat = np.ones(len(self.shown))
                trial = rules.Situation(Posterior(flat, flat), self.shown, self.control, 1, 0)
                self.rule.probabilities(trial, self.parameters)
        except ValueError as error:
            raise InputError(f"rule: {error}.") from None
        if conflict := first_that_applies(self._conflicts()):
            raise InputError(f"rule: {self.kind} {conflict}.")
        if self.capacity:
            size = max(self.design.waves.sizes)
            room = float(self.capacity.total(self._open * 1.0))
            if room < size:
                raise InputError(
                    f"capacity: the arms hold {room:,.0f} {self.design.roster.noun}s, {size - room:,.0f} too few "
                    f"for a wave of {size:,}."
                )
            for wave, size in enumerate(self.design.waves.sizes, 1):
                self.capacity.refuse(size * self.floor(wave, np.array([size])).item() * self._open, "the floor")

    def _conflicts(self) -> list[tuple[object, str]]:
        design, rule = self.design, self.design.rule
        own = self.rule.conflicts(design, self.parameters) if hasattr(self.rule, "conflicts") else []
        if not self.contextual:
            return own
        unused = [key for key in ("control_share", "prior", "costs", "by_stratum") if getattr(rule, key)]
        unused += those_that_apply([(rule.discount < 1, "discount")])
        return [*own, (unused or design.stop, f"cannot be combined with {', '.join(unused) or 'stop'}")]

    def prob_best(self, past: Past) -> Floats:
        """(..., active arm), for all strata together."""
        return self.beliefs.posterior(past).take(self.design.active_indices).prob_best()[..., 0, :]

    def floor(self, wave: int, sizes: Ints) -> Floats:
        """The floor in force, shape (..., stratum or 1, 1). The default leaves no arm empty in a fixed-count wave."""
        rule, arms = self.design.rule, len(self.design.active)
        floor = (rule.floor_total / arms if rule.floor is None else rule.floor) * wave**-rule.floor_decay
        if self.kind == "uniform":
            floor = rule.floor or 0
        elif rule.floor is None and hasattr(self.rule, "default_floor"):
            floor = self.rule.default_floor(arms, self._before[wave - 1], self.parameters)
        elif rule.by_stratum or rule.floor is None:
            size = sizes if rule.by_stratum else sizes.sum(-1, keepdims=True)
            floor = np.maximum(floor, 1 / np.maximum(size[..., None], 1))
        return np.asarray(np.minimum(np.ceil(floor * TOTAL - 1e-3) / TOTAL, self._room / len(self.shown)))

    def weights(self, past: Past, wave: int, sizes: Ints, available: Bools | bool = True) -> Ints:
        """Integer weights (..., stratum, arm) for the `wave`-th wave, whose strata hold `sizes` members."""
        design, rule = self.design, self.design.rule
        shares = np.broadcast_to(self._open / len(self.shown), past.pooled.n.shape).copy()
        if wave > rule.burn_in or self.kind == "uniform":
            belief = Posterior(shares, shares)  # a plain trial reads only its shape
            if self.kind != "uniform":
                belief = self.beliefs.posterior(past, by_stratum=rule.by_stratum)
            if rule.costs:
                belief = belief.net_of(np.array([rule.costs.get(arm, 0.0) for arm in design.arms]))
            shown = np.flatnonzero(self._open).tolist()
            progress = self._before[wave - 1] / self._before[-1]
            situation = rules.Situation(belief.take(shown), self.shown, self.control, wave, progress)
            shares[..., shown] = self.rule.probabilities(situation, self.parameters)
        probabilities = self._constrained(shares, self._open & available, self.floor(wave, sizes) / self._room, sizes)
        if rule.control_share:
            probabilities *= self._room
            probabilities[..., design.reference_index] = rule.control_share
        return to_weights(probabilities)

    def contextual_weights(self, history: History, cohort: Cohort, wave: int) -> tuple[Ints, Ints, Notes]:
        """Each member's profile, the profiles' integer weights, and the rule's notes."""
        floor = self.floor(wave, np.array([len(cohort.unit)])).item()
        cohort = cohort._replace(available=cohort.available & self._open)
        if floor and (wave <= self.design.rule.burn_in or np.isnan(history.outcome).all()):
            found = Shares(np.zeros(len(cohort.unit), np.int64), (self._open / len(self.shown))[None])
        else:
            occasion = Occasion(self.design, wave, floor, self.capacity)
            found = self.rule.contextual(history, cohort, occasion, self.parameters)
        strata = len(cohort.available)
        pairs, profile, sizes = np.unique(
            found.profile * strata + cohort.stratum, return_inverse=True, return_counts=True
        )
        floors = np.asarray(0.0 if found.notes.evaluation else floor)
        probabilities = self._constrained(
            found.shares[pairs // strata], cohort.available[pairs % strata], floors, sizes
        )
        return profile, to_weights(probabilities), found.notes

    def _constrained(self, shares: Floats, usable: Bools, floor: Floats, sizes: Ints) -> Floats:
        """Close the arms that cannot be given, raise the others to the floor, and fit the result into the capacity."""
        if not (usable == self._open).all() or self.contextual:
            shares = shares * usable
            shares = ratio(shares, shares.sum(-1, keepdims=True), usable / np.maximum(usable.sum(-1, keepdims=True), 1))
        floors = np.broadcast_to(floor * usable, shares.shape)
        probabilities = with_floor(shares, floors)
        return self.capacity.fit(probabilities, floors, sizes) if self.capacity else probabilities
