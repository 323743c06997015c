"""When Redis loses what Kafka cannot replay, it is brought back, or else somebody is told."""

import threading
import time

import pytest
from kafka import TopicPartition

from streamrec import CatalogueEntry, Reader
from streamrec.errors import EmptyNamespace, InputError
from streamrec.events.batch import SECOND
from streamrec.events.entries import CatalogueChange
from streamrec.serving.catalogue import change_catalogue
from streamrec.serving.erasure import erase
from streamrec.serving.status import status
from streamrec.settings import override
from streamrec.store import inbox
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest
from streamrec.store.removal import take_back, tombstone_for
from streamrec.store.writer import Writer
from streamrec.stream.origins import Lost
from streamrec.stream.positions import Start
from streamrec.stream.sender import Message
from streamrec.stream.topics import control_topic_name, ensure_topic, origins_topic_name
from tests.reference import batch_of
from tests.stream.support import (
    START,
    consume,
    distinct_events,
    event,
    eventually,
    head,
    running,
    send,
    wait_for,
)

BACKFILL = [batch_of([("ana", "tent", START * SECOND)])]
ONLY_IN_REDIS = "no consumer has put it into Kafka"


def flush(client, job):
    client.eval(
        "redis.call('UNLINK', unpack(redis.call('KEYS', ARGV[1])))", 0, f"{job.namespace}:*"
    )


def without_kafka(job):
    return override(job, {"kafka": ""})


def test_a_lost_backfill_stops_every_consumer_until_it_is_back(job, client):
    ingest(client, job.namespace, {}, BACKFILL)
    send(job, distinct_events(10))
    with running(job) as run:
        wait_for(job, interactions=11, settled=True)
        time.sleep(0.3)
        flush(client, job)
        with pytest.raises(Lost, match=r"`ingest`.*--accept-gap"):
            run.finish()
    with pytest.raises(Lost):
        consume(job)
    assert not client.exists(Keys(job.namespace).head)
    ingest(client, job.namespace, {}, BACKFILL)
    consume(job)
    assert head(job).interactions == 11


def test_a_rebuild_from_a_topic_that_has_expired_is_refused_until_accepted(job, client, admin):
    send(job, distinct_events(10), partitions=1)
    consume(job)
    admin.delete_records({TopicPartition(job.topic[0], 0): 4})
    flush(client, job)
    with pytest.raises(Lost, match="Kafka no longer has"):
        consume(job)
    assert consume(job, start=Start(accept_gap=True)).events == 6
    flush(client, job)
    assert consume(job).events == 6


def test_readers_are_turned_away_until_a_rebuild_has_caught_up(job, client):
    send(job, [Message(None, b"junk")] * 1000 + distinct_events(10), partitions=1)
    consume(job, skip_unusable=True)
    flush(client, job)
    with pytest.raises(InputError, match="is usable"):
        consume(job)
    reader = Reader(client, job.namespace)
    with pytest.raises(EmptyNamespace, match="being built again"):
        reader.recommend("ana")
    with running(job, skip_unusable=True):
        assert eventually(lambda: reader.history("u9")) == ["i0"]


def test_the_same_name_on_another_topic_is_a_new_namespace(job, client, topic):
    ingest(client, job.namespace, {}, BACKFILL)
    send(job, distinct_events(10))
    consume(job)
    flush(client, job)
    other = override(job, {"topic": f"{topic}-b"})
    send(other, distinct_events(3))
    assert consume(other).events == 3


def test_a_flushed_namespace_comes_back_with_its_settings_shards_and_beginning(job, client):
    send(job, distinct_events(20))
    since = time.time_ns() // 10**6 + 1
    time.sleep(0.01)
    send(job, [event("ana", "tent")])
    consume(job, named={"shards": 2, "pknn.k": 7}, start=Start(since))
    with running(job) as run:
        eventually(lambda: len(run.consumer.held) == 2)
        flush(client, job)
        eventually(lambda: status(client, job.namespace)["settled"] and head(job).interactions)
        found = status(client, job.namespace)
    assert (found["interactions"], len(found["shards"])) == (1, 2)
    assert found["settings"]["pknn"]["k"] == 7


def test_catalogue_changes_made_without_kafka_are_passed_on(job, client):
    send(job, distinct_events(10))
    change_catalogue(without_kafka(job), client, [CatalogueChange("i0", "Tent", ["kit"])])
    with running(job):
        wait_for(job, interactions=10)
        change_catalogue(without_kafka(job), client, [CatalogueChange("i0", hidden=True)])
    flush(client, job)
    consume(job)
    entry = CatalogueEntry("Tent", ("kit",), True)
    assert Reader(client, job.namespace).catalogue(["i0"]) == {"i0": entry}


def test_a_change_that_no_consumer_passes_on_says_so(job, client, caplog):
    send(job, distinct_events(10))
    consume(job)
    erase(job, client, "u1", None)
    assert ONLY_IN_REDIS not in caplog.text
    erase(without_kafka(job), client, "u2", None)
    change_catalogue(without_kafka(job), client, [CatalogueChange("i0", hidden=True)])
    assert caplog.text.count(ONLY_IN_REDIS) == 2


def test_a_consumer_that_cannot_write_to_kafka_remembers_by_itself(job, client, caplog):
    for name in (control_topic_name(job), origins_topic_name(job)):
        ensure_topic(job, name, 1, {"max.message.bytes": "10"})
    send(job, distinct_events(10))
    with running(job) as run:
        wait_for(job, users=10)
        erase(without_kafka(job), client, "u1", None)
        flush(client, job)
        eventually(lambda: run.consumer.totals.events == 20)
        assert head(job).users == 9
    assert "only this process can tell" in caplog.text
    assert "Redis has lost what was read" in caplog.text


def test_a_request_that_vanishes_from_the_inbox_is_not_taken_for_done(client, namespace):
    ingest(client, namespace, {}, BACKFILL)
    keys, tombstone = Keys(namespace), tombstone_for(client, namespace, "ana", None)
    with Writer(client, namespace) as owner:
        owner.load()
        asking = threading.Thread(target=take_back, args=(client, namespace, tombstone, 30))
        asking.start()
        eventually(owner.requests)
        client.delete(keys.requests)
        owner.erase(eventually(lambda: inbox.waiting(client, keys), seconds=10))
        asking.join()
        assert owner.head.users == 0
