import random

import pytest

from streamrec import Reader
from streamrec.errors import SettingsError
from streamrec.serving.status import status
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.removal import take_back, tombstone_for
from tests.cases import (
    START,
    assert_equals_reference,
    in_random_batches,
    random_events,
    random_settings,
)
from tests.reference import Reference, batch_of


@pytest.mark.parametrize("seed", range(6))
def test_shards_that_read_in_different_orders_give_the_scores_of_one(client, namespace, seed):
    rng, reader = random.Random(seed), Reader(client, namespace)
    events = random_events(rng)
    settings = random_settings(rng, caps=seed % 2) | {"shards": rng.choice([2, 4])}
    with owning_all(client, namespace, settings) as writers:
        for writer in writers:
            writer.load()
        for writer in writers:
            for batch in in_random_batches(rng, events):
                writer.write(batch_of(batch))
                writer.refresh(1e-4)
                reader.recommend(f"u{rng.randrange(25)}", n=50)
            writer.settle()
    assert_equals_reference(client, namespace, Reference(events, writer.engine.settings), reader)


def test_ingest_and_removal_reach_every_shard(client, namespace):
    rng, reader = random.Random(0), Reader(client, namespace)
    events, settings = random_events(rng), random_settings(rng, caps=False) | {"shards": 3}
    ingest(client, namespace, settings, [batch_of(events[:200])])
    reader.recommend("u1")
    ingest(client, namespace, {}, [batch_of(events[200:])])
    for user, item in (("u1", None), (None, "i2")):
        take_back(client, namespace, tombstone_for(client, namespace, user, item))
    with owning_all(client, namespace, {}) as writers:
        writers[0].load()
    remaining = [event for event in events if event[0] != "u1" and event[1] != "i2"]
    reference = Reference(remaining, writers[0].engine.settings)
    assert_equals_reference(client, namespace, reference, reader)
    assert status(client, namespace)["users"] == len(reference.users)
    assert sorted(user for user, _ in reader.export()) == reference.users


def test_an_item_is_seen_as_soon_as_any_shard_has_the_event(client, namespace):
    ingest(client, namespace, {"shards": 2}, [batch_of(random_events(random.Random(0)))])
    reader = Reader(client, namespace)
    first = reader.recommend("u9")[0].item
    with owning_all(client, namespace, {}) as writers:
        writers[1].load()
        writers[1].write(batch_of([("u9", first, START), ("u9", "brand new", START)]))
    assert {first, "brand new"}.isdisjoint(r.item for r in reader.recommend("u9", n=99))


def test_the_number_of_shards_is_fixed(client, namespace):
    ingest(client, namespace, {"shards": 2}, [batch_of([("ana", "tent", START)])])
    with pytest.raises(SettingsError, match="shards=2"):
        ingest(client, namespace, {"shards": "3"}, [])
