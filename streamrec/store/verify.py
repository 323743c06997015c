"""Computes everything again from the stored events, and compares it with what is stored."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.engine.jit import Array
from streamrec.engine.ragged import Ragged, batches, split
from streamrec.errors import Damaged, StreamrecError
from streamrec.models.rows import ENTRY, records
from streamrec.models.shards import Shard
from streamrec.models.state import TRANSITION_KINDS, USER_KINDS, Kind
from streamrec.progress import progress
from streamrec.store import codec, count_rows
from streamrec.store.catalogue import StoredCatalogue
from streamrec.store.connection import Client, fields_of, values_of
from streamrec.store.count_writes import long_users, short_cells
from streamrec.store.head import GenerationGone, Head, read_head, read_heads, read_settings
from streamrec.store.keys import GenerationKeys, Keys, named, numbered
from streamrec.store.load import load_log
from streamrec.store.snapshot import ShardReader

TOLERANCE = 1e-4
_ENTRIES_AT_ONCE = 2_000_000
_TRIES = 3


@dataclass
class Verdict:
    """How many values of each kind differ. Derived state is compared only if it has settled."""

    differences: dict[str, int]
    settled: bool


def verify(client: Client, namespace: str) -> Verdict:
    shards = [Keys(namespace, n) for n in range(len(read_heads(client, namespace)))]
    verdicts = [verify_shard(client, keys) for keys in shards]
    differences = sum((Counter(verdict.differences) for verdict in verdicts), Counter())
    differences["catalogue"] = StoredCatalogue(client, namespace).faults()
    return Verdict(dict(+differences), all(verdict.settled for verdict in verdicts))


def verify_shard(client: Client, keys: Keys) -> Verdict:
    for _ in range(_TRIES):
        head = read_head(client, keys)
        reader = ShardReader(client, keys, head)
        reader.notes()
        differences = Counter(reader.flaws)
        try:
            if "settings" not in differences:
                for what, count in _Comparison(client, keys, head).differences():
                    differences[what] += int(count)
        except (Damaged, GenerationGone, ValueError):
            differences["events"] += 1
        if read_head(client, keys).updates == head.updates:
            return Verdict(dict(+differences), head.settled)
    raise StreamrecError(
        "New events keep arriving, so there is no one state to verify: stop the consumer first"
    )


class _Comparison:
    def __init__(self, client: Client, keys: Keys, head: Head) -> None:
        self._client, self._head = client, head
        self._keys = GenerationKeys(keys, head.generation)
        log = load_log(client, self._keys, head)
        self._engine = Engine(
            read_settings(client, self._keys), log, shard=Shard(keys.shard, head.shards)
        )
        self._engine.add(log.events())
        self._facts = self._engine.facts
        self._items = self._facts.item_events.nonzero()[0]

    def differences(self) -> Iterator[tuple[str, int]]:
        facts, head = self._facts, self._head
        now = facts.now if facts.event_count else None
        yield "totals", (head.interactions, head.now) != (facts.interactions, now)
        for key, ids in (
            (self._keys.user_numbers, facts.users),
            (self._keys.item_numbers, facts.items),
        ):
            right = {(name.encode(), b"%d" % number) for name, number in ids.items()}
            yield "ids", len(fields_of(self._client, key).items() ^ right)
        yield "histories", sum(self._histories())
        yield "timelines", _counted(lambda: sum(self._timelines()))
        yield "counts", _counted(lambda: self._counts() + sum(self._long_users()))
        if head.settled:
            yield "popularity", _counted(self._popularity)
            yield from self._derived()

    def _histories(self) -> Iterator[bool]:
        facts = self._facts
        users = facts.history_sizes.nonzero()[0]
        for part in batches(users, facts.events.size[users] + 100, _ENTRIES_AT_ONCE):
            right = facts.histories(part)
            stored = values_of(self._client, named(self._keys.history, facts.users.names_of(part)))
            expected = right.packed(codec.TIMED)
            yield from (one != other for one, other in zip(stored, expected, strict=True))

    def _timelines(self) -> Iterator[bool]:
        timelines = self._facts.timelines
        for part in batches(self._items, timelines.size[self._items] + 100, _ENTRIES_AT_ONCE):
            right = timelines.get(part)
            table = records(codec.TIMED, right.keys, right.values)
            table = table[np.lexsort((right.keys, right.owners()))]
            stored = values_of(self._client, numbered(self._keys.timeline, part.tolist()))
            for value, expected in zip(stored, split(table, right.offsets), strict=True):
                yield codec.timeline_members(value).tobytes() != expected

    def _counts(self) -> int:
        """Compares each row's sum of count × item hash, which needs no copy of the counts."""
        facts = self._facts
        hashes = facts.items.hashes[: facts.item_numbers] * (
            facts.item_events[: facts.item_numbers] > 0
        )
        balance = np.zeros(facts.item_numbers, np.uint64)

        def weigh(rows: Array, columns: Array, counts: Array) -> None:
            for one, other in ((rows, columns), (columns, rows)):
                np.add.at(balance, one, hashes[other] * counts.astype(np.uint64))

        for right in short_cells(facts, self._head.short_window):
            weigh(right.owners(), right.keys, -right.values)
        for part in batches(self._items, facts.counts.size[self._items] + 100, _ENTRIES_AT_ONCE):
            stored = values_of(self._client, numbered(self._keys.counts, part.tolist()))
            cells, offsets = codec.join(count_rows.unpacked(stored), codec.CELL)
            rows, (columns, counts) = part.repeat(np.diff(offsets)), codec.decode_cells(cells)
            if columns.max(initial=0) >= facts.item_numbers:
                return len(part)
            weigh(rows, columns, counts)
        return int(np.count_nonzero(balance[self._items]))

    def _long_users(self) -> Iterator[bool]:
        facts = self._facts
        for part in batches(self._items, facts.timelines.size[self._items] + 100, _ENTRIES_AT_ONCE):
            right = long_users(facts, part, self._head.short_window)
            stored = values_of(self._client, numbered(self._keys.long_users, part.tolist()))
            for value, users in zip(stored, np.split(right.keys, right.offsets[1:-1]), strict=True):
                yield not np.array_equal(codec.list_members(value), np.sort(users))

    def _popularity(self) -> int:
        facts, items = self._facts, self._items
        pages = np.unique(items // codec.PAGE_SIZE)
        stored = values_of(self._client, numbered(self._keys.page, pages.tolist()))
        whole = [(page or b"").ljust(codec.PAGE_SIZE * codec.ITEM.itemsize) for page in stored]
        places = pages.searchsorted(items // codec.PAGE_SIZE) * codec.PAGE_SIZE
        found = codec.join(whole, codec.ITEM)[0][places + items % codec.PAGE_SIZE]
        right = records(codec.ITEM, facts.items.hashes[items], facts.popularity(items))
        return int(np.count_nonzero(found != right))

    def _derived(self) -> Iterator[tuple[str, int]]:
        derived = self._engine.derived
        with progress("Verifying", derived.stale_count, "rows") as bar:
            for refreshed in derived.settle():
                for kind, right in refreshed.rows:
                    if not self._head.has(kind):
                        continue
                    prefix = self._keys.rows[kind]
                    if kind in USER_KINDS:
                        keys = named(prefix, self._facts.users.names_of(right.rows))
                    else:
                        keys = numbered(prefix, right.rows.tolist())
                    rounded_cut = kind in (Kind.DECAY, Kind.CHART)
                    values = values_of(self._client, keys)
                    if kind in TRANSITION_KINDS:
                        place = TRANSITION_KINDS.index(kind)
                        values = [codec.split_transitions(value)[place] for value in values]
                    apart = partial(_rows_apart, values, right, rounded_cut)
                    name = "transition" if kind in TRANSITION_KINDS else kind.name.lower()
                    yield f"{name} rows", _counted(apart)
                bar.update((bar.total or 0) - derived.stale_count - bar.n)


def _counted(compare: Callable[[], int]) -> int:
    """A value that cannot be decoded counts as one difference."""
    try:
        return compare()
    except (Damaged, ValueError):
        return 1


def _rows_apart(values: list[bytes | None], right: Ragged, rounded_cut: bool) -> int:
    """With `rounded_cut`, items that are level with a row's last may stand in for each other."""
    table, offsets = codec.join(values, ENTRY)
    stored = Ragged(right.rows, offsets, table["item"], table["weight"])
    cells = [rows.owners() << 32 | rows.keys for rows in (stored, right)]
    _, in_stored, in_right = np.intersect1d(*cells, return_indices=True)
    expected = right.values[in_right]
    wrong = [right.rows[stored.sizes != right.sizes]]
    wrong.append(right.owners()[in_right[~_close(stored.values[in_stored], expected)]])
    filled = right.sizes > 0
    least = np.zeros(len(right.rows), np.float32)
    least[filled] = np.minimum.reduceat(right.values, right.offsets[:-1][filled])
    for rows, shared in ((stored, in_stored), (right, in_right)):
        excused = _close(rows.values, least.repeat(rows.sizes)) & rounded_cut
        excused[shared] = True
        wrong.append(rows.owners()[~excused])
    return len(np.unique(np.concatenate(wrong)))


def _close(values: Array, expected: Array) -> Array:
    return np.abs(values - expected) <= TOLERANCE * expected
