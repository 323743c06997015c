import gzip
import io
import json
import random
import zlib
from contextlib import suppress

import pytest

from streamrec import Reader
from streamrec.errors import Damaged, InputError, NamespaceBusy, StreamrecError, Unavailable
from streamrec.events.batch import DAY, Rejection, Removal
from streamrec.events.entries import CatalogueChange
from streamrec.serving.status import status
from streamrec.store import inbox, snapshot
from streamrec.store.backup import back_up, restore
from streamrec.store.backup_file import read_backup, write_backup
from streamrec.store.drop import drop, stored_shards
from streamrec.store.head import read_positions
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.rejected import read_rejected
from streamrec.store.removal import tombstone_for
from streamrec.store.writer import Writer
from tests.cases import START
from tests.reference import batch_of
from tests.store.support import (
    EVENTS,
    REJECTION,
    REMAINING,
    SETTINGS,
    assert_holds,
    categorise,
    dump,
    fill,
    forget,
    generation_of,
)


@pytest.fixture
def other(client, namespace):
    yield f"{namespace}.0"
    drop(client, f"{namespace}.0")


def saved(client, namespace):
    out = io.BytesIO()
    write_backup(back_up(client, namespace), out)
    return out.getvalue()


def opened(data):
    return read_backup(io.BytesIO(data), "shop.backup")


@pytest.mark.parametrize(("before", "after"), [(1, 1), (1, 3), (3, 2)])
def test_everything_comes_back_with_any_number_of_shards(client, namespace, other, before, after):
    fill(client, namespace, shards=before)
    restore(client, other, opened(saved(client, namespace)), {"shards": str(after)})
    assert_holds(client, other, REMAINING)
    old, new = status(client, namespace), status(client, other)
    assert new["settings"] == old["settings"] | {"shards": after}
    assert old["samples"]
    for name in ("rejected", "ignored", "samples", "accuracy", "weights", "as_of"):
        assert new[name] == old[name]
    assert read_rejected(client, Keys(other)) == [REJECTION]
    assert [r.item for r in Reader(client, other).recommend(category="camping")] == ["i1"]
    ingest(client, other, {}, [batch_of(EVENTS)])
    assert Reader(client, other).history("u3") == []


def test_the_horizon_comes_back(client, namespace, other):
    events = [("ana", "tent", START + 8 * DAY), ("ben", "tent", START + 15 * DAY)]
    ingest(client, namespace, {"retain": "10d"}, [batch_of(events)])
    forget(client, namespace, "ben")
    restore(client, other, opened(saved(client, namespace)))
    ingest(client, other, {}, [batch_of([("cy", "tent", START + DAY)])])
    assert status(client, other)["users"] == 1


def test_an_empty_namespace_comes_back(client, namespace, other):
    ingest(client, namespace, {}, [])
    restore(client, other, opened(saved(client, namespace)))
    assert status(client, other)["events"] == 0


@pytest.mark.parametrize(("before", "after"), [(3, 1), (1, 2)])
def test_replacing_keeps_the_forgotten_forgotten(client, namespace, before, after):
    fill(client, namespace, shards=before)
    backup, reader = opened(saved(client, namespace)), Reader(client, namespace)
    ingest(client, namespace, {}, [batch_of([("late", "i1", START)])])
    categorise(
        client, namespace, CatalogueChange("i1", "Other"), CatalogueChange("i2", hidden=True)
    )
    forget(client, namespace, "u5")
    inbox.post(client, Keys(namespace), tombstone_for(client, namespace, "u1", None))
    reader.recommend("late")
    held = dump(client, namespace)
    with pytest.raises(StreamrecError, match="--replace"):
        restore(client, namespace, backup)
    assert dump(client, namespace) == held
    restore(client, namespace, backup, {"shards": after}, replacing=True)
    assert_holds(client, namespace, [e for e in REMAINING if e[0] not in ("u1", "u5")], reader)
    assert read_rejected(client, Keys(namespace)) == []
    assert {item: e.title for item, e in reader.catalogue(["i1", "i2"]).items()} == {"i1": "Tent"}
    assert stored_shards(client, namespace) == set(range(after))


def test_an_interrupted_change_of_shards_is_never_served(client, namespace, monkeypatch):
    fill(client, namespace, shards=2)
    backup, reader, replace = back_up(client, namespace), Reader(client, namespace), Writer.replace
    reader.recommend("u1")

    def dying(writer, *arguments):
        if writer.shard == 0:
            raise KeyboardInterrupt
        replace(writer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            restore(client, namespace, backup, {"shards": 3}, replacing=True)
    with pytest.raises(Unavailable, match="run it again"):
        reader.recommend("u1")
    restore(client, namespace, backup, {"shards": 3}, replacing=True)
    assert_holds(client, namespace, REMAINING, reader)


def test_a_live_writer_is_not_replaced(client, namespace):
    fill(client, namespace)
    with Writer(client, namespace, role="consumer"), pytest.raises(NamespaceBusy):
        restore(client, namespace, back_up(client, namespace), replacing=True)


@pytest.mark.parametrize("seed", range(4))
def test_a_backup_amid_commits_is_exact_once_replayed(client, namespace, other, monkeypatch, seed):
    batches = [batch_of(EVENTS[start : start + 10]) for start in range(0, len(EVENTS), 10)]
    batches[6].removals.append(Removal("u3", None, START * 2))
    rng, waiting = random.Random(seed), list(enumerate(batches, 1))
    with owning_all(client, namespace, SETTINGS | {"shards": 2}) as (ahead, behind):
        ahead.load()
        behind.load()

        def consume(count):
            for offset, batch in waiting[:count]:
                ahead.write(batch, {"offset": offset})
            del waiting[:count]

        def interrupted(read):
            return lambda *arguments: (consume(rng.randrange(3)), read(*arguments))[1]

        consume(4)
        with monkeypatch.context() as patch:
            for name in ("fields_of", "values_of", "read_positions"):
                patch.setattr(snapshot, name, interrupted(getattr(snapshot, name)))
            data = saved(client, namespace)
    restore(client, other, opened(data), {"shards": 1})
    with Writer(client, other) as writer:
        writer.load()
        assert 4 <= writer.positions["offset"] < len(batches) - len(waiting)
        for batch in batches[writer.positions["offset"] :]:
            writer.write(batch)
        writer.settle()
    assert_holds(client, other, REMAINING)


def test_a_backup_has_no_trace_of_a_user_whose_erasure_is_waiting(client, namespace):
    rejected = [Rejection("no time", "log.csv:2", "zoe-secret,tent,")]
    events = [("zoe-secret", "tent", START), ("ana", "tent", START)]
    ingest(client, namespace, {}, [batch_of(events, rejected=rejected)])
    assert b"zoe-secret" in gzip.decompress(saved(client, namespace))
    inbox.post(client, Keys(namespace), tombstone_for(client, namespace, "zoe-secret", None))
    assert b"zoe-secret" not in gzip.decompress(saved(client, namespace))


def test_a_damaged_namespace_is_not_backed_up(client, namespace):
    fill(client, namespace)
    generation = generation_of(client, namespace)
    number = client.hget(generation.user_numbers, "u0")
    client.delete(generation.events + number, generation.history + b"u0")
    with pytest.raises(Damaged, match="--repair"):
        back_up(client, namespace)


def test_damaged_newer_and_other_files_are_refused_by_name(client, namespace):
    fill(client, namespace)
    data, rng = saved(client, namespace), random.Random(0)
    plain = gzip.decompress(data)
    for at in [*rng.sample(range(len(data)), 100), len(data) - 1, len(data) - 5]:
        for bad in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            # A few bits of a gzip stream have no bearing on its contents.
            with suppress(OSError, EOFError, zlib.error):
                if gzip.decompress(bad) == plain:
                    continue
            with pytest.raises(InputError, match=r"shop.backup is (damaged|not a backup)"):
                opened(bad)
    for bad, complaint in {
        b"": "is not a backup",
        b"user,item,time\n": "is not a backup",
        gzip.compress(plain.replace(b"backup 1", b"backup 2")): "is a backup of format 2",
        gzip.compress(plain.replace(b'"retain"', b'"novel"')): "holds .*novel.* upgrade",
        gzip.compress(plain[:-8]): "is damaged",
        gzip.compress(plain.replace(b'"u1"', b'"u2"')): "is damaged",
    }.items():
        with pytest.raises(InputError, match=f"shop.backup {complaint}"):
            opened(bad)


def test_the_commands(client, redis_url, namespace, other, cli, tmp_path):
    fill(client, namespace)
    client.set(Keys(namespace).positions, '{"topics":{"shop":{"id":null,"offsets":[7,9]}}}')
    file, log = tmp_path / "shop.backup", tmp_path / "log.csv"
    log.write_text("user,item,time\n")

    def run(name, *arguments):
        return cli(*arguments, "--redis", redis_url, "--namespace", name)

    assert "is not a backup" in run(namespace, "backup", log).stderr
    assert json.loads(run(namespace, "backup", file, "--json").stdout)["users"] == 11
    earlier = file.read_bytes()
    assert "is empty" in run(other, "backup", file).stderr
    assert (file.read_bytes(), sorted(tmp_path.iterdir())) == (earlier, [log, file])
    restored = run(other, "restore", file, "--set", "shards=2")
    assert f"{len(set(REMAINING))} events of 11 users" in restored.stdout
    for shard in range(2):
        assert read_positions(client, Keys(other, shard))["topics"]["shop"]["offsets"] == [7, 9]
