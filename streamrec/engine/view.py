"""The engine's state as the models read it, for scoring without a store."""

from functools import cached_property

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.engine.jit import Array
from streamrec.engine.ragged import Ragged
from streamrec.engine.transitions import transition_rows
from streamrec.models.state import NO_ROW, Kind, Row, State, Visitor
from streamrec.models.ties import tie_rank


class EngineView(State):
    """Computes rows when they are first asked for. Valid until the engine's facts change.

    After `engine.derived.settle_thresholds()` it gives what a settled store holds.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._facts = engine, engine.facts
        self.settings = engine.settings
        self.size = engine.facts.item_numbers
        self.user_count = engine.facts.user_count
        self._rows: dict[Kind, dict[int, Row]] = {kind: {} for kind in Kind}

    def rows(self, kind: Kind, numbers: Array) -> list[Row]:
        """Asking for many rows at once is faster than one by one, most of all for decay scores."""
        known, wanted = self._rows[kind], numbers.tolist()
        if missing := set(wanted).difference(known):
            self._compute(kind, np.array(sorted(missing), np.int64))
        return list(map(known.__getitem__, wanted))

    def popularity(self, items: Array) -> Array:
        return self._popularity[items]

    def ties(self, items: Array) -> Array:
        return tie_rank(self._facts.items.hashes[items])

    def visitor(self, user: int | None, *, with_decay: bool = True) -> Visitor:
        """The user of that number, or an unknown one."""
        numbers = np.array([] if user is None else [user], np.int64)
        history = self._facts.histories(numbers).keys.astype(np.intp)
        decay = self.rows(Kind.DECAY, numbers)[0] if with_decay and len(history) else NO_ROW
        return Visitor(history, decay)

    @cached_property
    def _popularity(self) -> Array:
        return self._facts.popularity(slice(self.size))

    def _compute(self, kind: Kind, numbers: Array) -> None:
        derived = self._engine.derived
        if kind == Kind.NEIGHBOURS:
            self._keep(kind, derived.neighbours.rows(numbers))
        elif kind == Kind.DECAY:
            self._keep(kind, derived.decay.rows(numbers))
        elif kind == Kind.CHART:
            self._keep(kind, derived.charts.rows())
        else:
            forward, backward = transition_rows(self._facts, self.settings.next, numbers)
            self._keep(Kind.FORWARD, forward)
            self._keep(Kind.BACKWARD, backward)

    def _keep(self, kind: Kind, rows: Ragged) -> None:
        items, weights = rows.keys.astype(np.intp), rows.values.astype(np.float64)
        offsets = rows.offsets.tolist()
        for number, start, end in zip(rows.rows.tolist(), offsets, offsets[1:], strict=False):
            self._rows[kind][number] = Row.of(items[start:end], weights[start:end])
