"""One kind of derived row as a job: what is stale, what it costs, and its share of the time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from streamrec.engine.drift import Drift
from streamrec.engine.jit import Array
from streamrec.engine.parallel import in_parallel
from streamrec.engine.ragged import Ragged, batches
from streamrec.models.state import Kind

Computed = list[tuple[Kind, Ragged]]


@dataclass
class Job:
    compute: Callable[[Array], Computed]
    cost: Callable[[Array], Array]
    # Of the time, while other jobs have work too.
    share: float
    # How much cost fits in a second, as last measured.
    pace: float
    # The least cost that is worth a start, and the most that one part of a settling may have.
    least: float
    most: float
    drift: Drift = field(default_factory=Drift)
    # Called with the rows of each timed run, and counted in its time.
    prepare: Callable[[Array], None] = lambda _: None
    # Seconds used, over the share. The job that is furthest behind goes next.
    served: float = 0.0

    def run_for(self, seconds: float) -> Computed:
        """Computes the most pressing rows that fit in that time."""
        started = time.perf_counter()
        rows = self.drift.take(max(seconds * self.pace, self.least), self.cost)
        cost = float(self.cost(rows).sum())
        self.prepare(rows)
        computed = self.run(rows)
        took = time.perf_counter() - started
        self.pace += 0.3 * (cost / took - self.pace)
        self.served += took / self.share
        return computed

    def run(self, rows: Array) -> Computed:
        computed = self.compute(rows)
        self.drift.refreshed(rows)
        return computed

    def settle(self) -> Iterator[Computed]:
        """Computes all stale rows, in parts, on all cores."""
        rows = self.drift.in_sweep_order()
        parts = batches(rows, self.cost(rows), self.most)
        for part, computed in zip(parts, in_parallel(self.compute, parts), strict=True):
            self.drift.refreshed(part)
            yield computed
