"""A reader's copy of the derived state that it has used, kept valid by the change list."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np

from streamrec.models.rows import Array, Row
from streamrec.models.signals import CHARTS
from streamrec.models.state import ITEM_KINDS, TRANSITION_KINDS, Kind, State
from streamrec.models.ties import tie_rank
from streamrec.models.weights import Weights
from streamrec.store import codec, fact_reads
from streamrec.store.connection import Client, call, values_in
from streamrec.store.head import GenerationGone, Head, decode_head, decode_learned, read_settings
from streamrec.store.keys import GenerationKeys, Keys, numbered

_MOST_BYTES = 400_000_000
_BYTES_PER_ROW = 150
_MOST_UNKNOWN = 50_000
# Further behind than this, a fresh start is cheaper than reading the change list.
_MOST_CHANGES = 256
_NUMBER_MASK = (1 << codec.CODE_SHIFT) - 1


class StoredState(State):
    """The `State` of one generation of one shard. Not for several threads at once."""

    def __init__(self, client: Client, keys: Keys, head: Head) -> None:
        self._client, self.shard_keys = client, keys
        self.keys = GenerationKeys(keys, head.generation)
        self.settings = read_settings(client, self.keys)
        self.head = head
        self.stored_head = b""  # the head's bytes, to spare decoding them while they stay the same
        self.user_count = head.users
        self.catalogue_version: bytes | None = None  # as it was read with the head
        self._rewinds = 0
        self._weights: Weights | None = None
        self._clear()
        self._grow(head.item_numbers)

    @property
    def numbering(self) -> object:
        """While this stays equal, no item number comes to mean another item."""
        return self.head.generation, self.head.epoch, self._rewinds

    def advance(self, head: Head) -> None:
        """Moves on to a head of the same generation, and drops what has changed since."""
        behind = head.version - self.head.version
        self._rewinds += behind < 0
        if self._lagged or head.epoch != self.head.epoch or not 0 <= behind <= _MOST_CHANGES:
            self._clear()
        elif behind:
            self._drop_changed(self.head.version, behind)
        if head.item_numbers != self.head.item_numbers:
            self._unknown.clear()
        self.head, self.user_count = head, head.users
        self._grow(head.item_numbers)

    def rows(self, kind: Kind, numbers: list[int]) -> list[Row]:
        cached = self._rows[kind]
        try:
            return list(map(cached.__getitem__, numbers))
        except KeyError:
            self._fetch_rows([Kind.FORWARD if kind in TRANSITION_KINDS else kind], numbers, [])
            return list(map(cached.__getitem__, numbers))

    def item_rows(self, items: list[int]) -> list[Row]:
        """Fetches the missing rows of all kinds, and the items' popularity, in one round trip."""
        try:
            by_item = list(map(self._by_item.__getitem__, items))
        except KeyError:
            pages = self._stale_pages_of(np.array(items))
            self._fetch_rows([Kind.NEIGHBOURS, Kind.FORWARD, Kind.SIBLINGS], items, pages)
            by_kind = (map(self._rows[kind].__getitem__, items) for kind in ITEM_KINDS)
            by_item = list(zip(*by_kind, strict=True))
            self._by_item.update(zip(items, by_item, strict=True))
        return list(chain.from_iterable(zip(*by_item, strict=True)))

    def weights(self) -> Weights:
        return self._weights or self._keep_weights(*self.fetch([self.keys.learned]))

    def cooccurrences(self, item: str, others: Sequence[str]) -> list[int]:
        return fact_reads.cooccurrences(self, item, others)

    def popularity(self, items: Array) -> Array:
        if self._any_stale:
            self._fetch_pages(self._stale_pages_of(items))
        return self._users[items]

    def hashes(self, items: Array) -> Array:
        """An item's hash never changes, so a stale page will do if it has the item."""
        hashes = self._hashes[items]
        if np.count_nonzero(hashes) < len(hashes):
            self._fetch_pages(_pages_of(items[hashes == 0]))
            hashes = self._hashes[items]
        return hashes

    def ties(self, items: Array) -> Array:
        ties = self._ties[items]
        return ties if np.count_nonzero(ties) == len(ties) else tie_rank(self.hashes(items))

    def names(self, items: list[int]) -> list[str | None]:
        """None for an item that has been removed."""
        try:
            return list(map(self._names.__getitem__, items))
        except KeyError:
            self._fetch_names([item for item in items if item not in self._names])
            return list(map(self._names.__getitem__, items))

    def numbers(self, names: Sequence[str]) -> list[int | None]:
        """None for an unknown item."""
        if missing := set(names).difference(self._numbers).difference(self._unknown):
            self._fetch_numbers(list(missing))
        return list(map(self._numbers.get, names))

    def fetch(self, keys: list[bytes]) -> list[bytes | None]:
        """Values with the head, since a missing value may mean that the generation is gone."""
        stored_head, *values = call(self._client, "MGET", self.shard_keys.head, *keys)
        if stored_head != self.stored_head:
            head = decode_head(stored_head, self.shard_keys)
            if head.generation != self.head.generation:
                raise GenerationGone
            # A replica that lags gives values that the change list will never drop.
            if head.committed_at < self.head.committed_at:
                self._lagged, self.stored_head = True, b""
            # The values may be newer than our head, and name items that it does not know.
            self._grow(head.item_numbers)
        return values

    def _clear(self) -> None:
        self._rows: dict[int, dict[int, Row]] = {kind: {} for kind in Kind}
        # The same rows again, since one lookup for an item is quicker than one for each kind.
        self._by_item: dict[int, tuple[Row, ...]] = {}
        self._names: dict[int, str | None] = {}
        self._numbers: dict[str, int] = {}
        self._unknown: set[str] = set()  # ids that have no number at this head
        self._bytes = self.size = 0
        self._lagged = False
        self._weights = None
        self._users = np.zeros(0, np.int32)
        self._hashes = np.zeros(0, np.uint64)
        self._ties = np.zeros(0)
        self._stale_pages = np.zeros(0, np.bool_)
        self._any_stale = True

    def _grow(self, size: int) -> None:
        if size <= self.size:
            return
        pages = -(-size // codec.PAGE_SIZE)
        if pages > len(self._stale_pages):
            self._users = padded(self._users, 2 * pages * codec.PAGE_SIZE)
            self._hashes = padded(self._hashes, 2 * pages * codec.PAGE_SIZE)
            self._ties = padded(self._ties, 2 * pages * codec.PAGE_SIZE)
            self._stale_pages = padded(self._stale_pages, 2 * pages)
        self._stale_pages[self.size // codec.PAGE_SIZE : pages] = self._any_stale = True
        self.size = size

    def _drop_changed(self, version: int, behind: int) -> None:
        # A few more, for what the writer has added since the head was read.
        entries = call(self._client, "LRANGE", self.shard_keys.changed, 0, behind + 3)
        versions = [int.from_bytes(entry[:4], "little") for entry in entries]
        if (version + 1) % 2**32 not in versions:
            self._clear()
            return
        last = versions.index((version + 1) % 2**32)
        changes = b"".join(entry[4:] for entry in entries[max(last + 1 - behind, 0) : last + 1])
        codes = np.frombuffer(changes, codec.NUMBER)
        kinds, numbers = codes >> codec.CODE_SHIFT, codes & _NUMBER_MASK
        for kind in np.bincount(kinds).nonzero()[0].tolist():
            changed = numbers[kinds == kind]
            if kind == codec.GONE_ITEM:
                for number in changed.tolist():
                    self._numbers.pop(self._names.pop(number, None) or "", None)
            elif kind == codec.WEIGHTS:
                self._weights = None
            elif kind == codec.PAGE:
                self._stale_pages[changed[changed < len(self._stale_pages)]] = True
                self._any_stale = True
            else:
                for each in TRANSITION_KINDS if kind == Kind.FORWARD else [kind]:
                    self._drop_rows(each, changed.tolist())

    def _fetch_names(self, items: list[int]) -> None:
        values = values_in(self._client, self.keys.item_names, items)
        if None in values:
            self.fetch([])
        names = (value.decode() if value else None for value in values)
        self._names.update(zip(items, names, strict=True))

    def _fetch_numbers(self, names: list[str]) -> None:
        values = zip(names, values_in(self._client, self.keys.item_numbers, names), strict=True)
        found = {name: int(value) for name, value in values if value is not None}
        if len(found) < len(names) or max(found.values()) >= self.size:
            self.fetch([])
        if len(self._unknown) > _MOST_UNKNOWN:
            self._unknown.clear()
        self._unknown.update(name for name in names if name not in found)
        self._numbers.update(found)
        self._names.update(zip(found.values(), found, strict=True))

    def _drop_rows(self, kind: int, numbers: list[int]) -> None:
        rows = self._rows[kind]
        self._bytes -= _size_of(list(map(rows.pop, rows.keys() & numbers)))
        if kind in ITEM_KINDS:
            for item in self._by_item.keys() & numbers:
                del self._by_item[item]

    def _fetch_rows(self, kinds: list[Kind], numbers: list[int], pages: list[int]) -> None:
        """`FORWARD` stands for all transition rows, which are stored as one value."""
        if self._bytes > _MOST_BYTES:
            self._bytes = 0
            self._by_item.clear()
            for rows in self._rows.values():
                rows.clear()
        missing = {kind: list(set(numbers).difference(self._rows[kind])) for kind in kinds}
        if self.mixer:
            # Under a stream, blend is about to need these as well.
            missing[Kind.CHART] = list(set(range(len(CHARTS))).difference(self._rows[Kind.CHART]))
        keys = [
            key for kind, some in missing.items() for key in numbered(self.keys.rows[kind], some)
        ]
        keys += numbered(self.keys.page, pages)
        if self.mixer and self._weights is None:
            learned, *stored = self.fetch([self.keys.learned, *keys])
            self._keep_weights(learned)
        else:
            stored = self.fetch(keys)
        values = (value or b"" for value in stored)
        for kind, lacking in missing.items():
            found = list(islice(values, len(lacking)))
            by_kind: Iterable[tuple[Kind, Sequence[Row]]] = [(kind, found)]
            if kind == Kind.FORWARD:
                parts = zip(*map(codec.split_transitions, found), strict=True)
                by_kind = zip(TRANSITION_KINDS, parts, strict=False)
            for each, fetched in by_kind:
                self._rows[each].update(zip(lacking, fetched, strict=True))
                self._bytes += _size_of(fetched)
        if pages:
            self._keep_pages(pages, values)

    def _keep_weights(self, learned: bytes | None) -> Weights:
        self._weights = Weights.from_names(decode_learned(learned).in_force(self.settings))
        return self._weights

    def _stale_pages_of(self, items: Array) -> list[int]:
        return _pages_of(items[self._stale_pages[items // codec.PAGE_SIZE]])

    def _fetch_pages(self, pages: list[int]) -> None:
        if pages:
            self._keep_pages(pages, self.fetch(numbered(self.keys.page, pages)))

    def _keep_pages(self, pages: list[int], values: Iterable[bytes | None]) -> None:
        for page, value in zip(pages, values, strict=True):
            table, start = np.frombuffer(value or b"", codec.ITEM), page * codec.PAGE_SIZE
            self._users[start : start + codec.PAGE_SIZE] = -1
            self._users[start : start + len(table)] = table["users"]
            if len(table) and not self._ties[start + len(table) - 1]:
                self._hashes[start : start + len(table)] = table["hash"]
                self._ties[start : start + len(table)] = tie_rank(table["hash"])
        self._stale_pages[pages] = False
        self._any_stale = bool(self._stale_pages.any())


def _pages_of(items: Array) -> list[int]:
    return np.bincount(items // codec.PAGE_SIZE).nonzero()[0].tolist() if len(items) else []


def _size_of(rows: Sequence[Row]) -> int:
    return sum(map(len, rows)) + _BYTES_PER_ROW * len(rows)


def padded(array: Array, size: int) -> Array:
    larger = np.zeros(size, array.dtype)
    larger[: len(array)] = array
    return larger
