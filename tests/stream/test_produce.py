import json
import random
import time

import numpy as np
import pytest
from kafka import KafkaProducer

from streamrec.errors import SettingsError
from streamrec.events.batch import EventBatch, Removal
from streamrec.events.settings import InputSettings
from streamrec.settings import override
from streamrec.stream.clients import KafkaRefused
from streamrec.stream.messages import RecordDecoder
from streamrec.stream.produce import produce
from streamrec.stream.source import peek
from streamrec.stream.topics import describe, ensure_topic
from tests.stream.support import distinct_events, send


def batch_of(count):
    generator = random.Random(3)
    times = [0, 1, 999_999, *(generator.randrange(1_750_000_000 * 10**6) for _ in range(count - 3))]
    users = [generator.choice(["007", "7", 'a "b"', "żółć", "x\\y"]) for _ in times]
    return EventBatch(users, [f"i{n}" for n in range(count)], np.array(times))


def triples(batch):
    return sorted(zip(batch.users, batch.items, batch.times.tolist(), strict=True))


def test_ids_times_and_removals_come_back_exactly(settings):
    batch = batch_of(2000)
    batch.removals = [Removal("007", "i1", 1_700_000_000_000_001)]
    produced = produce(settings, [batch], rate=None)
    found = RecordDecoder(InputSettings()).decode(peek(settings, 5000))
    assert (produced.events, produced.removals) == (2000, 1)
    assert triples(found) == triples(batch)
    assert (found.removals, found.rejected) == (batch.removals, [])


def test_a_user_goes_where_kafkas_own_partitioner_puts_her(settings, kafka, topic):
    send(settings, distinct_events(50), partitions=6)
    with KafkaProducer(bootstrap_servers=kafka) as producer:
        for key, value, _ in distinct_events(50):
            producer.send(topic, value, key)
    places = {(record.key, record.partition) for record in peek(settings, 100)}
    assert len(places) == 50
    assert len({partition for _, partition in places}) == 6


def test_rate_spreads_the_events_out(settings):
    start = time.monotonic()
    produce(settings, [batch_of(101)], rate=200)
    assert time.monotonic() - start >= 0.5
    assert len({record.timestamp for record in peek(settings, 200)}) > 1


def test_a_refusal_is_loud(settings, topic):
    ensure_topic(settings, topic, 1, {"max.message.bytes": "100"})
    with pytest.raises(KafkaRefused, match=r"TooLarge.*acknowledged 0 messages"):
        produce(settings, [EventBatch(["ana"], ["x" * 200], np.array([1]))], rate=None)


def test_only_one_topic_is_written(settings):
    with pytest.raises(SettingsError, match="one topic"):
        produce(override(settings, {"topic": "a,b"}), [], rate=None)


def test_the_command_creates_the_topic_and_reports_bad_rows(cli, admin, kafka, topic, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("user,item,time\nana,tent,2024-01-01\n,stove,2024-01-02\nbo,tent,2024-01-03\n")
    report = json.loads(cli("produce", log, "--kafka", kafka, "--topic", topic, "--json").stdout)
    assert (report["events"], report["rejected"]) == (2, 1)
    assert "user is missing" in report["first_rejected"][0]["reason"]
    assert describe(admin, [topic])[topic].partition_count == 6


def test_an_unreadable_log_creates_no_topic(cli, admin, kafka, topic, tmp_path):
    done = cli("produce", tmp_path / "none.csv", "--kafka", kafka, "--topic", topic)
    assert done.returncode == 1
    assert "Cannot read" in done.stderr
    assert not describe(admin, [topic])
