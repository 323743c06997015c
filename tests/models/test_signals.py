"""Blend's signals one at a time."""

import random

import pytest

from streamrec import Reader
from streamrec.engine.engine import Engine
from streamrec.engine.view import EngineView
from streamrec.events.batch import DAY, HOUR, SECOND, Removal
from streamrec.models.rows import unpacked
from streamrec.models.settings import ModelSettings
from streamrec.models.state import Kind
from streamrec.models.weights import STARTING_WEIGHTS
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.writer import Writer
from tests.cases import START, assert_equals_reference, random_events
from tests.reference import Reference, batch_of


def walk(user, items, start=START):
    return [(user, item, start + step * SECOND) for step, item in enumerate(items)]


def reader_with(client, namespace, signal, events):
    ingest(client, namespace, {f"blend.weights.{signal}": 1}, [batch_of(events)])
    return Reader(client, namespace)


def blended(reader, *user, **more):
    return [r.item for r in reader.recommend(*user, n=50, **more) if r.source == "blend"]


@pytest.mark.parametrize("signal", ["lookalike", "lookalike_next"])
def test_lookalikes_tell_apart_what_one_item_alone_cannot(client, namespace, signal):
    paths = {"tent": "stove", "laptop": "mouse"}
    events = [
        event
        for first, last in paths.items()
        for n in range(60)
        for event in walk(f"{first}{n}", [first, "battery", last])
    ]
    reader = Reader(client, namespace)
    with Writer(client, namespace, {f"blend.weights.{signal}": 1}) as writer:
        writer.load()
        writer.write(batch_of(events))
        for first, last in paths.items():
            writer.write(batch_of(walk(first, [first, "battery"])))
            # The row came with her own commit: nothing has been refreshed.
            assert blended(reader, first) == [last]
            assert blended(reader, first, items=[first]) == []
        writer.write(batch_of([("tent", "mouse", START + 2 * SECOND)]), lag=10**6)
        writer.write(batch_of([]))
        assert blended(reader, "tent") == []
        writer.settle()
        assert blended(reader, "tent")


@pytest.mark.parametrize(("hers", "first"), [("abcd", "x"), ("cbad", "y")])
def test_lookalike_next_follows_those_who_went_in_her_order(client, namespace, hers, first):
    events = walk("ana", hers) + walk("bo", "abcdx") + walk("cy", "cbady")
    assert blended(reader_with(client, namespace, "lookalike_next", events), "ana")[0] == first


def test_a_circle_names_what_it_has_had_lately(client, namespace):
    events = walk("ana", ["tent"]) + walk("bo", ["tent", "stove"])
    events += [("bo", "kite", START + 90 * DAY), ("stranger", "mouse", START + 90 * DAY)]
    assert blended(reader_with(client, namespace, "circle", events), "ana") == ["kite", "stove"]


@pytest.mark.parametrize(("gap", "first"), [(SECOND, "stove"), (HOUR, "mouse")])
def test_a_burst_goes_by_the_clock(client, namespace, gap, first):
    events = [event for n in range(20) for event in walk(f"u{n}", ["tent", "stove"])]
    events += walk("bo", ["laptop", "mouse"])
    events += [("ana", "tent", START), ("ana", "laptop", START + gap)]
    assert blended(reader_with(client, namespace, "next_burst", events), "ana")[0] == first


def test_siblings_follow_the_ids_as_items_come_and_go(client, namespace):
    ids = ["axe", "tent-9", "tent-10", "tent-100", "zip"]
    reader = Reader(client, namespace)
    with Writer(client, namespace, {"blend.weights.siblings": 1}) as writer:
        writer.ingest([batch_of([(f"only-{item}", item, START) for item in ids])])
        assert blended(reader, items=["axe"]) == ids[1:]
        writer.write(batch_of([("ana", "tent-11", START)]))
        writer.settle()
        assert blended(reader, items=["axe"]) == ["tent-9", "tent-10", "tent-11", *ids[3:]]
        writer.write(batch_of([], removals=[Removal(None, "tent-9", START)]))
        writer.settle()
        assert blended(reader, items=["axe"]) == ["tent-10", "tent-11", *ids[3:]]
    (part,) = reader.explain("ana", "tent-10").parts
    assert (part.signal, part.because_of, part.text) == (
        "siblings",
        "tent-11",
        "their ids are close",
    )


def test_a_new_item_outdates_only_the_sibling_rows_within_reach():
    engine = Engine(ModelSettings())
    engine.apply(batch_of([("ana", f"i{2 * n}", START) for n in range(500)]))
    list(engine.derived.settle())
    engine.apply(batch_of([("bo", "i501", START)]))
    refreshed = []
    while not engine.derived.settled:
        computed = dict(engine.derived.refresh(0.01).rows)
        if Kind.SIBLINGS in computed:
            refreshed += engine.facts.items.names_of(computed[Kind.SIBLINGS].rows)
    assert set(refreshed) == {f"i{n}" for n in (*range(482, 521, 2), 501)}


def test_rows_of_removed_items_go_even_if_shards_restart_first(client, namespace):
    events = [(f"u{user}", f"i{item}", START + item) for user in range(3) for item in range(8)]
    removals = [Removal(None, f"i{item}", START + DAY) for item in range(8)]
    ingest(client, namespace, {"shards": 2}, [batch_of(events)])
    assert list(client.scan_iter(f"{namespace}:*:[sx]:*", count=1000))
    with owning_all(client, namespace, {}) as writers:
        for writer in writers:
            writer.load()
            writer.write(batch_of([], removals=removals))
            writer.load()
            writer.settle()
    assert not list(client.scan_iter(f"{namespace}:*:[sx]:*", count=1000))


def test_a_term_of_zero_leaves_scores_finite(client, namespace):
    weights = {"pknn": 1, "circle": 1, "circle.common": 0}
    events = walk("ana", ["tent"]) + walk("bo", ["tent", "stove"])
    ingest(client, namespace, {"blend.weights": weights}, [batch_of(events)])
    assert blended(Reader(client, namespace), items=["tent"]) == ["stove"]


def test_scores_equal_brute_force_with_busy_items_bursts_and_mixed_ids(client, namespace):
    rng = random.Random(0)
    names = ["".join(rng.choices("0129-aZé٣", k=rng.randrange(1, 5))) + "x" for _ in range(60)]
    events = [
        (user, names[int(item[1:])], time + rng.randrange(4) * 20 * SECOND)
        for user, item, time in random_events(rng, count=1800, users=250, items=60, days=3)
    ]
    with Writer(client, namespace, {"blend.weights": STARTING_WEIGHTS}) as writer:
        writer.ingest([batch_of(events)])
    reference = Reference(events, writer.engine.settings)
    users = [user for user in reference.users if len(reference.history[user]) < 25][::8]
    assert {reference._situation(user)[".common"] for user in users} >= {0, 0.5}
    assert_equals_reference(client, namespace, reference, users=users)


def test_own_rows_equal_brute_force_where_every_limit_cuts():
    rng = random.Random(0)
    events = random_events(rng, count=9000, users=900, items=150, days=300)
    events = [(user, item, time + rng.randrange(2) * 40 * SECOND) for user, item, time in events]
    events += [(f"u{n}", "hit", START + (290 + n % 20) * DAY) for n in range(600)]
    engine, reference = Engine(ModelSettings()), Reference(events, ModelSettings())
    engine.apply(batch_of(events))
    view, names = EngineView(engine), engine.facts.items.names
    for user in reference.users[::20]:
        visitor = view.visitor(engine.facts.users[user])
        for name, scale in (("lookalike", 2**32), ("lookalike_next", 2**32), ("circle", 1)):
            items, weights = unpacked(getattr(visitor, name))
            found = dict(zip(map(names.__getitem__, items), weights * scale, strict=True))
            assert found == pytest.approx(getattr(reference, name)(user)), (user, name)
