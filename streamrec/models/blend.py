"""Blend: a learned mix of the other models' signals.

    score(i) = boost(i) · Σ weight(s) · signal(s, i) / total(s)

Each signal is scaled to sum to 1 over all items. The boost is a product of powers of the item's
popularity and trends. Weights and powers depend on the length of the history and on how lately
the visitor acted. Only her newest 30 items are used, so the cost does not grow with the history.
"""

from functools import lru_cache
from operator import is_
from typing import NamedTuple

import numpy as np

from streamrec.models.parts import Part, row_parts, weight_in
from streamrec.models.signals import BOOSTS, CHART_SIGNALS, CHARTS, ROW_SIGNALS
from streamrec.models.state import (
    POPULAR_KEPT,
    Array,
    Kind,
    Row,
    Scores,
    Stack,
    State,
    Visitor,
    is_dense,
    sum_rows,
)
from streamrec.models.weights import Weights, situation

# Looking further back than this, for neighbours and for transitions, only costs time.
NEWEST, NEWEST_FOR_TRANSITIONS = 30, 12
NEIGHBOUR_SIGNALS = 3  # the first of ROW_SIGNALS
_ALL_CHARTS = np.arange(len(CHARTS))
_ROWS = len(ROW_SIGNALS)
_TINY = 1e-200


class Trends(NamedTuple):
    """The items that are on any chart: by chart their share, and by boost its logarithm."""

    items: Array
    shares: Array
    boosts: Array


class _Plan(NamedTuple):
    """What all visitors in one situation share. `prior` and `boost` are by item of the trends."""

    weights: Array
    prior: Row
    boost: Array


class _Steps(NamedTuple):
    """How many rows of each kind are read, and by signal the step weight of each of those."""

    depths: dict[Kind, int]
    profiles: Array


class Mixer:
    """Holds what does not depend on the visitor, for as long as weights and charts stay."""

    def __init__(self, state: State, weights: Weights, charts: list[Row]) -> None:
        self.weights, self.charts = weights, charts
        self.trends = _trends(charts, state.settings.trending.keep)
        recent, steps = state.settings.recent.decay, state.settings.next
        # For each of ROW_SIGNALS, its rows and the weight that is kept with each step back.
        self.signals = (
            *((Kind.NEIGHBOURS, decay) for decay in (1.0, recent, 0.4)),
            *((Kind.FORWARD, decay) for decay in (steps.decay, 0.3)),
            *((Kind.BACKWARD, decay) for decay in (steps.decay, 0.3)),
            *((Kind.TOGETHER, decay) for decay in (0.9, 0.4)),
        )
        self._depth = min(steps.steps, NEWEST_FOR_TRANSITIONS)
        self._plans: dict[int, _Plan] = {}
        self._dense: dict[int, tuple[Array, Array]] = {}

    @staticmethod
    def of(state: State) -> "Mixer":
        weights, charts = state.weights(), state.rows(Kind.CHART, _ALL_CHARTS)
        held = state.mixer
        if held is None or held.weights is not weights or not all(map(is_, held.charts, charts)):
            held = state.mixer = Mixer(state, weights, charts)
        return held

    def plan(self, situation: int) -> _Plan:
        if situation not in self._plans:
            weights, powers = self.weights.at(situation)
            items, shares, boosts = self.trends
            prior = Row(items, weights[_ROWS + 1 :] @ shares, 0.0)
            self._plans[situation] = _Plan(weights, prior, np.exp(powers @ boosts))
        return self._plans[situation]

    def dense(self, situation: int, size: int) -> tuple[Array, Array]:
        """The plan's prior and boost, for every item number."""
        if situation not in self._dense or len(self._dense[situation][0]) != size:
            plan, prior, boost = self.plan(situation), np.zeros(size), np.ones(size)
            prior[plan.prior.items], boost[plan.prior.items] = plan.prior.weights, plan.boost
            self._dense[situation] = prior, boost
        return self._dense[situation]

    def rows(self, state: State, newest: Array) -> tuple[Stack, Array]:
        """The rows of her newest items, and by signal the factors that make them sum to 1."""
        depths, profiles = self.steps(len(newest))
        stack = state.stack([(kind, newest[:depth]) for kind, depth in depths.items()])
        return stack, profiles / (profiles @ stack.totals + _TINY)[:, None]

    def steps(self, length: int) -> _Steps:
        return _steps(self.signals, length, min(length, self._depth))


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    mixer, now = Mixer.of(state), situation(len(visitor.history), visitor.idle)
    plan, decay = mixer.plan(now), visitor.decay
    stack, factors = mixer.rows(state, visitor.newest(NEWEST))
    weights = (plan.weights[:_ROWS] @ factors).repeat(stack.sizes)
    weights *= stack.weights
    decayed = decay.weights * (plan.weights[_ROWS] / (decay.total + _TINY))
    if is_dense(state.size, len(weights) + len(decayed) + len(plan.boost)):
        prior, boost = mixer.dense(now, state.size)
        sums = prior.copy()
        np.add.at(sums, stack.items, weights)
        sums[decay.items] += decayed
        sums *= boost
        return Scores(np.arange(state.size), sums)
    rows = [Row(stack.items, weights, 0.0), Row(decay.items, decayed, 0.0), plan.prior]
    # This sum is not dense either, so the prior's items come last in it.
    items, sums = sum_rows(rows, state.size)
    sums[len(sums) - len(plan.boost) :] *= plan.boost
    return Scores(items, sums)


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    mixer, newest = Mixer.of(state), visitor.newest(NEWEST)
    plan = mixer.plan(situation(len(visitor.history), visitor.idle))
    (places,) = (mixer.trends.items == item).nonzero()
    weights = plan.weights * plan.boost[places].prod()
    factors = mixer.rows(state, newest)[1] * weights[:_ROWS, None]
    depths = mixer.steps(len(newest)).depths
    starts = dict(zip(depths, np.cumsum([0, *depths.values()]), strict=False))
    found = []
    for name, (kind, _), by_row in zip(ROW_SIGNALS, mixer.signals, factors, strict=True):
        own = by_row[starts[kind] :][: depths[kind]]
        found += row_parts(state, name, kind, newest[: depths[kind]], own, item)
    share = weight_in(visitor.decay, item) / (visitor.decay.total + _TINY)
    amounts = weights[_ROWS:] * [share, *mixer.trends.shares[:, places].sum(axis=1)]
    return found + list(map(Part, ("timepop", *CHART_SIGNALS), amounts.tolist()))


@lru_cache(1024)
def _steps(signals: tuple[tuple[Kind, float], ...], length: int, depth: int) -> _Steps:
    depths = {kind: length if kind == Kind.NEIGHBOURS else depth for kind, _ in signals}
    kinds = np.repeat(list(depths), list(depths.values()))
    back = np.concatenate([np.arange(depth) for depth in depths.values()])
    return _Steps(depths, np.array([(kinds == kind) * decay**back for kind, decay in signals]))


def _trends(charts: list[Row], keep: int) -> Trends:
    items, places = np.unique(
        np.concatenate([chart.items for chart in charts]), return_inverse=True
    )
    values = np.zeros((len(charts), len(items)))
    owners = _ALL_CHARTS.repeat([len(chart.items) for chart in charts])
    values[owners, places] = np.concatenate([chart.weights for chart in charts])
    boosts = []
    for name, offset in BOOSTS.items():
        number = CHARTS.index(name)
        listed = charts[number].weights
        # An item that has just missed a full chart is treated like the last one on it.
        floor = listed.min() if len(listed) == (keep if number else POPULAR_KEPT) else 0.0
        boosts.append(np.log((values[number].clip(floor) + offset) / (floor + offset)))
    totals = np.array([chart.total for chart in charts])
    return Trends(items, values / (totals[:, None] + _TINY), np.array(boosts))
