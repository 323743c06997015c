"""Sibling rows: the items whose ids sort next to an item's.

Shops number the sizes, colours and series of a product in a run. That tells which items belong
together before anyone has had both.
"""

import re

import numpy as np

from streamrec.engine.facts import FactChanges, Facts
from streamrec.engine.jit import Array, grown
from streamrec.engine.ragged import Ragged, offsets_of

_REACH = 10
_STEPS = np.append(np.arange(-_REACH, 0), np.arange(1, _REACH + 1))
_WEIGHTS = (abs(_STEPS) ** -0.5).astype(np.float32)
_DIGITS = re.compile("[0-9]+")


def sort_key(name: str) -> str:
    """Each run of digits goes behind its length, so that `tent-9` comes before `tent-10`."""
    return _DIGITS.sub(lambda run: f"{len(run[0]):04}{run[0]}", name)


class Siblings:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._keys = np.zeros(0, object)  # by item
        self._order = np.zeros(0, np.int64)  # all items, with events or not
        self._has_events = np.zeros(0, np.bool_)
        self._came_or_went = np.zeros(0, np.bool_)
        # The items with events, in order, and for any item how many of those come before it.
        self._listed = self._before = self._order
        self._outdated = False

    def notice(self, changes: FactChanges) -> Array:
        """Returns the items that have had their first event or lost their last."""
        self._grow()
        items = np.append(changes.added.keys, changes.dropped.keys)
        items = np.unique(items[(self._facts.item_events[items] > 0) != self._has_events[items]])
        self._has_events[items] ^= True
        self._came_or_went[items] = True
        self._outdated |= bool(len(items))
        return items

    def disturbed(self) -> Array:
        """The items within reach of those that have come or gone since the last call."""
        self.sort()
        places = np.sort(self._before[self._came_or_went.nonzero()[0]])
        self._came_or_went[:] = False
        # Each stretch starts where the one before has ended, so that none is listed twice.
        ends = np.minimum(places + _REACH + 1, len(self._listed))
        sizes = ends - np.maximum(places - _REACH, np.append(0, ends[:-1]))
        return self._listed[(ends - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())]

    def sort(self) -> None:
        """After this, and until the facts change, several threads may ask for rows."""
        known, names = len(self._order), self._facts.items.names
        if known < len(names):
            self._keys = keys = grown(self._keys, len(names))
            self._grow()
            keys[known : len(names)] = list(map(sort_key, names[known:]))
            new = known + keys[known : len(names)].argsort(kind="stable")
            places = keys[:known].searchsorted(keys[new], sorter=self._order)
            self._order = np.insert(self._order, places, new)
        elif not self._outdated:
            return
        listed = self._has_events[self._order]
        self._listed, self._before = self._order[listed], np.empty_like(self._order)
        self._before[self._order] = listed.cumsum() - listed
        self._outdated = False

    def rows(self, items: Array) -> Ragged:
        """The items need not have events yet."""
        self.sort()
        places = self._before[items, None] + _STEPS
        places[:, _REACH:] -= ~self._has_events[items, None]
        inside = (places >= 0) & (places < len(self._listed) * self._facts.items.order_matters)
        siblings = self._listed[places[inside]].astype(np.uint32)
        weights = np.broadcast_to(_WEIGHTS, places.shape)[inside]
        return Ragged(items, offsets_of(inside.sum(axis=1)), siblings, weights)

    def _grow(self) -> None:
        self._has_events = grown(self._has_events, self._facts.item_numbers)
        self._came_or_went = grown(self._came_or_went, self._facts.item_numbers)
