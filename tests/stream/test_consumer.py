import time

import numpy as np
import pytest
from kafka import KafkaProducer, TopicPartition

from streamrec.errors import InputError
from streamrec.events.batch import EventBatch, Removal
from streamrec.settings import override
from streamrec.stream.clients import KafkaRefused
from streamrec.stream.positions import Gap, Start
from streamrec.stream.produce import produce
from streamrec.stream.sender import Message
from streamrec.stream.topics import describe, group_name
from tests.stream.support import (
    consume,
    distinct_events,
    event,
    eventually,
    head,
    records_of,
    running,
    send,
    wait_for,
)


def junk(count):
    return [Message(b"key", b'{"who": "ana", "what": "i%d"}' % n) for n in range(count)]


def test_a_restart_reads_only_what_is_new(job):
    send(job, distinct_events(500))
    assert consume(job).events == 500
    assert consume(job).events == 0
    send(job, distinct_events(70, first=500))
    assert consume(job).events == 70
    found = head(job)
    assert (found.interactions, found.lag, found.settled) == (570, 0, True)


def test_an_empty_topic_gives_an_empty_settled_namespace(job):
    send(job, [])
    consume(job)
    assert (head(job).interactions, head(job).settled) == (0, True)


def test_several_topics_and_one_left_out_for_a_while(job, topic):
    other = override(job, {"topic": f"{topic}-b"})
    both = override(job, {"topic": f"{topic},{topic}-b"})
    send(job, distinct_events(40))
    send(other, distinct_events(30, first=40))
    assert consume(both).events == 70
    assert consume(job).events == 0
    assert consume(both).events == 0


def test_a_live_consumer_settles_and_shows_lag_monitors_its_offsets(job, admin):
    send(job, distinct_events(100))
    with running(job):
        wait_for(job, interactions=100, lag=0, settled=True)
        send(job, distinct_events(5, first=100))
        wait_for(job, interactions=105, lag=0, settled=True)
    [offsets] = admin.list_group_offsets(group_name(job)).values()
    assert sum(position.offset for position in offsets.values()) == 105


def test_from_applies_only_to_a_new_namespace(job):
    send(job, distinct_events(20))
    since = time.time_ns() // 10**6 + 1
    time.sleep(0.01)
    send(job, [event("ana", "tent")])
    assert consume(job, start=Start(since)).events == 1
    send(job, [event("bo", "tent")])
    assert consume(job, start=Start(since + 10**9)).events == 1


def test_a_removal_that_was_produced_takes_the_interaction_back(job):
    events = EventBatch(["ana", "ana"], ["tent", "stove"], np.array([5, 6]))
    produce(job, [events, EventBatch(removals=[Removal("ana", "tent", 7)])], rate=None)
    consume(job)
    assert head(job).interactions == 1


def test_bad_messages_are_counted_and_copied_to_the_dead_letter_topic(job, topic):
    job = override(job, {"stream.dead_letter_topic": f"{topic}-dead"})
    bad = [Message(b"k", b"\xff\xfe", [("trace", b"1")]), Message(None, b'{"user": "ana"}')]
    send(job, [bad[0], *distinct_events(3), bad[1], Message(b"deleted", None)], partitions=1)
    totals = consume(job)
    assert (totals.events, totals.rejected, totals.ignored, head(job).rejected) == (3, 2, 1, 2)
    letters = records_of(job, f"{topic}-dead")
    assert [(letter.key, letter.value) for letter in letters] == [message[:2] for message in bad]
    headers = dict(letters[0].headers)
    assert (headers["trace"], headers["streamrec.position"]) == (b"1", f"{topic}:0:0".encode())
    assert b"not JSON" in headers["streamrec.reason"]


def test_offsets_wait_for_the_dead_letter_topic(job, admin, topic):
    dead = {"num_partitions": 1, "configs": {"max.message.bytes": "100"}}
    admin.create_topics({f"{topic}-dead": dead}, wait_for_metadata=True)
    send(job, [event("ana", "tent"), *junk(1)], partitions=1)
    with pytest.raises(KafkaRefused, match=f"Cannot write to the topic {topic}-dead"):
        consume(override(job, {"stream.dead_letter_topic": f"{topic}-dead"}))
    assert consume(job).rejected == 1


@pytest.mark.parametrize("count", [3, 1500])
def test_a_wrong_mapping_does_not_eat_the_topic(job, count):
    send(job, junk(count))
    with pytest.raises(InputError, match=f"first {min(count, 1000):,} messages.*--skip-unusable"):
        consume(job)
    assert head(job).rejected == 0
    assert consume(override(job, {"input.user": "who", "input.item": "what"})).events == count


def test_the_flag_skips_unusable_messages(job):
    send(job, [*junk(1200), event("ana", "tent")], partitions=1)
    totals = consume(job, skip_unusable=True)
    assert (totals.events, totals.rejected) == (1, 1200)


def test_a_trickle_of_bad_messages_is_held_until_a_good_one(job, caplog):
    send(job, junk(4))
    with running(job):
        eventually(lambda: "No message is usable so far" in caplog.text)
        assert head(job).rejected == 0
        send(job, [event("ana", "tent")])
        wait_for(job, interactions=1, rejected=4, lag=0)


def test_only_a_changed_mapping_is_on_trial_again(job):
    send(job, [event("ana", "tent")])
    consume(job)
    send(job, junk(2))
    assert consume(job).rejected == 2
    send(job, [event("bo", "tent")])
    with pytest.raises(InputError, match="is usable"):
        consume(override(job, {"input.user": "usr"}))
    assert consume(job).events == 1


def test_aborted_transactions_do_not_count_and_markers_leave_no_lag(job, kafka, topic):
    def transact(messages, end):
        producer.begin_transaction()
        for key, value, _ in messages:
            producer.send(topic, value, key)
        producer.flush()
        end()

    send(job, [])
    with KafkaProducer(bootstrap_servers=kafka, transactional_id=topic) as producer:
        producer.init_transactions()
        transact(distinct_events(60), producer.commit_transaction)
        transact(distinct_events(60, first=60), producer.abort_transaction)
        with running(job):
            wait_for(job, interactions=60, lag=0)
            transact(distinct_events(60, first=120), producer.commit_transaction)
            wait_for(job, interactions=120, lag=0)
        transact(distinct_events(60, first=180), producer.abort_transaction)
        assert consume(job).events == 0
        transact(distinct_events(60, first=240), lambda: None)
        assert consume(job).events == 0
        producer.abort_transaction()
    assert head(job).interactions == 120


def test_added_partitions_are_read_from_their_start(job, admin, topic):
    send(job, distinct_events(50), partitions=1)
    with running(job) as run:
        wait_for(job, interactions=50)
        admin.create_partitions({topic: 4})
        eventually(lambda: describe(admin, [topic])[topic].partition_count == 4)
        send(job, distinct_events(200, first=50))
        wait_for(job, interactions=250, lag=0)
    assert run.consumer.totals.events == 250


def test_expired_offsets_stop_the_consumer_until_the_gap_is_accepted(job, admin, topic):
    send(job, distinct_events(10), partitions=1)
    consume(job)
    send(job, distinct_events(10, first=10))
    admin.delete_records({TopicPartition(topic, 0): 16})
    with pytest.raises(Gap, match=f"Offsets 10 to 15 of {topic}:0 expired.*--accept-gap"):
        consume(job)
    assert consume(job, start=Start(accept_gap=True)).events == 4
    assert consume(job).events == 0


def test_a_re_created_topic_stops_the_consumer_until_the_gap_is_accepted(job, admin, topic, caplog):
    send(job, distinct_events(10), partitions=1)
    with running(job) as run:
        wait_for(job, interactions=10)
        admin.delete_topics([topic])
        eventually(lambda: "is gone from Kafka" in caplog.text)
        assert not describe(admin, [topic]), "the consumer must not bring the topic back"
        send(job, distinct_events(30, first=10), partitions=1)
        with pytest.raises(Gap, match=r"created again.*--accept-gap"):
            run.finish()
    with pytest.raises(Gap, match="created again"):
        consume(job)
    consume(job, start=Start(accept_gap=True))
    assert head(job).interactions == 40


def test_a_second_consumer_stands_by_and_takes_over(job, caplog):
    send(job, distinct_events(100))
    with running(job) as first:
        wait_for(job, interactions=100)
        with running(job) as second:
            eventually(lambda: "Standing by" in caplog.text)
            send(job, distinct_events(20, first=100))
            wait_for(job, interactions=120)
            first.consumer.stop()
            first.finish()
            send(job, distinct_events(7, first=120))
            wait_for(job, interactions=127)
    assert (first.consumer.totals.events, second.consumer.totals.events) == (120, 7)
