"""Loading a generation's events, from which the engine computes all other facts again."""

import secrets
from typing import NamedTuple

import numpy as np

from streamrec.engine.ids import GONE, Ids
from streamrec.engine.log import Events, Log
from streamrec.engine.tombstones import Tombstones
from streamrec.errors import Damaged
from streamrec.models.learned import Learned
from streamrec.models.settings import ModelSettings
from streamrec.progress import progress
from streamrec.store import codec
from streamrec.store.connection import Client, call, fields_of, values_of
from streamrec.store.head import FORMAT, Head, decode_head, read_learned, read_settings
from streamrec.store.keys import GenerationKeys, Keys, numbered

_USERS_AT_ONCE = 20_000


class Stored(NamedTuple):
    """All that a shard holds and that cannot be computed again."""

    head: Head
    settings: ModelSettings
    log: Log
    tombstones: Tombstones
    learned: Learned


def load_stored(client: Client, keys: Keys, head: Head) -> Stored:
    generation = GenerationKeys(keys, head.generation)
    return Stored(
        head,
        read_settings(client, generation),
        load_log(client, generation, head),
        load_tombstones(client, keys, head),
        read_learned(client, generation),
    )


def blank(client: Client, keys: Keys, shards: int) -> Stored:
    """A shard that has never been written. It takes its settings from the first, if that exists."""
    first = Keys(keys.namespace)
    settings = ModelSettings(shards=shards)
    if stored := call(client, "GET", first.head):
        generation = GenerationKeys(first, decode_head(stored, first).generation)
        settings = read_settings(client, generation)
    head = Head(FORMAT, generation="", key=secrets.token_hex(16), shards=shards)
    return Stored(head, settings, Log(), load_tombstones(client, keys, head), Learned())


def load_log(client: Client, keys: GenerationKeys, head: Head) -> Log:
    users = Ids("user", _names(client, keys.user_names, head.user_numbers))
    items = Ids("item", _names(client, keys.item_names, head.item_numbers))
    log = Log(users, items)
    numbers = np.fromiter(users.values(), np.int64, len(users))
    with progress("Loading", head.events) as bar:
        for start in range(0, len(numbers), _USERS_AT_ONCE):
            part = numbers[start : start + _USERS_AT_ONCE]
            values = values_of(client, numbered(keys.events, part.tolist()))
            table, offsets = codec.join(values, codec.TIMED)
            columns = table["number"].astype(np.int64), table["time"].astype(np.int64)
            log.parts.append(Events(part.repeat(np.diff(offsets)), *columns))
            bar.update(len(table))
    events = log.events()
    found = len(users), len(items), len(events.times)
    if found != (head.users, head.items, head.events):
        raise Damaged("some of its ids or events are missing")
    if not np.isin(events.items, np.fromiter(items.values(), np.int64), kind="table").all():
        raise Damaged("an event names an unknown item")
    return log


def load_tombstones(client: Client, keys: Keys, head: Head) -> Tombstones:
    stored = fields_of(client, keys.tombstones)
    return Tombstones(head.key, {code.decode(): int(until) for code, until in stored.items()})


def _names(client: Client, key: bytes, count: int) -> list[str]:
    stored = {int(number): name.decode() for number, name in fields_of(client, key).items()}
    return [stored.get(number, GONE) for number in range(count)]
