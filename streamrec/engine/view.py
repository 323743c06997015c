"""The engine's state as the models read it, for scoring without a store."""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from streamrec.engine.derived import Derived
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array
from streamrec.engine.ragged import Ragged
from streamrec.engine.visitors import visitors_with
from streamrec.models.rows import ENTRY, Row
from streamrec.models.settings import ModelSettings
from streamrec.models.state import ITEM_KINDS, USER_KINDS, Kind, State, Visitor
from streamrec.models.ties import tie_rank
from streamrec.models.weights import Weights

if TYPE_CHECKING:
    from streamrec.engine.engine import Engine

# Rows of items with fewer users are cheap to compute, and change much with each user.
_WORTH_KEEPING = 40
_MOST_KEPT = 5000


class _View(State):
    def __init__(
        self, facts: Facts, derived: Derived, settings: ModelSettings, weights: Weights
    ) -> None:
        self._facts, self._derived, self._weights = facts, derived, weights
        self.settings = settings
        self.size = facts.item_numbers
        self.user_count = facts.user_count
        self._rows: dict[Kind, dict[int, Row]] = {kind: {} for kind in Kind}

    def rows(self, kind: Kind, numbers: list[int]) -> list[Row]:
        """Asking for many rows at once is faster than one by one, most of all for decay scores."""
        known = self._rows[kind]
        try:
            return list(map(known.__getitem__, numbers))
        except KeyError:
            self._compute(kind, np.array(sorted(set(numbers).difference(known)), np.int64))
            return list(map(known.__getitem__, numbers))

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
        elif kind == Kind.SIBLINGS:
            self._keep(kind, derived.siblings.rows(numbers))
        elif kind == Kind.CHART:
            self._keep(kind, derived.charts.rows())
        else:
            for computed in derived.transitions_of(numbers):
                for each, rows in computed:
                    self._keep(each, rows)

    def _keep(self, kind: Kind, rows: Ragged) -> None:
        self._rows[kind].update(zip(rows.rows.tolist(), rows.packed(ENTRY), strict=True))


class EngineView(_View):
    """Computes rows when they are first asked for. Valid until the engine's facts change.

    After `engine.derived.settle_thresholds()` it gives what a settled store holds.
    """

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine.facts, engine.derived, engine.settings, engine.tuner.weights)

    def visitor(self, user: int | None, own_rows: Collection[Kind] = USER_KINDS) -> Visitor:
        """The user of that number, or an unknown one."""
        if user is None:
            return Visitor()
        facts = self._facts
        decay = self.rows(Kind.DECAY, [user]) if Kind.DECAY in own_rows else [b""]
        histories = facts.histories(np.array([user]))
        return visitors_with(facts, histories, [facts.now], decay, own_rows)[0]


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

    def prepare(self, items: Array) -> None:
        """Computes the rows of these items all at once."""
        items = np.unique(items)
        self._lasting.renew(items)
        self.item_rows(items.tolist())
