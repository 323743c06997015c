"""Blend: a learned mix of the other models' signals.

    score(i) = boost(i) · Σ weight(s) · signal(s, i) / total(s)

Each signal is scaled to sum to 1 over all items. The boost is a product of powers of the item's
popularity, its trends, and the nearness of its id to hers. Weights and powers depend on the
visitor's situation. Only her newest 12 items are used, so the cost does not grow with the history.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamrec.events.batch import SECOND
from streamrec.models.parts import Part, weight_in
from streamrec.models.rows import (
    ENTRY,
    Array,
    Row,
    Scores,
    all_items,
    distinct,
    is_dense,
    sizes_of,
    unpacked,
)
from streamrec.models.signals import BOOSTS, CHART_SIGNALS, CHARTS, ROW_SIGNALS, USER_SIGNALS
from streamrec.models.state import ITEM_KINDS, POPULAR_KEPT, USER_KINDS, Kind, State, Visitor
from streamrec.models.weights import Weights, situation

# Looking further back than this only costs time.
NEWEST = 12
NEIGHBOUR_SIGNALS = 3  # the first of ROW_SIGNALS
PERSONAL = len(ROW_SIGNALS) + len(USER_SIGNALS)
SIBLINGS = ROW_SIGNALS.index("siblings")
_COMMON = ROW_SIGNALS.index("next_common")
_BURSTS = slice(ROW_SIGNALS.index("next_burst"), SIBLINGS)
# In a burst, an item weighs half if it is this much older than her newest.
_BURST = 30.0 * SECOND
_ALL_CHARTS = list(range(len(CHARTS)))
_TINY = 1e-200
_NO_ENTRY = bytes(ENTRY.itemsize)


class Trends(NamedTuple):
    """The items that are on any chart: by chart their share, and by boost its logarithm."""

    items: Array
    shares: Array
    boosts: Array


class Stack(NamedTuple):
    """A visitor's rows back to back. By signal, `profiles` weigh them, and `totals` sum that."""

    entries: Scores
    sizes: Array
    profiles: Array
    totals: Array
    situation: int


class _Plan(NamedTuple):
    """What all visitors in one situation share. `prior` and `boost` are by item of the trends."""

    weights: Array
    prior: Array
    boost: Array
    sibling_power: float


class Mixer:
    """Holds what does not depend on the visitor, for as long as weights and charts stay."""

    def __init__(self, state: State, weights: Weights, charts: list[Row]) -> None:
        self.weights, self.charts = weights, charts
        self.trends = _trends(tuple(charts), state.settings.trending.keep)
        settings = state.settings
        self._profiles = _profiles(settings.recent.decay, settings.next.decay, settings.next.steps)
        self._plans: dict[int, _Plan] = {}
        self._dense: dict[int, tuple[Array, Array]] = {}

    @staticmethod
    def of(state: State) -> "Mixer":
        weights, charts = state.weights(), state.rows(Kind.CHART, _ALL_CHARTS)
        held = state.mixer
        if held is None or held.weights is not weights or held.charts != charts:
            held = state.mixer = Mixer(state, weights, charts)
        return held

    def plan(self, situation: int) -> _Plan:
        if situation not in self._plans:
            weights, powers = self.weights.at(situation)
            prior = weights[PERSONAL:] @ self.trends.shares
            boost = np.exp(powers[:-1] @ self.trends.boosts)
            self._plans[situation] = _Plan(weights[:PERSONAL], prior, boost, powers[-1])
        return self._plans[situation]

    def dense(self, situation: int, size: int) -> tuple[Array, Array]:
        """The plan's prior and boost, for every item number."""
        if situation not in self._dense or len(self._dense[situation][0]) != size:
            plan, prior, boost = self.plan(situation), np.zeros(size), np.ones(size)
            prior[self.trends.items], boost[self.trends.items] = plan.prior, plan.boost
            self._dense[situation] = prior, boost
        return self._dense[situation]

    def stack(self, state: State, visitor: Visitor) -> Stack:
        newest = visitor.newest(NEWEST)
        rows = _rows_of(state, visitor, newest.tolist())
        sizes, profiles = sizes_of(rows), self._profiles[len(newest)].copy()
        users = state.popularity(newest)
        if len(newest):
            by_kind = profiles[:, : -len(USER_KINDS)].reshape(PERSONAL, -1, len(newest))
            by_kind[_COMMON] *= (users + 2) ** 0.7
            times = visitor.times[: -NEWEST - 1 : -1]
            by_kind[_BURSTS] /= abs(times - times[0]) + _BURST
        # The padding gives empty rows at the end a place to start.
        items, weights = unpacked(b"".join([*rows, _NO_ENTRY]))
        totals = np.add.reduceat(weights, np.add.accumulate(sizes) - sizes) * np.sign(sizes)
        return Stack(
            Scores(items[:-1], weights[:-1]),
            sizes,
            profiles,
            profiles.dot(totals) + _TINY,
            situation(visitor, int(users[0]) if len(users) else 0),
        )


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    mixer = Mixer.of(state)
    (items, weights), sizes, profiles, totals, now = mixer.stack(state, visitor)
    plan = mixer.plan(now)
    # Sibling rows are the last but for her own.
    own = len(sizes) - len(USER_KINDS)
    rows = slice(own - own // len(ITEM_KINDS), own)
    lifts = (profiles[SIBLINGS, rows] * plan.sibling_power).repeat(sizes[rows])
    end = len(items) - sum(sizes[own:].tolist())
    siblings = slice(end - len(lifts), end)
    lifts *= weights[siblings]
    weights *= (plan.weights / totals).dot(profiles).repeat(sizes)
    if is_dense(state.size, len(weights) + len(plan.boost)):
        prior, boost = mixer.dense(now, state.size)
        listed, places, sums = all_items(state.size), items, prior.copy()
        np.add.at(sums, places, weights)
        sums *= boost
    else:
        listed, places = distinct(np.concatenate([items, mixer.trends.items]), state.size)
        sums = np.bincount(places, np.concatenate([weights, plan.prior])).astype(float, copy=False)
        sums[len(sums) - len(plan.boost) :] *= plan.boost
    np.multiply.at(sums, places[siblings], np.exp(lifts))
    return Scores(listed, sums)


def prepare(state: State, visitors: list[Visitor]) -> None:
    newest = np.concatenate([visitor.newest(NEWEST) for visitor in visitors])
    state.item_rows(distinct(newest, state.size)[0].tolist())


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    mixer, newest = Mixer.of(state), visitor.newest(NEWEST).tolist()
    (places,) = (mixer.trends.items == item).nonzero()
    stack, in_rows = mixer.stack(state, visitor), _rows_of(state, visitor, newest)
    amounts = stack.profiles * [weight_in(row, item) for row in in_rows]
    plan = mixer.plan(stack.situation)
    boost = plan.boost[places].prod() * np.exp(plan.sibling_power * amounts[SIBLINGS].sum())
    weights = mixer.weights.at(stack.situation)[0] * boost
    amounts *= (weights[:PERSONAL] / stack.totals)[:, None]
    sources = newest * len(ITEM_KINDS) + [None] * len(USER_KINDS)
    found = [
        Part(name, amount, source)
        for name, by_row in zip((*ROW_SIGNALS, *USER_SIGNALS), amounts.tolist(), strict=True)
        for amount, source in zip(by_row, sources, strict=True)
    ]
    shared = weights[PERSONAL:] * mixer.trends.shares[:, places].sum(axis=1)
    return found + list(map(Part, CHART_SIGNALS, shared.tolist()))


def _rows_of(state: State, visitor: Visitor, newest: list[int]) -> list[Row]:
    return [*state.item_rows(newest), *visitor.own_rows]


@lru_cache(16)
def _profiles(recent: float, onward: float, steps: int) -> list[Array]:
    """By the number of her newest items: what each of her rows weighs in each personal signal."""
    signals = (
        *((Kind.NEIGHBOURS, decay, NEWEST) for decay in (1.0, recent, 0.4)),
        *((Kind.FORWARD, decay, steps) for decay in (onward, 0.3)),
        *((Kind.BACKWARD, decay, steps) for decay in (onward, 0.3)),
        *((Kind.TOGETHER, decay, steps) for decay in (0.9, 0.4)),
        (Kind.FORWARD, 0.9, steps),
        *((kind, 1.0, steps) for kind in (Kind.FORWARD, Kind.TOGETHER)),
        (Kind.SIBLINGS, 0.85, NEWEST),
        *((kind, 1.0, 1) for kind in USER_KINDS),
    )
    profiles = []
    for length in range(NEWEST + 1):
        kinds = np.append(np.repeat(ITEM_KINDS, length), USER_KINDS)
        back = np.append(np.tile(np.arange(length), len(ITEM_KINDS)), [0] * len(USER_KINDS))
        by_signal = [(kinds == k) * (back < depth) * decay**back for k, decay, depth in signals]
        profiles.append(np.array(by_signal))
        profiles[-1][_BURSTS] *= _BURST
    return profiles


@lru_cache(2)
def _trends(charts: tuple[Row, ...], keep: int) -> Trends:
    sizes, (listed, weights) = sizes_of(charts), unpacked(b"".join(charts))
    items, places = distinct(listed, int(listed.max(initial=0)) + 1)
    values = np.zeros((len(charts), len(items)))
    values[np.repeat(_ALL_CHARTS, sizes), places] = weights
    boosts, ends = [], sizes.cumsum()
    for name, offset in BOOSTS.items():
        number = CHARTS.index(name)
        # An item that has just missed a full chart is treated like the last one on it.
        full = sizes[number] == (keep if number else POPULAR_KEPT)
        floor = weights[ends[number] - 1] if full else 0.0
        boosts.append(np.log((np.maximum(values[number], floor) + offset) / (floor + offset)))
    return Trends(items, values / (values.sum(axis=1, keepdims=True) + _TINY), np.array(boosts))
