"""The state of several shards as one.

Each shard numbers items in its own order of arrival, so items are matched by their hashes and
given numbers that hold for this object alone.
"""

from collections.abc import Sequence
from itertools import count

import msgspec
import numpy as np

from streamrec.models.rows import ENTRY, NO_ITEMS, Array, Row, records, unpacked
from streamrec.models.shards import shard_of
from streamrec.models.state import Kind, State, Visitor
from streamrec.models.ties import id_hashes, tie_rank
from streamrec.models.weights import Weights
from streamrec.store.cache import StoredState, padded
from streamrec.store.head import Head

_MOST_ROWS = 50_000


class MergedState(State):
    def __init__(self, shards: Sequence[StoredState]) -> None:
        self.shards, self._first = shards, shards[0]
        self._numberings = [shard.numbering for shard in shards]
        self.settings = self._first.settings
        self.numbering = object()
        self.size = 0
        self._by_hash: dict[int, int] = {}
        self._hashes = np.zeros(0, np.uint64)
        self._ours = [NO_ITEMS for _ in shards]  # by a shard's number
        self._theirs = [NO_ITEMS for _ in shards]  # by our number: theirs + 1, or 0 if it has none
        self._rows: dict[tuple[Kind, int], tuple[tuple[Row, ...], Row]] = {}

    def is_valid(self) -> bool:
        return self._numberings == [shard.numbering for shard in self.shards]

    def advance(self) -> None:
        """Follows the shards, which have just moved on."""
        self.head = merged_head([shard.head for shard in self.shards])
        self.user_count = self._first.user_count
        self.catalogue_version = self._first.catalogue_version
        self._match_new_items()

    def visitor(self, user: str, by_shard: Sequence[Visitor]) -> Visitor:
        """Has seen whatever any shard says, in the order of the shard that knows most."""
        known = [
            (ours[each.history], each.times)
            for ours, each in zip(self._ours, by_shard, strict=True)
        ]
        history, times = max(known, key=lambda each: len(each[0]))
        for other, other_times in known:
            if not np.array_equal(other, history):
                more = ~np.isin(other, history)
                history = np.append(history, other[more])
                times = np.append(times, other_times[more])
        owner = int(shard_of(id_hashes([user], "user"), len(self.shards))[0])
        idle = min((each.idle for each in by_shard if len(each.history)), default=0)
        own = by_shard[owner].own_rows
        return Visitor(history, times, idle, *(self._translated(owner, row) for row in own))

    def rows(self, kind: Kind, numbers: list[int]) -> list[Row]:
        wanted = np.array(numbers, np.intp)
        by_shard = [self._rows_in(shard, kind, wanted) for shard in range(len(self.shards))]
        self._match_new_items()
        if len(self._rows) > _MOST_ROWS:
            self._rows.clear()
        rows = []
        for number, parts in zip(numbers, zip(*by_shard, strict=True), strict=True):
            held = self._rows.get((kind, number))
            if held is None or held[0] != parts:
                merged = b"".join(map(self._translated, count(), parts))
                held = self._rows[kind, number] = parts, merged
            rows.append(held[1])
        return rows

    def popularity(self, items: Array) -> Array:
        theirs = self._theirs[0][items] - 1
        users = np.zeros(len(items), np.int32)
        users[theirs >= 0] = self._first.popularity(theirs[theirs >= 0])
        return users

    def ties(self, items: Array) -> Array:
        return tie_rank(self._hashes[items])

    def weights(self) -> Weights:
        return self._first.weights()

    def names(self, items: list[int]) -> list[str | None]:
        """None for an item that has been removed."""
        found: dict[int, str | None] = dict.fromkeys(items)
        for shard, theirs in zip(self.shards, self._theirs, strict=True):
            open_ = [item for item, name in found.items() if name is None and theirs[item]]
            found.update(zip(open_, shard.names((theirs[open_] - 1).tolist()), strict=True))
        return [found[item] for item in items]

    def numbers(self, names: Sequence[str]) -> list[int | None]:
        """None for an unknown item."""
        found: dict[str, int | None] = dict.fromkeys(names)
        for n, shard in enumerate(self.shards):
            open_ = [name for name, number in found.items() if number is None]
            theirs = shard.numbers(open_)
            self._match_new_items()
            for name, number in zip(open_, theirs, strict=True):
                found[name] = None if number is None else int(self._ours[n][number])
        return [found[name] for name in names]

    def cooccurrences(self, item: str, others: Sequence[str]) -> list[int]:
        owner = int(shard_of(id_hashes([item], "item"), len(self.shards))[0])
        return self.shards[owner].cooccurrences(item, others)

    def _rows_in(self, shard: int, kind: Kind, numbers: Array) -> list[Row]:
        """Neighbour rows are spread by target. Any other row is whole in one shard."""
        if kind == Kind.CHART:
            return [b""] * len(numbers) if shard else self._first.rows(kind, numbers.tolist())
        theirs = self._theirs[shard][numbers] - 1
        present = theirs >= 0
        if kind != Kind.NEIGHBOURS:
            present &= shard_of(self._hashes[numbers], len(self.shards)) == shard
        rows = iter(self.shards[shard].rows(kind, theirs[present].tolist()))
        return [next(rows) if has else b"" for has in present.tolist()]

    def _translated(self, shard: int, row: Row) -> Row:
        items, weights = unpacked(row)
        return records(ENTRY, self._ours[shard][items], weights).tobytes()

    def _match_new_items(self) -> None:
        for n, shard in enumerate(self.shards):
            while (known := len(self._ours[n])) < shard.size:
                theirs = np.arange(known, shard.size)
                hashes, by_hash = shard.hashes(theirs), self._by_hash
                ours = np.array([by_hash.setdefault(h, len(by_hash)) for h in hashes.tolist()])
                self._grow(len(by_hash))
                if self._theirs[n][ours].any():
                    # A removed item has come back, under the number that stood for nothing.
                    self.numbering = object()
                self._hashes[ours] = hashes
                self._theirs[n][ours] = theirs + 1
                self._ours[n] = np.concatenate([self._ours[n], ours])

    def _grow(self, size: int) -> None:
        if size > len(self._hashes):
            self._hashes = padded(self._hashes, 2 * size)
            self._theirs = [padded(theirs, 2 * size) for theirs in self._theirs]
        self.size = size


def merged_head(heads: Sequence[Head]) -> Head:
    """The first shard's totals, and the freshness of whichever shard is worst."""
    jobs = {job for head in heads for job in head.stale_since}
    return msgspec.structs.replace(
        heads[0],
        version=sum(head.version for head in heads),
        now=min((head.now for head in heads if head.now is not None), default=None),
        lag=max(head.lag for head in heads),
        settled=all(head.settled for head in heads),
        stale_since={job: min(head.stale_since.get(job, np.inf) for head in heads) for job in jobs},
    )
