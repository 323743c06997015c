"""The catalogue in Redis. It is keyed by item id, so it outlives generations.

Any process may change it. Each field keeps the stamp of its last change and the later stamp wins,
so a change may be applied again, and in any order.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamrec.errors import Damaged, Fenced
from streamrec.events.batch import SECOND
from streamrec.events.entries import CatalogueChange, CatalogueEntry
from streamrec.store.commit import Commit, pairs
from streamrec.store.connection import Client, call, fields_of, values_in
from streamrec.store.keys import Keys

T = TypeVar("T")
# The index lists each item under its labels: its categories, and this one if it is hidden.
HIDDEN = ""
CHANGES_AT_ONCE = 500
_CHANGES_KEPT = 256
_MEMBERS_AT_ONCE = 5_000
# A script's reply has one shape in both of Redis's protocols.
_UNSENT = "return redis.call('HRANDFIELD', KEYS[1], ARGV[1], 'WITHVALUES')"
_MARK_SENT = """
for n = 1, #ARGV, 2 do
    if redis.call('HGET', KEYS[1], ARGV[n]) == ARGV[n + 1] then
        redis.call('HDEL', KEYS[1], ARGV[n])
    end
end
"""


class Stamped(NamedTuple):
    stamp: int
    change: CatalogueChange


class Record(NamedTuple):
    entry: CatalogueEntry = CatalogueEntry()
    stamps: tuple[int, ...] = (0, 0, 0)

    def after(self, stamp: int, change: CatalogueChange) -> "Record":
        fields = [
            (new, stamp) if new is not None and stamp > since else (old, since)
            for new, old, since in zip(change[1:], self.entry, self.stamps, strict=True)
        ]
        values, stamps = zip(*fields, strict=True)
        return Record(CatalogueEntry(*values), stamps)


class _Version(NamedTuple):
    number: int
    stamp: int  # the latest of any change
    # Tells this version from another of the same number, which a rewind of Redis has undone.
    token: str


class _Step(NamedTuple):
    """An entry of the list of changes."""

    previous: str
    items: list[str]


_NO_RECORD = Record()
_decode_record = msgspec.json.Decoder(Record).decode
_decode_version = msgspec.json.Decoder(_Version).decode
_decode_step = msgspec.json.Decoder(_Step).decode
_encode = msgspec.json.encode


class StoredCatalogue:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._keys = client, Keys(namespace)

    def entries(self, items: Sequence[str]) -> list[CatalogueEntry]:
        """An item that the catalogue does not name has the empty entry."""
        return [record.entry for record in self._records(items)]

    def members(self, label: str) -> Iterator[list[str]]:
        """The items of a category, or the hidden ones, in parts."""
        prefix = label.encode() + b"\0"
        start, end = b"[" + prefix, b"(" + prefix[:-1] + b"\1"
        key, limit = self._keys.catalogue_index, ("LIMIT", 0, _MEMBERS_AT_ONCE)
        while part := call(self._client, "ZRANGEBYLEX", key, start, end, *limit):
            yield [member[len(prefix) :].decode() for member in part]
            if len(part) < _MEMBERS_AT_ONCE:
                return
            start = b"(" + part[-1]

    def version(self) -> bytes | None:
        return call(self._client, "GET", self._keys.catalogue_version)

    def changed_between(self, old: bytes | None, new: bytes | None) -> list[str] | None:
        """The items whose labels changed, or None if the list of changes does not reach `old`."""
        if old is None or new is None:
            return None
        known = _decode_version(old)
        behind = _decode_version(new).number - known.number
        if not 0 < behind <= _CHANGES_KEPT:
            return None
        items: set[str] = set()
        # A few more, for what has been added since `new` was read.
        for step in call(self._client, "LRANGE", self._keys.catalogue_changed, 0, behind + 7):
            previous, changed = _decode_step(step)
            items.update(changed)
            if previous == known.token:
                return list(items)
        return None

    def next_stamp(self) -> int:
        """By Redis's clock, which all who make changes share, and later than any stamp so far."""
        seconds, microseconds = call(self._client, "TIME")
        version = self.version()
        latest = _decode_version(version).stamp if version else 0
        return max(int(seconds) * SECOND + int(microseconds), latest + 1)

    def unsent(self, limit: int) -> dict[str, bytes]:
        """Items with a change that Kafka lacks, each with a mark for `mark_sent`."""
        marks = call(self._client, "EVAL", _UNSENT, 1, self._keys.catalogue_unsent, limit)
        return {item.decode(): mark for item, mark in zip(marks[::2], marks[1::2], strict=True)}

    def as_changes(self, items: Sequence[str]) -> list[Stamped]:
        """Changes that give the items their present entries and stamps."""
        changes = []
        for item, (entry, stamps) in zip(items, self._records(items), strict=True):
            for stamp in set(stamps) - {0}:
                fields = zip(entry, stamps, strict=True)
                values: list[Any] = [value if its == stamp else None for value, its in fields]
                changes.append(Stamped(stamp, CatalogueChange(item, *values)))
        return changes

    def mark_sent(self, unsent: dict[str, bytes]) -> None:
        """An item that has changed again since stays unsent."""
        marks = pairs(unsent, unsent.values())
        call(self._client, "EVAL", _MARK_SENT, 1, self._keys.catalogue_unsent, *marks)

    def apply(self, changes: Sequence[Stamped], *, in_kafka: bool = False) -> None:
        """The changes must have been checked. Unless Kafka has them, they are marked as unsent."""
        _in_parts(changes, lambda part: self._change(part, in_kafka))

    def all_records(self) -> dict[str, Record]:
        records, unreadable = self._read_all()
        if unreadable:
            raise Damaged("some of its catalogue cannot be read")
        return records

    def overwrite(self, records: Mapping[str, Record]) -> None:
        """Makes these the whole catalogue, with their own stamps."""
        if self.faults():
            self.mend()

        def write(items: Sequence[str]) -> None:
            self._commit(items, lambda _: {item: records.get(item, _NO_RECORD) for item in items})

        _in_parts(list(self.all_records().keys() | records), write)

    def faults(self) -> int:
        """Counts unreadable records, and wrong members of the index. 0 if it changes meanwhile."""
        version = self.version()
        records, unreadable = self._read_all()
        wrong = _members(records) ^ self._indexed()
        return len(unreadable) + len(wrong) if self.version() == version else 0

    def mend(self) -> int:
        """Brings the index in line with the records. Deletes and counts the unreadable ones."""
        keys, commit = self._keys, Commit()
        version = self.version() or self._first_version()
        records, unreadable = self._read_all()
        right, indexed = _members(records), self._indexed()
        commit.command("HDEL", keys.catalogue, unreadable)
        self._index(commit, added=right - indexed, removed=indexed - right)
        # Without the list of changes, readers start afresh.
        commit.delete([keys.catalogue_changed])
        self._send(commit, version, records)
        return len(unreadable)

    def _read_all(self) -> tuple[dict[str, Record], list[bytes]]:
        stored, records = fields_of(self._client, self._keys.catalogue), {}
        for item, value in list(stored.items()):
            with suppress(msgspec.DecodeError, UnicodeError):
                records[item.decode()] = _decode_record(value)
                del stored[item]
        return records, list(stored)

    def _indexed(self) -> set[bytes]:
        found: set[bytes] = set()
        key, start, limit = self._keys.catalogue_index, b"-", ("LIMIT", 0, _MEMBERS_AT_ONCE)
        while part := call(self._client, "ZRANGEBYLEX", key, start, "+", *limit):
            found.update(part)
            start = b"(" + part[-1]
        return found

    def _records(self, items: Sequence[str]) -> list[Record]:
        values = values_in(self._client, self._keys.catalogue, items)
        return [_decode_record(value) if value else _NO_RECORD for value in values]

    def _change(self, changes: Sequence[Stamped], in_kafka: bool) -> None:
        def changed(before: dict[str, Record]) -> dict[str, Record]:
            after = dict(before)
            for stamp, change in changes:
                after[change.item] = after[change.item].after(stamp, change)
            return after

        self._commit(list({change.item: None for _, change in changes}), changed, in_kafka)

    def _commit(
        self,
        items: Sequence[str],
        changed: Callable[[dict[str, Record]], dict[str, Record]],
        in_kafka: bool = False,
    ) -> None:
        keys, commit = self._keys, Commit()
        version = self.version() or self._first_version()
        before = dict(zip(items, self._records(items), strict=True))
        after = changed(before)
        if after == before:
            return
        commit.command("HSET", keys.catalogue, pairs(after, map(_encode, after.values())))
        if not in_kafka:
            unsent = [item for item in items if after[item] != before[item]]
            marks = [secrets.token_hex(8)] * len(unsent)
            commit.command("HSET", keys.catalogue_unsent, pairs(unsent, marks))
        old, new = _members(before), _members(after)
        self._index(commit, added=new - old, removed=old - new)
        relabelled = [item for item in items if _labels(before[item]) != _labels(after[item])]
        step = _Step(_decode_version(version).token, relabelled)
        commit.command("LPUSH", keys.catalogue_changed, [_encode(step)])
        commit.command("LTRIM", keys.catalogue_changed, [0, _CHANGES_KEPT - 1])
        self._send(commit, version, after)

    def _index(self, commit: Commit, added: set[bytes], removed: set[bytes]) -> None:
        commit.command("ZREM", self._keys.catalogue_index, list(removed))
        commit.command("ZADD", self._keys.catalogue_index, pairs([0] * len(added), added))

    def _send(self, commit: Commit, version: bytes, written: Mapping[str, Record]) -> None:
        number, latest, _ = _decode_version(version)
        latest = max([latest, *(max(record.stamps) for record in written.values())])
        following = _encode(_Version(number + 1, latest, secrets.token_hex(8)))
        fence = self._keys.catalogue_version
        commit.send(self._client, fence, version.decode(), following.decode())

    def _first_version(self) -> bytes:
        """If another process sets its own first, the commit that expects this one is fenced."""
        version = _encode(_Version(0, 0, secrets.token_hex(8)))
        call(self._client, "SETNX", self._keys.catalogue_version, version)
        return version


def _in_parts(work: Sequence[T], commit: Callable[[Sequence[T]], None]) -> None:
    """So that readers get their turn."""
    done, size = 0, CHANGES_AT_ONCE
    while done < len(work):
        try:
            commit(work[done : done + size])
            done, size = done + size, min(2 * size, CHANGES_AT_ONCE)
        except Fenced:
            # Another change came between. A smaller part is less likely to be overtaken.
            size = max(size // 2, 1)


def _members(records: Mapping[str, Record]) -> set[bytes]:
    """What the index holds for these records."""
    return {f"{label}\0{item}".encode() for item in records for label in _labels(records[item])}


def _labels(record: Record) -> set[str]:
    entry = record.entry
    return {*entry.categories, HIDDEN} if entry.hidden else set(entry.categories)
