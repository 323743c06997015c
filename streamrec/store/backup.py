"""Copying a namespace out of Redis, beside a running consumer too, and back into it."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from streamrec.engine.log import Log
from streamrec.engine.tombstones import Tombstones
from streamrec.errors import Damaged, StreamrecError
from streamrec.models.learned import Learned
from streamrec.settings import override
from streamrec.store import inbox
from streamrec.store.catalogue import Record, StoredCatalogue
from streamrec.store.commit import Commit, pairs
from streamrec.store.connection import Client
from streamrec.store.drop import delete_shard, stored_shards
from streamrec.store.head import FORMAT, GenerationGone, Head, find_head, read_head
from streamrec.store.keys import Keys
from streamrec.store.load import Stored
from streamrec.store.rejected import add_rejected, without_forgotten
from streamrec.store.removal import take_back
from streamrec.store.snapshot import ShardReader, Snapshot, tombstones_in
from streamrec.store.writer import Writer

_TRIES = 3


@dataclass
class Backup(Snapshot):
    catalogue: dict[str, Record]


def back_up(client: Client, namespace: str) -> Backup:
    """Every shard holds all events up to its own offsets, so the first one is enough.

    The offsets are read before the events, and removals after them. Whatever a consumer does in
    between is therefore either included, or read from Kafka again, where a repeat changes nothing.
    """
    keys = Keys(namespace)
    for _ in range(_TRIES):
        reader = ShardReader(client, keys, read_head(client, keys))
        notes, flaws = reader.notes(), reader.flaws
        # This head is no older than the offsets.
        head = read_head(client, keys)
        log = ShardReader(client, keys, head).log()
        notes.tombstones = tombstones_in(client, [Keys(namespace, n) for n in range(head.shards)])
        later = read_head(client, keys)
        if (later.generation, later.epoch) != (reader.head.generation, reader.head.epoch):
            continue
        if later.updates == head.updates and len(log.events().times) != head.events:
            flaws.append("events")
        if flaws:
            raise Damaged(f"some of its {flaws[0]} cannot be read")
        tombstones, events = Tombstones(notes.key, notes.tombstones), log.events()
        log.parts = [events.take(~tombstones.cover(events, log.users, log.items))]
        notes.last_rejected = without_forgotten(notes.last_rejected, tombstones)
        notes.horizon = later.horizon
        return Backup(notes, log.renumbered(), StoredCatalogue(client, namespace).all_records())
    raise GenerationGone


def restore(
    client: Client,
    namespace: str,
    backup: Backup,
    settings: Mapping[str, Any] = {},
    *,
    replacing: bool = False,
) -> None:
    """What was taken back in the namespace that is replaced stays taken back."""
    chosen = override(backup.notes.settings, settings)
    notes = replace(backup.notes, settings=chosen, imported_at=time.time())
    if chosen.retain != backup.notes.settings.retain:
        notes.horizon = None
    first, shards = Keys(namespace), range(notes.settings.shards)
    former = stored_shards(client, namespace)
    with ExitStack() as stack:
        numbers = sorted({*former, *shards})
        writers = {n: stack.enter_context(Writer(client, namespace, shard=n)) for n in numbers}
        # Reading the head also refuses a newer format, whose tombstones might not be found.
        if (find_head(client, first) or former) and not replacing:
            raise StreamrecError(
                f"The namespace {namespace!r} is not empty: add --replace, or name another with "
                "--namespace"
            )
        tombstones = Tombstones(notes.key, notes.tombstones)
        tombstones.add(tombstones_in(client, [Keys(namespace, n) for n in numbers]))
        notes.tombstones = tombstones.cutoffs
        # The first shard goes last, since its head is what makes a namespace exist.
        for n in reversed(shards):
            if n == 0:
                StoredCatalogue(client, namespace).overwrite(backup.catalogue)
            write_shard(writers[n], Keys(namespace, n), Snapshot(notes, backup.log))
        for n in former.difference(shards):
            delete_shard(client, Keys(namespace, n))
    # A `forget` that came meanwhile knew only the former shards.
    if requests := inbox.waiting(client, first):
        take_back(client, namespace, requests)


def write_shard(writer: Writer, keys: Keys, snapshot: Snapshot) -> None:
    """Builds a new generation from the snapshot, which stays as it is."""
    notes = snapshot.notes
    head = Head(FORMAT, generation="", key=notes.key, shards=notes.settings.shards)
    head.horizon, head.rejected, head.ignored = notes.horizon, notes.rejected, notes.ignored
    head.imported_at = notes.imported_at
    tombstones, last = Tombstones(notes.key, notes.tombstones), Commit()
    last.delete([keys.tombstones, keys.rejected])
    last.command("HSET", keys.tombstones, pairs(notes.tombstones, notes.tombstones.values()))
    add_rejected(last, keys, notes.last_rejected, tombstones)
    learned = Learned() if keys.shard else notes.learned
    stored = Stored(head, notes.settings, Log().joined(snapshot.log), tombstones, learned)
    writer.replace(stored, notes.positions, last)
    writer.unload()
