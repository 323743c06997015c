import json

import pytest

from streamrec import Reader
from streamrec.errors import EmptyNamespace
from streamrec.models.state import Kind
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest
from streamrec.store.repair import Repair, repair
from streamrec.store.verify import verify
from tests.reference import batch_of
from tests.store.support import (
    EVENTS,
    REMAINING,
    SETTINGS,
    assert_holds,
    dump,
    fill,
    generation_of,
)

PREFIXES = {
    "histories": lambda keys: keys.history,
    "timelines": lambda keys: keys.timeline,
    "counts": lambda keys: keys.counts,
    "popularity": lambda keys: keys.page,
    "neighbours rows": lambda keys: keys.rows[Kind.NEIGHBOURS],
    "transition rows": lambda keys: keys.rows[Kind.FORWARD],
    "chart rows": lambda keys: keys.rows[Kind.CHART],
    "decay rows": lambda keys: keys.rows[Kind.DECAY],
    "lookalike rows": lambda keys: keys.rows[Kind.LOOKALIKE],
    "lookalike_next rows": lambda keys: keys.rows[Kind.LOOKALIKE_NEXT],
    "circle rows": lambda keys: keys.rows[Kind.CIRCLE],
    "siblings rows": lambda keys: keys.rows[Kind.SIBLINGS],
}
HARMS = {
    "missing": lambda value: b"",
    "torn": lambda value: value[:-1],
    "altered": lambda value: value[:4] + bytes(byte ^ 1 for byte in value[4:12]) + value[12:],
}


def lose_events(client, keys, user, *, history):
    client.delete(keys.events + client.hget(keys.user_numbers, user))
    if history:
        client.delete(keys.history + user.encode())


@pytest.mark.parametrize("what", PREFIXES)
def test_each_kind_of_damaged_value_is_found_and_repaired(client, namespace, what):
    ingest(client, namespace, SETTINGS, [batch_of(EVENTS)])
    keys = client.keys(PREFIXES[what](generation_of(client, namespace)) + b"*")
    value, key = max(zip(client.mget(keys), keys, strict=True), key=lambda pair: len(pair[0]))
    for harm, harmed in HARMS.items():
        client.set(key, harmed(value))
        assert list(verify(client, namespace).differences) == [what], harm
    done = repair(client, namespace)
    assert (list(done.repaired), done.lost) == ([what], {})
    assert verify(client, namespace).differences == {}


def test_a_lost_list_of_long_windows_is_found_and_repaired(client, namespace):
    ingest(client, namespace, SETTINGS, [batch_of([("ana", f"i{n}", n) for n in range(40)])])
    client.delete(generation_of(client, namespace).long_users + b"0")
    assert verify(client, namespace).differences == {"counts": 1}
    repair(client, namespace)
    assert verify(client, namespace).differences == {}


@pytest.mark.parametrize("table", ["user_names", "user_numbers", "item_names", "item_numbers"])
def test_one_table_of_ids_restores_the_other(client, namespace, table):
    fill(client, namespace)
    client.delete(getattr(generation_of(client, namespace), table))
    assert verify(client, namespace).differences
    assert repair(client, namespace).lost == {}
    assert_holds(client, namespace, REMAINING)


def test_unreadable_notes_are_found_and_named_as_lost(client, namespace):
    fill(client, namespace)
    keys, generation = Keys(namespace), generation_of(client, namespace)
    client.mset(dict.fromkeys([generation.settings, generation.learned, keys.positions], "{"))
    client.lpush(keys.rejected, "{")
    client.hset(keys.tombstones, "code", "never")
    client.hset(keys.catalogue, "i2", "{")
    client.delete(keys.catalogue_index)
    names = {"settings", "learned weights", "Kafka offsets", "rejected rows", "tombstones"}
    assert set(verify(client, namespace).differences) == names | {"catalogue"}
    assert set(repair(client, namespace, SETTINGS).lost) == names | {"catalogue entries"}
    assert_holds(client, namespace, REMAINING)
    assert [r.item for r in Reader(client, namespace).recommend(category="camping")] == ["i1"]


def test_a_history_gives_back_the_last_of_lost_events(client, namespace):
    fill(client, namespace)
    lose_events(client, generation_of(client, namespace), "u0", history=False)
    hers = {event for event in REMAINING if event[0] == "u0"}
    lasts = list({event[1]: event for event in sorted(hers)}.values())
    assert repair(client, namespace).lost == {"events": len(hers) - len(lasts)}
    assert_holds(client, namespace, [event for event in REMAINING if event[0] != "u0"] + lasts)


def test_a_whole_shard_stands_in_for_a_damaged_or_missing_one(client, namespace):
    fill(client, namespace, shards=3)
    lose_events(client, generation_of(client, namespace), "u0", history=True)
    client.delete(*client.keys(Keys(namespace, 1).prefix + b"*"))
    assert repair(client, namespace) == Repair({"events": 1, "shards": 1}, {})
    assert_holds(client, namespace, REMAINING)


def test_a_sound_or_mistyped_namespace_is_left_alone(client, namespace):
    with pytest.raises(EmptyNamespace):
        repair(client, namespace)
    fill(client, namespace)
    held = dump(client, namespace)
    assert repair(client, namespace) == Repair({}, {})
    assert dump(client, namespace) == held


def test_the_command_says_what_was_lost(client, redis_url, namespace, cli):
    fill(client, namespace)
    lose_events(client, generation_of(client, namespace), "u0", history=True)
    done = cli("verify", "--repair", "--json", "--redis", redis_url, "--namespace", namespace)
    others = [event for event in REMAINING if event[0] != "u0"]
    assert done.returncode == 1
    assert json.loads(done.stdout)["lost"] == {
        "events": len(set(REMAINING) - set(others)),
        "users": 1,
    }
    assert_holds(client, namespace, others)
