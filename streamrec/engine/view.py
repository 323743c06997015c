"""The engine's state as the models read it, for scoring without a store."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from streamrec.engine.derived import Derived
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array
from streamrec.engine.ragged import Ragged
from streamrec.models.blend import NEWEST_FOR_TRANSITIONS
from streamrec.models.settings import ModelSettings
from streamrec.models.state import ITEM_KINDS, NO_ROW, Kind, Row, State, Visitor
from streamrec.models.ties import tie_rank
from streamrec.models.weights import Weights

if TYPE_CHECKING:
    from streamrec.engine.engine import Engine

# Rows of items with fewer users are cheap to compute, and change much with each user.
_WORTH_KEEPING = 40
_MOST_KEPT = 5000


def split_rows(rows: Ragged) -> list[Row]:
    items, weights = rows.keys.astype(np.intp), rows.values.astype(np.float64)
    bounds = pairwise(rows.offsets.tolist())
    return [Row.of(items[start:end], weights[start:end]) for start, end in bounds]


class _View(State):
    def __init__(
        self, facts: Facts, derived: Derived, settings: ModelSettings, weights: Weights
    ) -> None:
        self._facts, self._derived, self._weights = facts, derived, weights
        self.settings = settings
        self.size = facts.item_numbers
        self.user_count = facts.user_count
        self._rows: dict[Kind, dict[int, Row]] = {kind: {} for kind in Kind}

    def rows(self, kind: Kind, numbers: Array) -> list[Row]:
        """Asking for many rows at once is faster than one by one, most of all for decay scores."""
        known, wanted = self._rows[kind], numbers.tolist()
        try:
            return list(map(known.__getitem__, wanted))
        except KeyError:
            self._compute(kind, np.array(sorted(set(wanted).difference(known)), np.int64))
            return list(map(known.__getitem__, wanted))

    def popularity(self, items: Array) -> Array:
        return self._popularity[items]

    def ties(self, items: Array) -> Array:
        return tie_rank(self._facts.items.hashes[items])

    def weights(self) -> Weights:
        return self._weights

    @cached_property
    def _popularity(self) -> Array:
        return self._facts.popularity(slice(self.size))

    def _compute(self, kind: Kind, numbers: Array) -> None:
        derived = self._derived
        if kind == Kind.NEIGHBOURS:
            self._keep(kind, derived.neighbours.rows(numbers))
        elif kind == Kind.DECAY:
            self._keep(kind, derived.decay.rows(numbers))
        elif kind == Kind.CHART:
            self._keep(kind, derived.charts.rows())
        else:
            for computed in derived.transitions_of(numbers):
                for each, rows in computed:
                    self._keep(each, rows)

    def _keep(self, kind: Kind, rows: Ragged) -> None:
        self._rows[kind].update(zip(rows.rows.tolist(), split_rows(rows), strict=True))


class EngineView(_View):
    """Computes rows when they are first asked for. Valid until the engine's facts change.

    After `engine.derived.settle_thresholds()` it gives what a settled store holds.
    """

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine.facts, engine.derived, engine.settings, engine.tuner.weights)

    def visitor(self, user: int | None, *, with_decay: bool = True) -> Visitor:
        """The user of that number, or an unknown one."""
        numbers = np.array([] if user is None else [user], np.int64)
        history = self._facts.histories(numbers)
        if not len(history.keys):
            return Visitor(history.keys.astype(np.intp))
        decay = self.rows(Kind.DECAY, numbers)[0] if with_decay else NO_ROW
        idle = self._facts.now - int(history.values[-1])
        return Visitor(history.keys.astype(np.intp), decay, idle)


class LastingRows:
    """Rows of popular items, which are costly and move slowly, kept from one view to the next."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.rows: dict[Kind, dict[int, Row]] = {kind: {} for kind in ITEM_KINDS}
        self._users: dict[int, int] = {}
        self._cleared_at = 0

    def renew(self, items: Array) -> None:
        """Drops those of these items' rows that have moved too much, and at times all rows."""
        facts = self._facts
        outdated = facts.events_taken - self._cleared_at > facts.event_count // 10
        if outdated or len(self._users) > _MOST_KEPT:
            self._users.clear()
            self._cleared_at = facts.events_taken
        for item, users in zip(items.tolist(), facts.timelines.size[items].tolist(), strict=True):
            if abs(self._users.get(item, 0) - users) * 8 > users:
                self._users.pop(item, None)
        for rows in self.rows.values():
            for item in rows.keys() - self._users.keys():
                del rows[item]
        for item, users in zip(items.tolist(), facts.timelines.size[items].tolist(), strict=True):
            if users >= _WORTH_KEEPING:
                self._users.setdefault(item, users)


class SampleView(_View):
    """A view whose rows may be a little stale, as those that readers see are."""

    def __init__(
        self,
        facts: Facts,
        derived: Derived,
        settings: ModelSettings,
        weights: Weights,
        lasting: LastingRows,
    ) -> None:
        super().__init__(facts, derived, settings, weights)
        self._lasting = lasting
        self._rows.update(lasting.rows)

    def prepare(self, histories: Sequence[Array]) -> None:
        """Computes the rows for these items, newest first, all at once."""
        items = np.unique(np.concatenate(histories))
        self._lasting.renew(items)
        self.rows(Kind.NEIGHBOURS, items)
        newest = [history[:NEWEST_FOR_TRANSITIONS] for history in histories]
        self.rows(Kind.FORWARD, np.concatenate(newest))
