"""Unpacks fetched record batches about three times as fast as kafka-python does.

Unpacking is most of what a fetch costs. This reaches into kafka-python, so its version is pinned
and a test compares the two. Transactions and old formats are left to the library.
"""

from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord, Fetcher
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch


def unpack_quickly(client: KafkaConsumer) -> None:
    """For a client whose every poll takes all that was fetched."""
    client._fetcher.PartitionRecords = _PartitionRecords


class _PartitionRecords(Fetcher.PartitionRecords):
    def _unpack_records(
        self, partition: TopicPartition, fetched: MemoryRecords, *deserializers: Any
    ) -> Iterator[ConsumerRecord]:
        batches = list(MemoryRecords(fetched._buffer))
        if any(batch.magic != 2 or batch.is_transactional for batch in batches):
            yield from super()._unpack_records(partition, fetched, *deserializers)
            return
        for batch in batches:
            if self.check_crcs and not batch.validate_crc():
                raise CorruptRecordError(f"Wrong checksum at {partition}:{batch.base_offset}")
            yield from _records(partition, batch)
            self.leader_epoch, self.next_fetch_offset = batch.leader_epoch, batch.next_offset
            self.bytes_read += batch.size_in_bytes
        self.drain()


def _records(partition: TopicPartition, batch: DefaultRecordBatch) -> list[ConsumerRecord]:
    batch._maybe_uncompress()
    data, at = bytes(batch._buffer), batch._pos
    topic, number = partition
    epoch, first_offset, time_type = batch.leader_epoch, batch.base_offset, batch.timestamp_type
    broker_timed = time_type == batch.LOG_APPEND_TIME
    first_time = batch.max_timestamp if broker_timed else batch.first_timestamp
    records = []
    for _ in range(batch.records_count):
        # Past the record's length and its unused attributes.
        while data[at] > 127:
            at += 1
        time_delta, at = _varint(data, at + 2)
        offset_delta, at = _varint(data, at)
        key_size, at = _varint(data, at)
        key = data[at : (at := at + key_size)] if key_size >= 0 else None
        value_size, at = _varint(data, at)
        value = data[at : (at := at + value_size)] if value_size >= 0 else None
        headers, header_size, at = _headers(data, at) if data[at] else ([], -1, at + 1)
        offset = first_offset + offset_delta
        time = first_time if broker_timed else first_time + time_delta
        fields = (
            topic, number, epoch, offset, time, time_type, key, value, headers,
            None, key_size, value_size, header_size,
        )  # fmt: skip
        records.append(tuple.__new__(ConsumerRecord, fields))
    return records


def _headers(data: bytes, at: int) -> tuple[list[tuple[str, bytes | None]], int, int]:
    """The headers, their size, and the position after them."""
    count, at = _varint(data, at)
    headers, total = [], 0
    for _ in range(count):
        name_size, at = _varint(data, at)
        name = data[at : at + name_size].decode(errors="replace")
        size, at = _varint(data, at + name_size)
        headers.append((name, data[at : (at := at + size)] if size >= 0 else None))
        total += name_size + max(size, 0)
    return headers, total, at


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A zigzag number in groups of seven bits, and the position after it."""
    value = byte = data[at]
    if byte > 127:
        value, shift = byte - 128, 0
        while byte > 127:
            at, shift = at + 1, shift + 7
            byte = data[at]
            value |= (byte & 127) << shift
    return (value >> 1) ^ -(value & 1), at + 1
