"""The catalogue in Redis. It is keyed by item id, so it outlives generations.

Any process may change it. Each field keeps the stamp of its last change and the later stamp wins,
so a change may be applied again, and in any order.
"""

import secrets
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from streamrec.errors import Fenced
from streamrec.events.batch import SECOND
from streamrec.events.entries import CatalogueChange, CatalogueEntry
from streamrec.store.commit import Commit
from streamrec.store.connection import Client, call, values_in
from streamrec.store.keys import Keys

# The index lists each item under its labels: its categories, and this one if it is hidden.
HIDDEN = ""
CHANGES_AT_ONCE = 500
_CHANGES_KEPT = 256
_MEMBERS_AT_ONCE = 5_000


class Stamped(NamedTuple):
    stamp: int
    change: CatalogueChange


class _Record(NamedTuple):
    entry: CatalogueEntry = CatalogueEntry()
    stamps: tuple[int, ...] = (0, 0, 0)

    def after(self, stamp: int, change: CatalogueChange) -> "_Record":
        fields = [
            (new, stamp) if new is not None and stamp > since else (old, since)
            for new, old, since in zip(change[1:], self.entry, self.stamps, strict=True)
        ]
        values, stamps = zip(*fields, strict=True)
        return _Record(CatalogueEntry(*values), stamps)


class _Version(NamedTuple):
    number: int
    stamp: int  # the latest of any change
    # Tells this version from another of the same number, which a rewind of Redis has undone.
    token: str


class _Step(NamedTuple):
    """An entry of the list of changes."""

    previous: str
    items: list[str]


_NO_RECORD = _Record()
_decode_record = msgspec.json.Decoder(_Record).decode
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

    def apply(self, changes: Sequence[Stamped]) -> None:
        """In parts, so that readers get their turn. The changes must have been checked."""
        done, size = 0, CHANGES_AT_ONCE
        while done < len(changes):
            try:
                self._commit(changes[done : done + size])
                done, size = done + size, min(2 * size, CHANGES_AT_ONCE)
            except Fenced:
                # Another change came between. A smaller part is less likely to be overtaken.
                size = max(size // 2, 1)

    def _records(self, items: Sequence[str]) -> list[_Record]:
        values = values_in(self._client, self._keys.catalogue, items)
        return [_decode_record(value) if value else _NO_RECORD for value in values]

    def _commit(self, changes: Sequence[Stamped]) -> None:
        keys = self._keys
        version = self.version() or self._first_version()
        items = list({change.item: None for _, change in changes})
        before = dict(zip(items, self._records(items), strict=True))
        after = dict(before)
        for stamp, change in changes:
            after[change.item] = after[change.item].after(stamp, change)
        if after == before:
            return
        commit, relabelled = self._writes(before, after)
        number, latest, token = _decode_version(version)
        latest = max(latest, *(stamp for stamp, _ in changes))
        commit.command("LPUSH", keys.catalogue_changed, [_encode(_Step(token, relabelled))])
        commit.command("LTRIM", keys.catalogue_changed, [0, _CHANGES_KEPT - 1])
        following = _encode(_Version(number + 1, latest, secrets.token_hex(8)))
        commit.send(self._client, keys.catalogue_version, version.decode(), following.decode())

    def _first_version(self) -> bytes:
        """If another process sets its own first, the commit that expects this one is fenced."""
        version = _encode(_Version(0, 0, secrets.token_hex(8)))
        call(self._client, "SETNX", self._keys.catalogue_version, version)
        return version

    def _writes(
        self, before: dict[str, _Record], after: dict[str, _Record]
    ) -> tuple[Commit, list[str]]:
        """The commit, and the items whose labels it changes."""
        fields: list[str | bytes] = []
        added: list[str | int] = []
        removed, relabelled = [], []
        for item, record in after.items():
            fields += item, _encode(record)
            old, new = _labels(before[item].entry), _labels(record.entry)
            if old != new:
                relabelled.append(item)
                removed += [f"{label}\0{item}" for label in old - new]
                for label in new - old:
                    added += 0, f"{label}\0{item}"
        commit = Commit()
        commit.command("HSET", self._keys.catalogue, fields)
        commit.command("ZREM", self._keys.catalogue_index, removed)
        commit.command("ZADD", self._keys.catalogue_index, added)
        return commit, relabelled


def _labels(entry: CatalogueEntry) -> set[str]:
    return {*entry.categories, HIDDEN} if entry.hidden else set(entry.categories)
