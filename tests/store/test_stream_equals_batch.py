import random
import threading

import pytest

from streamrec import Reader
from streamrec.errors import Unavailable
from streamrec.events.batch import DAY, Removal
from streamrec.store.commit import Commit
from streamrec.store.verify import verify
from streamrec.store.writer import Writer
from tests.cases import (
    START,
    assert_equals_reference,
    assert_facts_equal,
    in_random_batches,
    random_events,
    random_settings,
)
from tests.reference import Reference, batch_of


@pytest.fixture(autouse=True)
def _windows_of_both_lengths(monkeypatch, request):
    seed = getattr(request.node, "callspec", None) and request.node.callspec.params.get("seed")
    if seed is not None:
        monkeypatch.setattr("streamrec.store.writer.SHORT_WINDOW", [2, 6, 12, 32][seed % 4])


def stream(rng, writer, reader, batches):
    """Writes batches, with refreshes, restarts and reads in between, and lets it settle."""
    writer.load()
    for batch in batches:
        writer.write(batch)
        if rng.random() < 0.5:
            writer.refresh(rng.choice([1e-6, 1e-4, 0.01]))
        if rng.random() < 0.15:
            writer.load()
        reader.recommend(f"u{rng.randrange(25)}", n=50)
    if rng.random() < 0.3:
        writer.settle()
    while not writer.settled:
        writer.refresh(rng.choice([1e-5, 1e-3]))


@pytest.mark.parametrize("caps", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_any_order_batching_duplication_and_restart(client, namespace, seed, caps):
    rng, reader = random.Random(seed), Reader(client, namespace)
    events = random_events(rng)
    with Writer(client, namespace, random_settings(rng, caps)) as writer:
        stream(rng, writer, reader, map(batch_of, in_random_batches(rng, events)))
    assert_equals_reference(client, namespace, Reference(events, writer.engine.settings), reader)


@pytest.mark.parametrize("seed", range(4))
def test_facts_are_exact_at_every_commit(client, namespace, seed):
    rng, reader, so_far = random.Random(seed), Reader(client, namespace), []
    with Writer(client, namespace, random_settings(rng, caps=seed % 2)) as writer:
        writer.load()
        for events in in_random_batches(rng, random_events(rng, 150)):
            writer.write(batch_of(events))
            so_far += events
            assert_facts_equal(reader, Reference(so_far, writer.engine.settings))
            assert verify(client, namespace).differences == {}


@pytest.mark.parametrize("seed", range(4))
def test_ingests_add_up(client, namespace, seed):
    rng = random.Random(seed)
    events, settings = random_events(rng), random_settings(rng, caps=seed % 2)
    with Writer(client, namespace, settings) as writer:
        writer.ingest([batch_of(events[:100]), batch_of(events[100:200])])
    with Writer(client, namespace) as writer:
        writer.ingest([batch_of(events[150:])])
    assert writer.engine.settings.pknn.k == settings["pknn.k"]
    assert_equals_reference(client, namespace, Reference(events, writer.engine.settings))


@pytest.mark.parametrize("caps", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_removals_in_any_order(client, namespace, seed, caps):
    rng, reader = random.Random(seed), Reader(client, namespace)
    events = random_events(rng)
    removals = [
        Removal(*rng.choice([(user, None), (None, item), (user, item)]), time + days * DAY)
        for (user, item, time), days in zip(rng.sample(events, 9), [0, 5, 99] * 3, strict=True)
    ]
    batches = list(map(batch_of, in_random_batches(rng, events)))
    for removal in removals:
        rng.choice(batches).removals.append(removal)
    with Writer(client, namespace, random_settings(rng, caps)) as writer:
        stream(rng, writer, reader, batches)
    remaining = [
        (user, item, time)
        for user, item, time in events
        if not any(u in (None, user) and i in (None, item) and time <= t for u, i, t in removals)
    ]
    assert_equals_reference(client, namespace, Reference(remaining, writer.engine.settings), reader)


@pytest.mark.parametrize("caps", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_expiry(client, namespace, seed, caps):
    rng, reader = random.Random(seed), Reader(client, namespace)
    events = sorted(random_events(rng, 500), key=lambda event: event[2] + rng.gauss(0, 4 * DAY))
    batches = [batch_of(events[start : start + 17]) for start in range(0, len(events), 17)]
    with Writer(client, namespace, random_settings(rng, caps) | {"retain": "9d"}) as writer:
        stream(rng, writer, reader, [*batches, batches[0]])
    now = max(time for _, _, time in events)
    remaining = [event for event in events if event[2] >= now - 9 * DAY]
    assert_equals_reference(client, namespace, Reference(remaining, writer.engine.settings), reader)


@pytest.mark.parametrize("settings", [{"pknn.k": 5}, {"pknn.k": 9, "pknn.q": 0.4, "pknn.a": 1}])
def test_large_counts_and_compacted_values(client, namespace, settings, monkeypatch):
    """Counts beyond one cell and beyond the exact part of the grid of bounds."""
    if "pknn.q" in settings:
        monkeypatch.setattr("streamrec.store.count_writes._SMALL_CATALOGUE", 0)
        monkeypatch.setattr("streamrec.store.count_rows._WORTH_PACKING", 40)
    rng = random.Random(0)
    events = [
        (f"u{rng.randrange(400)}", f"i{int(25 * rng.random() ** 2)}", START + n * DAY // 100)
        for n in range(6000)
    ]
    with Writer(client, namespace, settings | {"max_history": 10, "next.max_users": 50}) as writer:
        writer.load()
        for start in range(0, len(events), 150):
            writer.write(batch_of(events[start : start + 150]))
        writer.settle()
    reference = Reference(events, writer.engine.settings)
    assert reference.shared("i0", "i1") > 127
    rows = client.mget(client.keys(f"{namespace}:*:c:*"))
    assert any(row.startswith(b"\x28\xb5\x2f\xfd") for row in rows) == ("pknn.q" in settings)
    assert_equals_reference(client, namespace, reference)


def test_a_crawler_leaves_no_trail_of_counts(client, namespace):
    events = [("crawler", f"i{n}", START + n) for n in range(6000)]
    with Writer(client, namespace, {"max_history": 200}) as writer:
        writer.load()
        for start in range(0, len(events), 50):
            writer.write(batch_of(events[start : start + 50]))
        writer.settle()
        assert writer.engine.facts.counts.room.sum() < 10 * 200**2
    assert not client.keys(f"{namespace}:*:c:*")
    reader = Reader(client, namespace)
    assert [reader.cooccurrence("i5999", other) for other in ("i5800", "i5799")] == [1, 0]
    assert verify(client, namespace).differences == {}


def test_no_commit_overtakes_one_that_failed(client, namespace, monkeypatch):
    send, both_queued = Commit.send, threading.Event()

    def fail_once(*_):
        monkeypatch.setattr(Commit, "send", send)
        both_queued.wait(10)
        raise Unavailable("Redis refused a command")

    with Writer(client, namespace) as writer:
        writer.load()
        monkeypatch.setattr(Commit, "send", fail_once)
        for offset, user in enumerate(["ana", "ben"]):
            writer.write(batch_of([(user, "tent", START)]), {"offset": offset}, lag=10**6)
        both_queued.set()
        with pytest.raises(Unavailable):
            writer.write(batch_of([]))
        writer.load()
        assert (writer.positions, writer.head.events) == ({}, 0)
