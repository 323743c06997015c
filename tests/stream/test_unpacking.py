import random
import time

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.memory_records import MemoryRecordsBuilder

from streamrec.stream.source import peek
from streamrec.stream.topics import ensure_topic
from streamrec.stream.unpacking import _PartitionRecords


@pytest.mark.parametrize(
    ("codec", "time_type"),
    [(None, "CreateTime"), ("zstd", "CreateTime"), ("gzip", "LogAppendTime")],
)
def test_records_equal_the_librarys(settings, kafka, topic, codec, time_type):
    generator, now = random.Random(7), time.time_ns() // 10**6

    def some_bytes():
        return b"\xff\x01" * generator.choice([0, 1, 31, 32, 70, 5000])

    ensure_topic(settings, topic, 1, {"message.timestamp.type": time_type})
    options = {"compression_type": codec, "linger_ms": 50, "batch_size": 500_000}
    with KafkaProducer(bootstrap_servers=kafka, **options) as producer:
        for n in range(400):
            key, value = generator.choice(
                [(None, some_bytes()), (some_bytes(), None), (b"k", b"v")]
            )
            headers = [(f"näme-{h}", some_bytes()) for h in range(n % 3)]
            moment = generator.randrange(now - 10**8, now)
            producer.send(topic, value, key, headers, timestamp_ms=moment)
    found = peek(settings, 1000)
    with KafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest") as plain:
        assert found == [next(plain) for _ in range(400)]


def fetched(values):
    builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=10_000)
    for value in values:
        builder.append(1, None, value, [("empty", None)])
    builder.close()
    return bytes(builder.buffer())


def test_a_fetch_may_start_inside_a_batch_and_end_in_a_cut_one():
    data = fetched([b"a", b"b", b"c"]) + fetched([b"d"])[:-3]
    part = _PartitionRecords(1, TopicPartition("t", 0), MemoryRecords(data))
    assert [(r.value, r.headers) for r in part.take()] == [
        (v, [("empty", None)]) for v in (b"b", b"c")
    ]
    assert part.next_fetch_offset == 3


def test_a_damaged_batch_is_refused():
    data = fetched([b"tent"]).replace(b"tent", b"text")
    with pytest.raises(CorruptRecordError):
        _PartitionRecords(0, TopicPartition("t", 0), MemoryRecords(data)).take()
