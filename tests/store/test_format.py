"""A namespace and a backup as format 1 wrote them. tools/format_fixture.py made the files."""

import json
from pathlib import Path

import pytest

from streamrec import Reader
from streamrec.errors import StreamrecError
from streamrec.events.batch import DAY
from streamrec.serving.status import status
from streamrec.store.backup import back_up, restore
from streamrec.store.backup_file import read_backup
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.rejected import read_rejected
from streamrec.store.repair import repair
from streamrec.store.verify import verify
from tests.cases import START
from tests.reference import batch_of
from tests.store.support import assert_holds, dump

FOLDER = Path(__file__).parent / "format_1"


def rows(name):
    return [tuple(json.loads(line)) for line in (FOLDER / name).read_text().splitlines()]


def raw(text):
    return bytes.fromhex(text[4:]) if text.startswith("hex:") else text


def load_keys(client, namespace):
    writers = {
        "string": lambda key, value: client.set(key, raw(value)),
        "hash": lambda key, value: client.hset(key, mapping={f: raw(v) for f, v in value.items()}),
        "list": lambda key, value: client.rpush(key, *map(raw, value)),
        "set": lambda key, value: client.sadd(key, *map(raw, value)),
        "zset": lambda key, value: client.zadd(key, dict.fromkeys(map(raw, value), 0)),
    }
    for key, kind, value in rows("keys.jsonl"):
        writers[kind](key.replace("shop", namespace, 2), value)


def load_backup(client, namespace):
    with (FOLDER / "shop.backup").open("rb") as file:
        restore(client, namespace, read_backup(file, file.name))


@pytest.mark.parametrize("load", [load_keys, load_backup])
def test_it_is_read_verified_and_extended(client, namespace, load):
    load(client, namespace)
    reader = Reader(client, namespace)
    for user, model, scores in rows("scores.jsonl"):
        listed = reader.recommend(user, n=99, model=model)
        found = {r.item: r.score for r in listed if r.source == model and r.score > 1e-12}
        assert found == pytest.approx({i: s for i, s in scores.items() if s > 1e-12}, rel=1e-4)
    assert reader.catalogue(["i1"])["i1"].title == "Tent"
    assert [r.item for r in reader.recommend(category="camping")] == ["i1"]
    assert [entry.position for entry in read_rejected(client, Keys(namespace))] == ["log.csv:7"]
    assert verify(client, namespace).differences == {}

    more = [("u0", "new", START + 50 * DAY), ("ana", "i1", START + 9 * DAY)]
    forgotten = "u3", "i1", START
    with owning_all(client, namespace, {}) as writers:
        for writer in writers:
            writer.load()
            assert writer.positions["topics"]["events"]["offsets"] == [20, 30]
            writer.write(batch_of([*more, forgotten]))
            writer.settle()
    assert_holds(client, namespace, rows("events.jsonl") + more, reader)


def test_a_newer_format_is_refused_by_name_and_left_alone(client, namespace):
    load_keys(client, namespace)
    backup = back_up(client, namespace)
    client.set(Keys(namespace).head, '{"format":2,"generation":["of another shape"]}')
    held = dump(client, namespace)
    for attempt in (
        lambda client, name: Reader(client, name).recommend("u0"),
        lambda client, name: ingest(client, name, {}, []),
        lambda client, name: restore(client, name, backup, replacing=True),
        *(status, verify, repair, back_up),
    ):
        with pytest.raises(StreamrecError, match="has format 2, and this release reads format 1"):
            attempt(client, namespace)
    assert dump(client, namespace) == held
