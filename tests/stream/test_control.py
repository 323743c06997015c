import numpy as np
from kafka.admin import ConfigResource

from streamrec.engine.tombstones import tombstone_code
from streamrec.events.batch import SECOND, EventBatch, Removal
from streamrec.store import inbox
from streamrec.store.connection import connect
from streamrec.store.keys import Keys
from streamrec.store.writer import Writer
from streamrec.stream import control
from streamrec.stream.produce import produce
from streamrec.stream.sender import Message, Sender
from streamrec.stream.topics import control_topic_name, describe, ensure_topic
from tests.stream.support import START, consume, event, head, records_of, running, send, wait_for

CUTOFF = (START + 100) * SECOND
EVENTS = [event("ana", "tent"), event("ana", "stove"), event("bo", "tent")]


def forget(user, cutoff=CUTOFF):
    return {tombstone_code("ab" * 16, user, None): cutoff}


def published(job):
    return {r.key.decode(): int(r.value) for r in records_of(job, control_topic_name(job))}


def test_a_forgotten_user_stays_forgotten_when_redis_loses_everything(job):
    send(job, EVENTS)
    with running(job) as run, connect(job.redis) as client:
        wait_for(job, users=2)
        inbox.post(client, Keys(job.namespace), forget("ana"))
        wait_for(job, users=1)
        assert published(job) == forget("ana")
        generation = head(job).generation
        client.unlink(*client.keys(f"{job.namespace}:*"))
        wait_for(job, users=1, interactions=1, lag=0)
        assert head(job).generation != generation
    assert run.consumer.totals.events == 6


def test_the_topic_is_compacted_and_has_one_partition(job, admin):
    control.publish(job, forget("ana"))
    name = control_topic_name(job)
    configs = admin.describe_configs([ConfigResource("topic", name)])["topic"][name]
    assert configs["cleanup.policy"]["value"] == "compact"
    assert describe(admin, [name])[name].partition_count == 1


def test_a_running_consumer_finds_the_topic_and_follows_it(job):
    send(job, [*EVENTS, event("cy", "tent")])
    with running(job):
        wait_for(job, users=3)
        control.publish(job, forget("ana"))
        wait_for(job, users=2)
        control.publish(job, forget("bo"))
        wait_for(job, users=1)


def test_commands_that_the_topic_lacks_are_published(job):
    control.publish(job, forget("ana", CUTOFF - 1))
    with Writer(connect(job.redis), job.namespace) as writer:
        writer.load()
        writer.erase(forget("ana") | forget("cy"))
    send(job, EVENTS)
    consume(job)
    assert published(job) == forget("ana") | forget("cy")


def test_no_topic_is_created_without_a_command(job, admin):
    refund = EventBatch(["ana"], ["tent"], np.array([5]), [Removal("ana", "stove", 7)])
    produce(job, [refund], rate=None)
    consume(job)
    consume(job)
    assert not describe(admin, [control_topic_name(job)])


def test_what_is_no_command_is_skipped(job):
    with Sender(job, control_topic_name(job), partitions=1) as sender:
        sender.send([Message(None, b"1"), Message(b"hello", b"1"), Message(b"key", None)])
    control.publish(job, forget("ana"))
    send(job, EVENTS)
    consume(job)
    assert head(job).users == 1


def test_erasing_goes_ahead_loudly_if_the_topic_cannot_be_written(job, caplog):
    ensure_topic(job, control_topic_name(job), 1, {"max.message.bytes": "10"})
    send(job, EVENTS)
    with running(job), connect(job.redis) as client:
        wait_for(job, users=2)
        inbox.post(client, Keys(job.namespace), forget("ana"))
        wait_for(job, users=1)
    assert "NOT in the control topic" in caplog.text
