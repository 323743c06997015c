"""Lists from the production scoring, while the engine stands still and histories move on."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamrec.engine.jit import kernel
from streamrec.engine.ragged import Ragged, offsets_of
from streamrec.engine.table import Rows
from streamrec.engine.view import EngineView
from streamrec.engine.visitors import visitors_with
from streamrec.evaluation.data import Dataset
from streamrec.evaluation.learner import Learner
from streamrec.models.registry import model_named
from streamrec.models.rows import ENTRY, NO_ITEMS, Array, Scores, all_items
from streamrec.models.settings import duration
from streamrec.models.state import ITEM_KINDS, Kind, Visitor
from streamrec.serving.ranking import Filter, rank

# Fills the places of a list for which no item was left.
NO_ITEM = -1
_VISITORS_AT_ONCE = 2048
_DECAY_STEP = 0.05


class Requests(NamedTuple):
    """Lists to make: for each user, with her history as it was before a place in the log."""

    users: Array
    places: Array

    def take(self, chosen: Array | slice) -> "Requests":
        return Requests(self.users[chosen], self.places[chosen])


def empty_lists(*shape: int) -> Array:
    return np.full(shape, NO_ITEM, np.int32)


def engine_lists(learner: Learner, requests: Requests, models: Sequence[str], n: int) -> Array:
    """Item numbers by model, request and position, from what the learner has learned."""
    data, stop = learner.data, int(requests.places.max())
    histories = [data.history(user, stop) for user in np.unique(requests.users).tolist()]
    view = _View(learner, np.concatenate(histories))
    # One user's requests follow each other, so that each sum can build on the last.
    order = requests.users.argsort(kind="stable")
    own_rows = {kind for model in models for kind in model_named(model).own_rows}
    lists = empty_lists(len(models), len(order), n)
    for start in range(0, len(order), _VISITORS_AT_ONCE):
        part = order[start : start + _VISITORS_AT_ONCE]
        visitors = _visitors(learner, requests.take(part), own_rows)
        for at, visitor in zip(part.tolist(), visitors, strict=True):
            for row, model in enumerate(models):
                items = rank(view, visitor, model, n, Filter(visitor.history)).items
                lists[row, at, : len(items)] = items
    return lists


def _visitors(learner: Learner, requests: Requests, own_rows: set[Kind]) -> list[Visitor]:
    settings, data = learner.engine.settings, learner.data
    retain = duration(settings.retain) if settings.retain else 0
    asked = list(zip(requests.users.tolist(), requests.places.tolist(), strict=True))
    histories = _events_at(data, [data.history(user, place, retain) for user, place in asked])
    decay = [b""] * len(asked)
    if Kind.DECAY in own_rows:
        due = _decay_due(requests.users, histories.sizes)
        had = _events_at(data, [data.places_of(*asked[at], retain) for at in due.nonzero()[0]])
        rows = learner.engine.derived.decay.rows_after(had).packed(ENTRY)
        decay = [rows[at] for at in due.cumsum() - 1]
    nows = data.events.times[requests.places - 1].tolist()
    histories = histories._replace(rows=requests.users)
    return visitors_with(learner.engine.facts, histories, nows, decay, own_rows)


def _decay_due(users: Array, lengths: Array) -> Array:
    """Decay scores are costly, so between refreshes they follow a long history in steps."""
    steps = np.log1p(lengths) // np.log1p(_DECAY_STEP)
    return np.append(True, (np.diff(users) != 0) | (np.diff(steps) != 0))


def _events_at(data: Dataset, places: list[Array]) -> Ragged:
    offsets, joined = offsets_of(np.array(list(map(len, places)))), np.concatenate(places)
    items, times = data.events.items[joined].astype(np.uint32), data.events.times[joined]
    return Ragged(np.arange(len(places)), offsets, items, times)


@kernel
def _add_rows(rows: Rows, numbers: Array, sums: Array) -> None:
    for number in numbers:
        start, stop = rows.start[number], rows.start[number] + rows.size[number]
        weights = rows.values[start:stop]
        for n, item in enumerate(rows.keys[start:stop]):
            sums[item] += weights[n]


class _View(EngineView):
    """A settled view that sums long histories quickly. They hold only the events at `places`."""

    def __init__(self, learner: Learner, places: Array) -> None:
        learner.engine.derived.settle_thresholds()
        super().__init__(learner.engine)
        items = learner.data.events.items[places]
        self._expected, self._arriving = np.unique(items), items[places >= learner.learned]
        self._summed, self._sums = NO_ITEMS, np.zeros(self.size)

    def sum_of(self, kind: Kind, numbers: Array, listed: Array) -> Scores:
        if kind != Kind.NEIGHBOURS or 8 * self._packed.size[numbers].sum() < self.size:
            return super().sum_of(kind, numbers, listed)
        if np.array_equal(numbers[1:], self._summed):
            _add_rows(self._packed, numbers[:1].copy(), self._sums)
        else:
            self._sums[:] = 0
            _add_rows(self._packed, numbers[::-1].copy(), self._sums)
        self._summed = numbers
        return Scores(all_items(self.size), self._sums.copy())

    @cached_property
    def _packed(self) -> Rows:
        rows = self._derived.neighbours.rows(self._expected)
        starts, sizes = np.zeros((2, self.size), np.int64)
        starts[self._expected], sizes[self._expected] = rows.offsets[:-1], rows.sizes
        return Rows(starts, sizes, rows.keys, rows.values)

    def _compute(self, kind: Kind, numbers: Array) -> None:
        """Each new event would ask for one more row, and rows are cheaper together."""
        first = kind in ITEM_KINDS and not self._rows[kind]
        super()._compute(kind, np.union1d(numbers, self._arriving) if first else numbers)
