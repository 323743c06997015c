"""Rebuilding the shards that differ from their stored events."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from streamrec.errors import EmptyNamespace
from streamrec.settings import override
from streamrec.store.backup import write_shard
from streamrec.store.catalogue import StoredCatalogue
from streamrec.store.connection import Client
from streamrec.store.head import read_head
from streamrec.store.keys import Keys
from streamrec.store.namespace import owning_all
from streamrec.store.snapshot import ShardReader, Snapshot, tombstones_in
from streamrec.store.verify import verify_shard


@dataclass
class Repair:
    """How many values of each kind were wrong, and how many could not be made again."""

    repaired: dict[str, int]
    lost: dict[str, int]


def repair(client: Client, namespace: str, settings: Mapping[str, Any] = {}) -> Repair:
    """`settings` stand in for the namespace's own, if those are lost."""
    # This also refuses a mistyped namespace.
    shards = [Keys(namespace, n) for n in range(read_head(client, Keys(namespace)).shards)]
    repaired: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    with owning_all(client, namespace, settings) as writers:
        for writer, keys in zip(writers, shards, strict=True):
            if differences := _differences(client, keys):
                snapshot, missing = _best_copy(client, keys, shards)
                notes = snapshot.notes
                if "settings" in missing:
                    notes.settings = override(notes.settings, settings)
                notes.tombstones = tombstones_in(client, shards)
                # An earlier time, from another shard, would look like a lost `ingest`.
                notes.imported_at = notes.imported_at and time.time()
                write_shard(writer, keys, snapshot)
                repaired += differences
                lost |= missing
    catalogue = StoredCatalogue(client, namespace)
    if faults := catalogue.faults():
        repaired["catalogue"] = faults
        lost["catalogue entries"] = catalogue.mend()
    return Repair(dict(repaired), dict(+lost))


def _differences(client: Client, keys: Keys) -> Counter[str]:
    try:
        return Counter(verify_shard(client, keys).differences)
    except EmptyNamespace:
        return Counter(shards=1)


def _best_copy(client: Client, own: Keys, shards: list[Keys]) -> tuple[Snapshot, Counter[str]]:
    """Every shard holds all events, with its own offsets, so a whole one stands in for any."""
    best = None
    for keys in sorted(shards, key=lambda keys: keys is not own):
        try:
            copy = _salvaged(client, keys)
        except EmptyNamespace:
            continue
        if best is None or copy[1].total() < best[1].total():
            best = copy
        if not best[1]:
            break
    assert best, "The first shard has a head"
    return best


def _salvaged(client: Client, keys: Keys) -> tuple[Snapshot, Counter[str]]:
    head = read_head(client, keys)
    reader = ShardReader(client, keys, head)
    notes, log = reader.notes(), reader.log()
    missing = Counter(events=head.events, users=head.users, items=head.items)
    missing -= Counter(events=len(log.events().times), users=len(log.users), items=len(log.items))
    return Snapshot(notes, log), missing + Counter(reader.flaws)
