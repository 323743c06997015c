"""Derived state: keeps track of what is stale, and computes it again within a budget of time."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from streamrec.engine.charts import Charts
from streamrec.engine.decay import LANES, Decay
from streamrec.engine.drift import Drift
from streamrec.engine.facts import FactChanges, Facts
from streamrec.engine.jit import Array, grown
from streamrec.engine.neighbours import Neighbours
from streamrec.engine.ragged import Ragged, batches
from streamrec.engine.transitions import transition_rows
from streamrec.models.settings import ModelSettings
from streamrec.models.state import Kind

T = TypeVar("T")
_THREADS = min(os.cpu_count() or 1, 8)
# While both have work, this share of the time goes to users' decay scores, the rest to items' rows.
_DECAY_SHARE = 0.2
_CHARTS_SHARE = 0.05
_ROW_COST_AT_ONCE = 3_000_000


@dataclass
class Refreshed:
    """New rows, and the items whose popularity readers should be told again."""

    rows: list[tuple[Kind, Ragged]] = field(default_factory=list)
    recounted: Array = field(default_factory=lambda: np.zeros(0, np.int64))


@dataclass
class _Pace:
    """How much work of one kind fits in a second, as last measured."""

    per_second: float

    def record(self, work: float, seconds: float) -> None:
        self.per_second = 0.7 * self.per_second + 0.3 * work / max(seconds, 1e-6)


class Derived:
    def __init__(self, facts: Facts, settings: ModelSettings) -> None:
        self._facts, self._settings = facts, settings
        self.neighbours = Neighbours(facts, settings.pknn)
        self.decay = Decay(facts, settings)
        self.charts = Charts(facts, settings.trending.keep)
        self.item_drift = Drift()
        self.user_drift = Drift(lambda users: ~facts.last_times[users])
        self._stale_thresholds = np.zeros(0, np.bool_)
        self._stale_transitions = np.zeros(0, np.bool_)
        self._recounted = np.zeros(0, np.bool_)
        self._charts_version = facts.version
        self._charts_due = 0.0
        self._item_pace, self._user_pace = _Pace(3e7), _Pace(1e3)
        self._owed_to_users = 0.0

    @property
    def stale_count(self) -> int:
        return self.item_drift.stale_count + self.user_drift.stale_count

    @property
    def settled(self) -> bool:
        return not self.stale_count and self._charts_version == self._facts.version

    def notice(self, changes: FactChanges) -> None:
        """Takes note of what an update of the facts has made stale."""
        facts, items = self._facts, self._facts.item_numbers
        self._stale_thresholds = grown(self._stale_thresholds, items)
        self._stale_transitions = grown(self._stale_transitions, items)
        self._recounted = grown(self._recounted, items)
        self.neighbours.notice(changes.joined.rows)
        self.charts.notice(changes)
        if len(users := changes.histories.rows):
            self.user_drift.outdate(facts.user_numbers)
            self.user_drift.move(users, np.ones(len(users)))
        if len(changes.joined.rows) or len(changes.left.rows) or len(changes.dropped.rows):
            self.item_drift.outdate(items)
            self._stale_thresholds[:items] = True
            self._recounted[changes.joined.rows] = self._recounted[changes.left.rows] = True
            # One user moves each cell of a row by one, which is much only if the item has few.
            touched = np.concatenate([part.keys for part in changes.windows])
            self.item_drift.move(touched, 1 / (facts.timelines.size[touched] + 10))
            self._stale_transitions[touched] = facts.owned_items[touched]

    def retune(self, settings: ModelSettings) -> None:
        """Other settings for views of the same facts. The charts stay as they are."""
        self._settings = settings
        self.neighbours = Neighbours(self._facts, settings.pknn)
        self.neighbours.notice(np.arange(self._facts.item_numbers))
        self.decay = Decay(self._facts, settings)
        self._stale_thresholds[: self._facts.item_numbers] = True

    def refresh(self, seconds: float) -> Refreshed:
        """The most pressing rows that can be computed in about that time."""
        started = time.perf_counter()
        items, users = self.item_drift.stale_count, self.user_drift.stale_count
        refreshed = Refreshed()
        if self._charts_version != self._facts.version and (
            started >= self._charts_due or not (items or users)
        ):
            refreshed = self._refresh_charts()
            self._charts_due = started + (time.perf_counter() - started) / _CHARTS_SHARE
        started = time.perf_counter()
        if users and (self._owed_to_users > 0 or not items):
            refreshed.rows += self._paced_users(seconds)
            self._owed_to_users -= (
                (time.perf_counter() - started) * (1 - _DECAY_SHARE) * bool(items)
            )
        elif items:
            refreshed.rows += self._paced_items(seconds)
            self._owed_to_users += (time.perf_counter() - started) * _DECAY_SHARE * bool(users)
        return refreshed

    def first_rows(self, items: Array) -> Refreshed:
        """Rows for new items, which must be there as soon as a history mentions them."""
        return Refreshed(self._item_rows(items) if len(items) else [], items)

    def settle(self) -> Iterator[Refreshed]:
        """Everything that is stale, in parts, computed on all cores."""
        self.settle_thresholds()
        items = self.item_drift.stale_rows()
        parts = batches(items, self._row_costs(items), _ROW_COST_AT_ONCE)
        for part, rows in zip(parts, _in_parallel(self._item_rows, parts), strict=True):
            self.item_drift.refreshed(part)
            yield Refreshed(rows)
        if self._charts_version != self._facts.version:
            yield self._refresh_charts()
        self.decay.weigh_all()
        users = self.user_drift.stale_rows()
        # Users who were active at the same time share the most precursors.
        users = users[self._facts.last_times[users].argsort()[::-1]]
        parts = batches(users, np.ones(len(users)), LANES * min(64, 4 + len(users) // 1024))
        for part, rows in zip(parts, _in_parallel(self._user_rows, parts), strict=True):
            self.user_drift.refreshed(part)
            yield Refreshed(rows)

    def settle_thresholds(self) -> None:
        """After this, and until the facts change, any neighbour row comes out exact."""
        targets = self._stale_thresholds.nonzero()[0]
        parts = batches(targets, self._facts.counts.size[targets], _ROW_COST_AT_ONCE // 2)
        deque(_in_parallel(self.neighbours.find_thresholds, parts), maxlen=0)
        self._note_thresholds(targets)

    def assume_settled(self) -> None:
        """For facts that were loaded from a store whose derived state already reflects them."""
        for drift in (self.item_drift, self.user_drift):
            drift.refreshed(drift.stale_rows())
        self._stale_transitions[:] = self._recounted[:] = False
        self._charts_version = self._facts.version

    def _note_thresholds(self, found: Array) -> None:
        self._stale_thresholds[found] = False
        if len(found) and not self._stale_thresholds.any():
            # Rows made before the last threshold was known may be off near the cut.
            self.item_drift.outdate(self._facts.item_numbers)

    def _refresh_charts(self) -> Refreshed:
        self._charts_version = self._facts.version
        recounted = self._recounted.nonzero()[0]
        self._recounted[recounted] = False
        return Refreshed([(Kind.CHART, self.charts.rows())], recounted)

    def _paced_items(self, seconds: float) -> list[tuple[Kind, Ragged]]:
        started = time.perf_counter()
        items = self.item_drift.take(seconds * self._item_pace.per_second, self._row_costs)
        work = float(self._row_costs(items).sum())
        targets = items[self._stale_thresholds[items]]
        self.neighbours.find_thresholds(targets)
        self._note_thresholds(targets)
        rows = self._item_rows(items)
        self.item_drift.refreshed(items)
        self._item_pace.record(work, time.perf_counter() - started)
        return rows

    def _paced_users(self, seconds: float) -> list[tuple[Kind, Ragged]]:
        started = time.perf_counter()
        budget = max(seconds * self._user_pace.per_second // LANES, 1) * LANES - 1
        users = self.user_drift.take(budget, lambda users: np.ones(len(users)))
        rows = self._user_rows(users)
        self.user_drift.refreshed(users)
        self._user_pace.record(len(users), time.perf_counter() - started)
        return rows

    def _row_costs(self, items: Array) -> Array:
        """In cells of a count row, each of which takes a few nanoseconds."""
        sequences = self._facts.timelines.size[items] * self._stale_transitions[items]
        return self._facts.counts.size[items] + 20 * sequences + 300

    def _item_rows(self, items: Array) -> list[tuple[Kind, Ragged]]:
        moved = items[self._stale_transitions[items]]
        self._stale_transitions[moved] = False
        forward, backward = transition_rows(self._facts, self._settings.next, moved)
        neighbours = self.neighbours.rows(items)
        return [(Kind.NEIGHBOURS, neighbours), (Kind.FORWARD, forward), (Kind.BACKWARD, backward)]

    def _user_rows(self, users: Array) -> list[tuple[Kind, Ragged]]:
        facts = self._facts
        present = users[facts.history_sizes[users] > 0]
        return [
            (Kind.DECAY, self.decay.rows(present[facts.shard.owns(facts.users.hashes[present])]))
        ]


def _in_parallel(work: Callable[[Array], T], parts: list[Array]) -> Iterator[T]:
    """Results in order. Only a few run ahead, so that memory stays bounded."""
    if len(parts) < 2:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[T]] = deque()
        for part in parts:
            running.append(pool.submit(work, part))
            if len(running) > 2 * _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
