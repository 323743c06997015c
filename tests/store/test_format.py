"""A namespace and a backup as each format wrote them. tools/format_fixture.py made the files."""

import json
from pathlib import Path

import pytest

from streamrec import Reader
from streamrec.errors import StreamrecError
from streamrec.events.batch import DAY
from streamrec.models.signals import WEIGHT_NAMES
from streamrec.serving.status import status
from streamrec.store.backup import back_up, restore
from streamrec.store.backup_file import read_backup
from streamrec.store.head import FORMAT
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.rejected import read_rejected
from streamrec.store.repair import repair
from streamrec.store.verify import verify
from tests.cases import START
from tests.reference import batch_of
from tests.store.support import assert_holds, dump

FOLDERS = [Path(__file__).parent / f"format_{number + 1}" for number in range(FORMAT)]


def rows(folder, name):
    return [tuple(json.loads(line)) for line in (folder / name).read_text().splitlines()]


def raw(text):
    return bytes.fromhex(text[4:]) if text.startswith("hex:") else text


def load_keys(client, namespace, folder=FOLDERS[0]):
    writers = {
        "string": lambda key, value: client.set(key, raw(value)),
        "hash": lambda key, value: client.hset(key, mapping={f: raw(v) for f, v in value.items()}),
        "list": lambda key, value: client.rpush(key, *map(raw, value)),
        "set": lambda key, value: client.sadd(key, *map(raw, value)),
        "zset": lambda key, value: client.zadd(key, dict.fromkeys(map(raw, value), 0)),
    }
    for key, kind, value in rows(folder, "keys.jsonl"):
        writers[kind](key.replace("shop", namespace, 2), value)


def load_backup(client, namespace, folder):
    with (folder / "shop.backup").open("rb") as file:
        restore(client, namespace, read_backup(file, file.name))


@pytest.mark.parametrize("load", [load_keys, load_backup])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_is_read_verified_and_extended(client, namespace, load, folder):
    load(client, namespace, folder)
    reader = Reader(client, namespace)
    for user, model, scores in rows(folder, "scores.jsonl"):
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
    assert_holds(client, namespace, rows(folder, "events.jsonl") + more, reader)


@pytest.mark.parametrize("former", range(1, FORMAT))
def test_a_writer_brings_a_former_format_up_to_date_without_new_events(client, namespace, former):
    load_keys(client, namespace, FOLDERS[former - 1])
    assert status(client, namespace)["format"] == former
    with owning_all(client, namespace, {}) as writers:
        for writer in writers:
            writer.load()
            assert writer.engine.tuner.learned.weights.keys() == set(WEIGHT_NAMES)
            writer.settle()
    assert status(client, namespace)["format"] == FORMAT
    # `verify` now asks for every kind of row.
    assert_holds(client, namespace, rows(FOLDERS[former - 1], "events.jsonl"))


def test_a_newer_format_is_refused_by_name_and_left_alone(client, namespace):
    load_keys(client, namespace)
    backup = back_up(client, namespace)
    client.set(Keys(namespace).head, '{"format":99,"generation":["of another shape"]}')
    held = dump(client, namespace)
    for attempt in (
        lambda client, name: Reader(client, name).recommend("u0"),
        lambda client, name: ingest(client, name, {}, []),
        lambda client, name: restore(client, name, backup, replacing=True),
        *(status, verify, repair, back_up),
    ):
        with pytest.raises(
            StreamrecError, match=f"has format 99, and this release reads formats up to {FORMAT}"
        ):
            attempt(client, namespace)
    assert dump(client, namespace) == held
