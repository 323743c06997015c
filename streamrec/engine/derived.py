"""Derived state: keeps track of what is stale, and computes it again within a budget of time."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from streamrec.engine.charts import Charts
from streamrec.engine.decay import LANES, Decay
from streamrec.engine.drift import Drift
from streamrec.engine.facts import FactChanges, Facts
from streamrec.engine.jit import Array, grown
from streamrec.engine.jobs import Computed, Job
from streamrec.engine.lookalikes import lookalike_costs
from streamrec.engine.neighbours import Neighbours
from streamrec.engine.parallel import in_parallel
from streamrec.engine.ragged import Ragged, batches
from streamrec.engine.siblings import Siblings
from streamrec.engine.transitions import transition_rows
from streamrec.engine.visitors import rows_from
from streamrec.models.settings import ModelSettings
from streamrec.models.state import Kind

# New charts cost every reader a fetch and some arithmetic, so they also keep this far apart.
_CHARTS_SHARE, _CHARTS_SECONDS = 0.03, 0.1
# For the users' rows of one commit: about 2 ms.
_CANDIDATES_AT_ONCE = 30_000
_CELLS_AT_ONCE, _STEPS_AT_ONCE = 1_500_000, 3_000_000


@dataclass
class Refreshed:
    """New rows, and the items whose popularity readers should be told again."""

    rows: Computed = field(default_factory=list)
    recounted: Array = field(default_factory=lambda: np.zeros(0, np.int64))


class Derived:
    def __init__(self, facts: Facts, settings: ModelSettings) -> None:
        self._facts = facts
        self.charts = Charts(facts, settings.trending.keep)
        self.siblings = Siblings(facts)
        self._stale_thresholds = self._recounted = np.zeros(0, np.bool_)
        self._charts_version = facts.version
        self._charts_due = 0.0
        self.retune(settings)
        # Costs are in cells of a count row, in steps along a window, in items, and in users.
        self._neighbours = Job(
            self._neighbour_rows,
            self._cells,
            0.6,
            5e7,
            0,
            _CELLS_AT_ONCE,
            prepare=self._find_thresholds,
        )
        self._transitions = Job(self._transition_rows, self._steps, 0.3, 5e7, 0, _STEPS_AT_ONCE)
        self._siblings = Job(
            self._sibling_rows,
            np.ones_like,
            0.03,
            1e5,
            256,
            8192,
            prepare=lambda _: self._disturb_siblings(),
        )
        by_activity = Drift(lambda users: ~facts.last_times[users])
        self._decay = Job(self._user_rows, np.ones_like, 0.1, 1e3, LANES - 1, 512, by_activity)
        self._jobs = {
            "neighbours": self._neighbours,
            "transitions": self._transitions,
            "siblings": self._siblings,
            "decay": self._decay,
        }

    @property
    def stale_count(self) -> int:
        return sum(job.drift.stale_count for job in self._jobs.values())

    @property
    def settled(self) -> bool:
        return not self.stale_count and self._charts_version == self._facts.version

    def stale_since(self) -> dict[str, float]:
        """For each job with stale rows, the moment up to which all of its rows were right."""
        stale = ((name, job.drift) for name, job in self._jobs.items() if job.drift.stale_count)
        return {name: drift.stale_since() for name, drift in stale}

    def retune(self, settings: ModelSettings) -> None:
        """Other settings for views of the same facts. The charts stay as they are."""
        self._settings = settings
        self.neighbours = Neighbours(self._facts, settings.pknn)
        self.neighbours.notice(np.arange(self._facts.item_numbers))
        self.decay = Decay(self._facts, settings)
        self._stale_thresholds[: self._facts.item_numbers] = True

    def notice(self, changes: FactChanges) -> None:
        """Takes note of what an update of the facts has made stale."""
        facts, items = self._facts, self._facts.item_numbers
        self._stale_thresholds = grown(self._stale_thresholds, items)
        self._recounted = grown(self._recounted, items)
        for job in (self._neighbours, self._transitions, self._siblings):
            job.drift.grow(items)
        self._decay.drift.grow(facts.user_numbers)
        self.neighbours.notice(changes.joined.rows)
        self.charts.notice(changes)
        if len(came_or_went := self.siblings.notice(changes)):
            self._siblings.drift.move(came_or_went, np.ones(len(came_or_went)))
        if len(users := changes.histories.rows):
            self._decay.drift.outdate_all()
            self._decay.drift.move(users, np.ones(len(users)))
        if len(changes.joined.rows) or len(changes.left.rows):
            self._neighbours.drift.outdate_all()
            self._stale_thresholds[:items] = True
            self._recounted[changes.joined.rows] = self._recounted[changes.left.rows] = True
            # One user moves each cell of a row by one, which is much only if the item has few.
            touched = np.concatenate([part.keys for part in changes.windows])
            shares = 1 / (facts.timelines.size[touched] + 10)
            self._neighbours.drift.move(touched, shares)
            owned = facts.owned_items[touched]
            self._transitions.drift.move(touched[owned], shares[owned])
        self._recounted[changes.dropped.keys] = True

    def refresh(self, seconds: float) -> Refreshed:
        """The most pressing rows that can be computed in about that time."""
        started = time.perf_counter()
        waiting = [job for job in self._jobs.values() if job.drift.stale_count]
        refreshed = Refreshed()
        if self._charts_version != self._facts.version and (
            started >= self._charts_due or not waiting
        ):
            refreshed = self._refresh_charts()
            pause = max((time.perf_counter() - started) / _CHARTS_SHARE, _CHARTS_SECONDS)
            self._charts_due = started + pause
        if waiting:
            job = min(waiting, key=lambda job: job.served)
            # A job saves up no time while it has nothing to do.
            for other in self._jobs.values():
                other.served = max(other.served, job.served)
            refreshed.rows += job.run_for(seconds)
        return refreshed

    def at_once(self, changes: FactChanges, new_items: Array, *, hurried: bool) -> Refreshed:
        """The rows that go with an update: those of new items, and its users' cheaper ones."""
        facts, histories = self._facts, changes.histories
        acting = histories.select(self._owns(histories.rows))
        # Rows of her former history would mislead, so they go if there is no time.
        in_time = lookalike_costs(facts, acting).cumsum() <= _CANDIDATES_AT_ONCE * (not hurried)
        rows: Computed = []
        for kind, own in rows_from(facts, acting.select(in_time)):
            offsets = np.append(own.offsets, np.full(np.count_nonzero(~in_time), len(own.keys)))
            rows.append((kind, Ragged(acting.rows, offsets, own.keys, own.values)))
        if len(new_items):
            # Without thresholds, new items would all be each other's neighbours.
            self.neighbours.find_thresholds(new_items)
            rows += self._neighbour_rows(new_items) + self._transitions.run(new_items)
        return Refreshed(rows, new_items)

    def settle(self, *, user_rows: bool = True) -> Iterator[Refreshed]:
        """Everything that is stale, in parts, computed on all cores."""
        self.settle_thresholds()
        yield from map(Refreshed, self._neighbours.settle())
        yield from map(Refreshed, self._transitions.settle())
        self._disturb_siblings()
        yield from map(Refreshed, self._siblings.settle())
        if self._charts_version != self._facts.version:
            yield self._refresh_charts()
        if user_rows:
            self.decay.weigh_all()
            yield from map(Refreshed, self._decay.settle())

    def settle_thresholds(self) -> None:
        """After this, and until the facts change, any neighbour row comes out exact."""
        targets = self._stale_thresholds.nonzero()[0]
        parts = batches(targets, self._facts.counts.size[targets], _CELLS_AT_ONCE)
        deque(in_parallel(self.neighbours.find_thresholds, parts), maxlen=0)
        self._note_thresholds(targets)

    def transitions_of(self, items: Array) -> Iterator[Computed]:
        """The transition rows of any items, owned or not, without marking them as refreshed."""
        compute = partial(transition_rows, self._facts, self._settings.next)
        return in_parallel(compute, batches(items, self._steps(items), _STEPS_AT_ONCE))

    def assume_settled(self) -> None:
        """For facts that were loaded from a store whose derived state already reflects them."""
        self._disturb_siblings()
        for job in self._jobs.values():
            job.drift.refreshed(job.drift.in_sweep_order())
        self._recounted[:] = False
        self._charts_version = self._facts.version

    def _find_thresholds(self, items: Array) -> None:
        targets = items[self._stale_thresholds[items]]
        self.neighbours.find_thresholds(targets)
        self._note_thresholds(targets)

    def _note_thresholds(self, found: Array) -> None:
        self._stale_thresholds[found] = False
        if len(found) and not self._stale_thresholds.any():
            # Rows made before the last threshold was known may be off near the cut.
            self._neighbours.drift.outdate_all()

    def _disturb_siblings(self) -> None:
        """This passes over the catalogue, so it waits for the job's share of the time."""
        items = self.siblings.disturbed()
        self._siblings.drift.move(items, np.ones(len(items)))

    def _refresh_charts(self) -> Refreshed:
        self._charts_version = self._facts.version
        recounted = self._recounted.nonzero()[0]
        self._recounted[recounted] = False
        return Refreshed([(Kind.CHART, self.charts.rows())], recounted)

    def _cells(self, items: Array) -> Array:
        return self._facts.counts.size[items] + 200

    def _steps(self, items: Array) -> Array:
        settings = self._settings.next
        users = np.minimum(self._facts.timelines.size[items], settings.max_users or 2**31)
        return users * 2 * settings.steps + 600

    def _neighbour_rows(self, items: Array) -> Computed:
        return [(Kind.NEIGHBOURS, self.neighbours.rows(items))]

    def _transition_rows(self, items: Array) -> Computed:
        return transition_rows(self._facts, self._settings.next, self._to_write(items))

    def _sibling_rows(self, items: Array) -> Computed:
        rows = self.siblings.rows(self._to_write(items))
        return [(Kind.SIBLINGS, rows.where(self._facts.item_events[rows.owners()] > 0))]

    def _to_write(self, items: Array) -> Array:
        """After a load, an item that is gone has no id by which to tell whose rows to delete."""
        return items[self._facts.owned_items[items] | (self._facts.item_events[items] == 0)]

    def _user_rows(self, users: Array) -> Computed:
        facts, users = self._facts, users[self._owns(users)]
        return [(Kind.DECAY, self.decay.rows(users)), *rows_from(facts, facts.histories(users))]

    def _owns(self, users: Array) -> Array:
        facts = self._facts
        return (facts.history_sizes[users] > 0) & facts.shard.owns(facts.users.hashes[users])
