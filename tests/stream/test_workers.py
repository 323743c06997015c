"""Several shards, and several processes that share them."""

import random
import time

import pytest

from streamrec.events.batch import SECOND
from streamrec.models.settings import ModelSettings
from streamrec.settings import override
from streamrec.store.head import read_heads
from streamrec.store.keys import Keys
from streamrec.store.lease import Lease
from streamrec.stream.consumer import Phase
from streamrec.stream.positions import Start
from streamrec.stream.sender import Message
from streamrec.stream.topics import describe, group_name, shards_topic_name
from tests.cases import assert_equals_reference, random_events, random_settings
from tests.reference import Reference
from tests.stream.support import (
    START,
    consume,
    distinct_events,
    event,
    eventually,
    records_of,
    running,
    send,
)


def consuming(run):
    held = dict(run.consumer.held)
    return {shard for shard, consumer in held.items() if consumer.phase is Phase.CONSUMING}


def wait_for_all(client, job, interactions):
    def done():
        heads = read_heads(client, job.namespace)
        return all(head.interactions == interactions and head.settled for head in heads)

    eventually(done)


def test_one_process_settles_every_shard_and_speaks_once(job, client, admin, topic):
    rng = random.Random(3)
    events, named = random_events(rng), random_settings(rng, caps=True)
    job = override(job, {"stream.dead_letter_topic": f"{topic}-dead"})
    messages = [event(user, item, at // SECOND - START) for user, item, at in events]
    send(job, [*messages, Message(b"key", b"junk")])
    totals = consume(job, named=named | {"shards": 3})
    assert (totals.events, totals.rejected) == (len(events), 1)
    assert len(read_heads(client, job.namespace)) == 3
    reference = Reference(events, override(ModelSettings(), named))
    assert_equals_reference(client, job.namespace, reference)
    assert len(records_of(job, f"{topic}-dead")) == 1
    [offsets] = admin.list_group_offsets(group_name(job)).values()
    assert sum(position.offset for position in offsets.values()) == len(events) + 1
    assert not describe(admin, [shards_topic_name(job, 3)])


def test_workers_share_the_shards_and_those_that_stay_are_not_loaded_again(job, client):
    send(job, distinct_events(100))
    with running(job, named={"shards": 2}) as first:
        wait_for_all(client, job, 100)
        eventually(lambda: consuming(first) == {0, 1})
        epochs = [head.epoch for head in read_heads(client, job.namespace)]
        with running(job) as second:
            eventually(lambda: len(consuming(first)) == len(consuming(second)) == 1)
            [kept] = consuming(first)
            with running(job) as third:
                eventually(lambda: third.consumer.phase is Phase.STANDING_BY)
                assert not third.consumer.held
                second.consumer.stop()
                send(job, distinct_events(20, first=100))
                wait_for_all(client, job, 120)
                assert (consuming(first), consuming(third)) == ({kept}, {1 - kept})
                assert read_heads(client, job.namespace)[kept].epoch == epochs[kept]


def test_a_shard_is_taken_from_a_consumer_that_does_not_let_go(job, client):
    send(job, distinct_events(10))
    cut_off = Lease(client, Keys(job.namespace, 1), "consumer")
    assert cut_off.acquire()
    with running(job, named={"shards": 2}):
        wait_for_all(client, job, 10)
        assert not cut_off.acquire()
    cut_off.release()


def test_the_deal_outlives_the_deletion_of_its_topic(job, client, admin):
    send(job, distinct_events(10))
    name = shards_topic_name(job, 2)
    with running(job, named={"shards": 2}):
        wait_for_all(client, job, 10)
        admin.delete_topics([name])
        eventually(lambda: not describe(admin, [name]))
        eventually(lambda: describe(admin, [name]), seconds=30)
        send(job, distinct_events(10, first=10))
        wait_for_all(client, job, 20)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_shard_begins_where_the_other_began(job, client, lost):
    send(job, distinct_events(20))
    since = time.time_ns() // 10**6 + 1
    time.sleep(0.01)
    send(job, [event("ana", "tent")])
    consume(job, named={"shards": 2}, start=Start(since))
    client.unlink(*client.keys(Keys(job.namespace, lost).prefix + b"*"))
    consume(job, named={"shards": 2}, start=Start(since + 10**9))
    assert [head.interactions for head in read_heads(client, job.namespace)] == [1, 1]
