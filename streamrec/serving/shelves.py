"""The catalogue by item number: which items may be shown, in all and in each category."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from streamrec.events.entries import CatalogueEntry
from streamrec.models.rows import NO_ITEMS, Array
from streamrec.serving.ranking import by_popularity
from streamrec.store.cache import padded
from streamrec.store.catalogue import HIDDEN, StoredCatalogue
from streamrec.store.reading import Served

_MOST_SHELVES = 2_000
_MOST_BYTES = 64_000_000
_MOST_ENTRIES = 50_000
_CHART_LENGTH = 2_000
# While the stream flows, a shelf's chart is drawn up at most this often.
_CHART_SECONDS = 1.0


class Shelf:
    """The items that are not hidden, of one category or of all."""

    def __init__(self, flags: Array, cover: Callable[[], None]) -> None:
        self.flags, self._cover = flags, cover
        self._chart, self._drawn_at = NO_ITEMS, 0.0
        self._drawn_from: object = None

    def holds(self, items: Array) -> Array:
        self._cover()
        return self.flags[items]

    def chart(self, state: Served, length: int) -> Array:
        """Its most popular items, best first: `length` or more, if it has that many."""
        head = state.head
        if self._drawn_from is head:
            usable = len(self._chart) >= length or len(self._chart) < _CHART_LENGTH
        else:
            recent = time.monotonic() < self._drawn_at + _CHART_SECONDS
            usable = recent and not head.settled and len(self._chart) >= length
        if not usable:
            self._cover()
            items = self.flags.nonzero()[0]
            self._chart = by_popularity(state, items, max(length, _CHART_LENGTH))
            self._drawn_from, self._drawn_at = head, time.monotonic()
        return self._chart

    def put(self, items: Array, shown: Array | bool) -> None:
        if (self.flags[items] != shown).any():
            self.flags[items] = shown
            self._chart, self._drawn_from = NO_ITEMS, None


class Shelves:
    """Loads a shelf on first use, and then follows changes. Not for several threads at once."""

    def __init__(self, catalogue: StoredCatalogue) -> None:
        self._catalogue = catalogue
        self._version: bytes | None = None
        self._numbering: object = None
        self._clear()

    def shelf(self, state: Served, category: str | None) -> Shelf | None:
        """None stands for every item, where there is no catalogue."""
        self._state = state
        if state.numbering != self._numbering:
            self._clear()
            self._numbering = state.numbering
        if state.catalogue_version != self._version:
            self._follow()
        if category is None and self._version is None:
            return None
        if category is None:
            return self._visible()
        # Taken out and put back, so that the first is always the one that was used longest ago.
        shelf = self._categories.pop(category, None) or self._load(category)
        self._categories[category] = shelf
        return shelf

    def hold(self, items: Sequence[str], category: str | None) -> list[bool]:
        """For items without events, which have no number. To be called after `shelf`."""
        if len(self._entries) > _MOST_ENTRIES:
            self._entries.clear()
        missing = [item for item in items if item not in self._entries]
        self._entries.update(zip(missing, self._catalogue.entries(missing), strict=True))
        entries = map(self._entries.__getitem__, items)
        return [not e.hidden and (category is None or category in e.categories) for e in entries]

    def _clear(self) -> None:
        self._all: Shelf | None = None
        self._categories: dict[str, Shelf] = {}
        self._entries: dict[str, CatalogueEntry] = {}
        self._covered = 0  # the shelves know the item numbers below this

    def _follow(self) -> None:
        version = self._state.catalogue_version
        changed = self._catalogue.changed_between(self._version, version)
        if changed is None:
            # Perhaps another thread has overtaken this one, and the shelves are up to date.
            version = self._catalogue.version()
            if version != self._version:
                changed = self._catalogue.changed_between(self._version, version)
                if changed is None:
                    self._clear()
        if changed:
            self._entries.clear()
            numbers = self._state.numbers(changed)
            self._cover()
            self._shelve(changed, numbers)
        self._version = version

    def _visible(self) -> Shelf:
        if self._all is None:
            size = self._state.size
            flags = np.ones(size, np.bool_)
            flags[self._members(HIDDEN, size)] = False
            self._all, self._covered = Shelf(flags, self._cover), size
        return self._all

    def _load(self, category: str) -> Shelf:
        visible = self._visible().flags
        members = self._members(category, self._covered) if category else NO_ITEMS
        flags = np.zeros(len(visible), np.bool_)
        flags[members] = visible[members]
        while len(self._categories) > min(_MOST_SHELVES, _MOST_BYTES // (len(flags) + 1)):
            del self._categories[next(iter(self._categories))]
        return Shelf(flags, self._cover)

    def _members(self, label: str, size: int) -> Array:
        parts = map(self._state.numbers, self._catalogue.members(label))
        return np.array([n for part in parts for n in part if n is not None and n < size], np.intp)

    def _cover(self) -> None:
        """Shelves the items that have had their first event since the last call."""
        while self._all and self._covered < (size := self._state.size):
            if size > len(self._all.flags):
                for shelf in (self._all, *self._categories.values()):
                    shelf.flags = padded(shelf.flags, size + size // 4)
            numbers = list(range(self._covered, size))
            self._shelve([name or "" for name in self._state.names(numbers)], numbers)
            self._covered = size

    def _shelve(self, names: Sequence[str], numbers: Sequence[int | None]) -> None:
        if self._all is None:
            return
        known = {n: name for n, name in zip(numbers, names, strict=True) if n is not None}
        items, entries = np.array(list(known), np.intp), self._catalogue.entries([*known.values()])
        visible = np.array([not entry.hidden for entry in entries], np.bool_)
        self._all.put(items, visible)
        listed = {name for entry in entries for name in entry.categories}
        for category, shelf in self._categories.items():
            if category in listed:
                shelf.put(items, visible & [category in entry.categories for entry in entries])
            else:
                shelf.put(items, False)
