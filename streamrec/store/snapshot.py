"""Reading all that a shard holds and that cannot be computed again, whatever state it is in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamrec.engine.ids import GONE, Ids
from streamrec.engine.jit import Array
from streamrec.engine.log import Events, Log
from streamrec.engine.tombstones import Tombstones, names_a_pair
from streamrec.events.batch import Rejection
from streamrec.models.learned import Learned
from streamrec.models.settings import ModelSettings
from streamrec.progress import progress
from streamrec.store import codec, inbox
from streamrec.store.connection import Client, fields_of, values_of
from streamrec.store.head import GenerationGone, Head, read_learned, read_positions, read_settings
from streamrec.store.keys import GenerationKeys, Keys, named, numbered
from streamrec.store.rejected import read_rejected

T = TypeVar("T")
_USERS_AT_ONCE = 20_000


class Notes(msgspec.Struct):
    """What goes with the events."""

    settings: ModelSettings
    learned: Learned
    key: str
    tombstones: dict[str, int]
    horizon: int | None
    positions: dict[str, Any]
    last_rejected: list[Rejection]  # oldest first
    rejected: int
    ignored: int
    imported_at: float


@dataclass
class Snapshot:
    notes: Notes
    log: Log


class ShardReader:
    """Reads what can be read, and lists in `flaws` what could not."""

    def __init__(self, client: Client, keys: Keys, head: Head) -> None:
        self._client, self._keys, self.head = client, keys, head
        self._generation = GenerationKeys(keys, head.generation)
        self.flaws: list[str] = []

    def notes(self) -> Notes:
        client, keys, head = self._client, self._keys, self.head
        settings = self._attempt("settings", lambda: read_settings(client, self._generation))
        learned = self._attempt("learned weights", lambda: read_learned(client, self._generation))
        positions = self._attempt("Kafka offsets", lambda: dict(read_positions(client, keys)))
        rejected = self._attempt("rejected rows", lambda: read_rejected(client, keys))
        return Notes(
            settings or ModelSettings(shards=head.shards),
            learned or Learned(),
            head.key,
            tombstones_in(client, [keys], lambda: self.flaws.append("tombstones")),
            head.horizon,
            positions or {},
            (rejected or [])[::-1],
            head.rejected,
            head.ignored,
            head.imported_at,
        )

    def log(self) -> Log:
        """The events of the users that the head knows. A writer may be adding and removing more."""
        keys = self._generation
        users = self._ids("user", keys.user_names, keys.user_numbers)
        numbers = np.fromiter(users.values(), np.int64, len(users))
        numbers = numbers[numbers < self.head.user_numbers]
        with progress("Reading", self.head.events) as bar:
            parts = []
            for start in range(0, len(numbers), _USERS_AT_ONCE):
                parts.append(self._events(users, numbers[start : start + _USERS_AT_ONCE]))
                bar.update(len(parts[-1].times))
        # After the events, so that every item that is still there has its name.
        items = self._ids("item", keys.item_names, keys.item_numbers)
        events = Events.join(parts)
        known = np.isin(events.items, np.fromiter(items.values(), np.int64, len(items)))
        return Log(users, items, [events.take(known)]).renumbered()

    def _events(self, users: Ids, numbers: Array) -> Events:
        values = values_of(self._client, numbered(self._generation.events, numbers.tolist()))
        broken = [n for n, value in enumerate(values) if not _is_whole(value)]
        # A history still has the last time of each of the user's items.
        histories = named(self._generation.history, users.names_of(numbers[broken]))
        for n, history in zip(broken, values_of(self._client, histories), strict=True):
            values[n] = history if _is_whole(history) else None
        table, offsets = codec.join(values, codec.TIMED)
        columns = table["number"].astype(np.int64), table["time"].astype(np.int64)
        return Events(numbers.repeat(np.diff(offsets)), *columns)

    def _ids(self, role: str, names_key: bytes, numbers_key: bytes) -> Ids:
        """Each id is stored both ways round, so one table fills the gaps in the other."""
        names = {number: name for name, number in fields_of(self._client, numbers_key).items()}
        names |= fields_of(self._client, names_key)
        found = {int(n): name.decode(errors="replace") for n, name in names.items() if n.isdigit()}
        return Ids(role, (found.get(n, GONE) for n in range(max(found, default=-1) + 1)))

    def _attempt(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except (msgspec.DecodeError, GenerationGone, TypeError, ValueError):
            self.flaws.append(what)
            return None


def tombstones_in(
    client: Client, shards: Iterable[Keys], on_unreadable: Callable[[], None] = lambda: None
) -> dict[str, int]:
    """The latest cut-offs of these shards, with those that still wait in their inboxes."""
    found = Tombstones(key="")
    for keys in shards:
        # The inbox first, since a tombstone moves from there to the table.
        found.add(inbox.waiting(client, keys))
        cutoffs = {}
        for code, until in fields_of(client, keys.tombstones).items():
            try:
                names_a_pair(code.decode())
                cutoffs[code.decode()] = int(until)
            except ValueError:
                on_unreadable()
        found.add(cutoffs)
    return found.cutoffs


def _is_whole(value: bytes | None) -> bool:
    return bool(value and len(value) % codec.TIMED.itemsize == 0)
