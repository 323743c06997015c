import random
import threading
import time

import pytest
import redis

from streamrec import Reader
from streamrec.errors import Fenced
from streamrec.events.batch import DAY, HOUR, Rejection
from streamrec.store import generation
from streamrec.store.connection import connect
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.rejected import read_rejected
from streamrec.store.session import EvictingRedis
from streamrec.store.writer import Writer
from tests.cases import START
from tests.reference import batch_of
from tests.store.support import EVENTS, REJECTION, SETTINGS, assert_holds, dump, forget
from tools import servers

ODD_IDS = ["{a}", "}{", "a:b", "a", "*", "[a-z]?", "a\\", "x\ny", "naïve 東京 🎪", "%d", "0", "a@b"]


@pytest.mark.parametrize("shards", [1, 2])
def test_a_forgotten_user_leaves_no_trace_and_may_start_anew(client, namespace, shards):
    user = "zoe@example.org"
    hers = [(user, item, START + n * DAY) for n, item in enumerate(["i0", "i1", "only-hers"])]
    rows = [f"{user},i1,soon", f'{{"user":"{user}"}}']
    rejected = [*(Rejection("no time", "log:2", row) for row in rows), REJECTION]
    batch = batch_of(EVENTS + hers, rejected=rejected)

    def stream(batch):
        with owning_all(client, namespace, SETTINGS | {"shards": shards}) as writers:
            for writer in writers:
                writer.load()
                writer.write(batch)
                writer.settle()

    stream(batch)
    assert user in str(dump(client, namespace))
    forget(client, namespace, user)
    for replay in (lambda _: None, stream, lambda batch: ingest(client, namespace, {}, [batch])):
        replay(batch)
        everything = str(dump(client, namespace))
        assert "zoe" not in everything
        assert "only-hers" not in everything
    assert set(read_rejected(client, Keys(namespace))) == {REJECTION}
    later = (user, "i2", START * 2)
    stream(batch_of([*hers, later]))
    assert Reader(client, namespace).history(user) == ["i2"]


def test_with_retain_an_endless_stream_of_visitors_levels_off(client, namespace, monkeypatch):
    monkeypatch.setattr(generation, "_TRACES_TOLERATED", 500)
    rng, sizes = random.Random(0), []
    with Writer(client, namespace, {"retain": "4h"}) as writer:
        writer.load()
        for hour in range(120):
            visits = [(f"v{hour:03}-{n % 15}", hour + rng.randrange(10)) for n in range(30)]
            writer.write(batch_of([(v, f"i{item}", START + hour * HOUR) for v, item in visits]))
            writer.settle()
            if hour % 3 == 0:
                # The change list has a limit of its own, which takes longer to reach.
                keys = set(client.keys(f"{namespace}:*")) - {Keys(namespace).changed}
                facts = writer.engine.facts
                held = sum(map(client.memory_usage, keys))
                sizes.append((len(keys), held, len(facts.users.names), len(facts.items.names)))
    for series in zip(*sizes, strict=True):
        assert max(series[20:]) <= 1.25 * max(series[:20])


def test_a_fenced_writer_writes_nothing(client, namespace):
    with Writer(client, namespace, SETTINGS) as stale:
        stale.load()
        stale.write(batch_of(EVENTS[:50]))
    ingest(client, namespace, {}, [batch_of(EVENTS[50:100])])
    held = dump(client, namespace)
    for attempt in (lambda: stale.write(batch_of(EVENTS[100:])), stale.settle, stale.load):
        with pytest.raises(Fenced):
            attempt()
    assert dump(client, namespace) == held
    assert_holds(client, namespace, EVENTS[:100])


def test_two_writers_that_keep_ousting_each_other_corrupt_nothing(client, namespace):
    fenced = []

    def work(events):
        writer = Writer(client, namespace, SETTINGS)
        while events:
            client.delete(Keys(namespace).lease)
            try:
                writer.acquire()
                writer.load()
                writer.write(batch_of(events[:10]))
                events = events[10:]
            except Fenced as error:
                fenced.append(error)
                time.sleep(random.random() / 10)
        writer.close()

    threads = [threading.Thread(target=work, args=[EVENTS[n::2]]) for n in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with Writer(client, namespace) as writer:
        writer.load()
        writer.settle()
    assert fenced
    assert_holds(client, namespace, EVENTS)


def test_commits_whose_replies_are_lost_are_applied_once(redis_url, client, namespace):
    class Deaf(redis.Redis):
        lost = 0

        def execute_command(self, *command, **options):
            reply = super().execute_command(*command, **options)
            if command[0] == "EVAL" and "APPEND" in command[1]:
                self.lost += 1
                if self.lost % 2:
                    raise redis.ConnectionError("The reply was lost")
            return reply

    with Deaf.from_url(redis_url) as deaf, Writer(deaf, namespace, SETTINGS) as writer:
        writer.load()
        writer.write(batch_of(EVENTS[:75]))
        writer.write(batch_of(EVENTS[75:], rejected=[REJECTION]))
        writer.settle()
    assert deaf.lost >= 4
    assert read_rejected(client, Keys(namespace)) == [REJECTION]
    assert_holds(client, namespace, EVENTS)


def test_an_evicting_redis_is_refused():
    with servers.Redis("--maxmemory-policy", "allkeys-lfu") as server:
        with pytest.raises(EvictingRedis, match="noeviction"):
            ingest(connect(server.url), "shop", {}, [batch_of(EVENTS)])
        assert server.ask("DBSIZE") == "0"


def test_odd_ids_stay_text(client, namespace):
    rng = random.Random(0)
    events = [(rng.choice(ODD_IDS), rng.choice(ODD_IDS), START + n * DAY) for n in range(70)]
    ingest(client, namespace, SETTINGS | {"shards": 2}, [batch_of(events)])
    forget(client, namespace, "*")
    assert_holds(client, namespace, [event for event in events if event[0] != "*"])
