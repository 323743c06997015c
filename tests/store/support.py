"""A small namespace with something of every kind, and a look at all that Redis holds."""

import random
import re
from itertools import product
from pathlib import Path

import pytest

from streamrec import Reader
from streamrec.errors import NamespaceBusy, Unavailable
from streamrec.events.batch import DAY, Rejection
from streamrec.events.entries import CatalogueChange
from streamrec.serving.catalogue import change_catalogue
from streamrec.serving.status import status
from streamrec.settings import Settings
from streamrec.store.backup import back_up, restore
from streamrec.store.catalogue import StoredCatalogue
from streamrec.store.connection import connect
from streamrec.store.drop import drop, stored_shards
from streamrec.store.head import read_head, read_settings
from streamrec.store.keys import GenerationKeys, Keys
from streamrec.store.namespace import ingest
from streamrec.store.removal import take_back, tombstone_for
from streamrec.store.writer import Writer
from tests.cases import START, assert_equals_reference, random_events, random_settings
from tests.reference import Reference, batch_of

EVENTS = random_events(random.Random(0), 150, users=12, items=15)
REMAINING = [event for event in EVENTS if event[0] != "u3"]
NEW = "u1", "new", START + 41 * DAY
SETTINGS = random_settings(random.Random(0), caps=False)
REJECTION = Rejection("the item is missing", "log.csv:7", "u5,,1700000000")


def fill(client, namespace, events=EVENTS, **settings):
    """Forgets u3, which leaves REMAINING of EVENTS."""
    batch = batch_of(events, rejected=[REJECTION], ignored=2)
    ingest(client, namespace, SETTINGS | settings, [batch])
    categorise(client, namespace, CatalogueChange("i1", "Tent", ["camping"]))
    forget(client, namespace, "u3")


def forget(client, namespace, user):
    take_back(client, namespace, tombstone_for(client, namespace, user, None))


def categorise(client, namespace, *changes):
    change_catalogue(Settings(namespace=namespace), client, changes)


def generation_of(client, namespace, shard=0):
    keys = Keys(namespace, shard)
    return GenerationKeys(keys, read_head(client, keys).generation)


def assert_holds(client, namespace, events, reader=None):
    reference = Reference(events, read_settings(client, generation_of(client, namespace)))
    assert_equals_reference(client, namespace, reference, reader or Reader(client, namespace))
    assert status(client, namespace)["events"] == len(set(events))


def dump(client, namespace):
    """Each key with its type and contents."""
    readers = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": lambda key: sorted(client.smembers(key)),
        b"zset": lambda key: client.zrange(key, 0, -1),
    }
    kinds = {key: client.type(key) for key in client.scan_iter(f"{namespace}:*", count=1000)}
    return {
        key: (kind.decode(), readers[kind](key))
        for key, kind in sorted(kinds.items())
        if not key.endswith(b"}:lease")
    }


def written(client, reader, namespace):
    """Tries to add NEW and to read it back."""
    try:
        with Writer(client, namespace) as writer:
            writer.load()
            writer.write(batch_of([NEW]))
            writer.settle()
        return reader.history(NEW[0], 1) == [NEW[1]]
    except Unavailable:
        return False


def grant(nodes, cluster=False):
    """Creates the users of docs/redis.md, and returns the reader's URL and the writer's."""
    manual = (Path(__file__).parents[2] / "docs" / "redis.md").read_text()
    more = re.findall(r"^\+cluster.*", manual, re.MULTILINE)[0].split() if cluster else []
    for rule, node in product(re.findall(r"^ACL SETUSER .*", manual, re.MULTILINE), nodes):
        assert node.ask(*rule.split(), *more) == "OK"
    return [f"redis://{user}:PASSWORD@{nodes[0].address}" for user in ("reader", "writer")]


def use_every_right(reader_url, writer_url):
    """Takes the namespace `shop` through its whole life."""
    reading, writing, reader = connect(reader_url), connect(writer_url), Reader(reader_url, "shop")
    fill(writing, "shop", shards=2)
    restore(writing, "shop", back_up(reading, "shop"), {"shards": 1}, replacing=True)
    assert [r.item for r in reader.recommend(category="camping")] == ["i1"]
    categorise(writing, "shop", CatalogueChange("i1", categories=[]))
    catalogue = StoredCatalogue(writing, "shop")
    catalogue.mark_sent(catalogue.unsent(10))
    assert not reader.recommend(category="camping")
    assert written(writing, reader, "shop")
    assert_holds(reading, "shop", [*REMAINING, NEW], reader)
    with Writer(writing, "shop"), pytest.raises(NamespaceBusy):
        drop(writing, "shop")
    assert drop(writing, "shop")
    assert not stored_shards(writing, "shop")
