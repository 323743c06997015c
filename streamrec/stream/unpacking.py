"""Unpacks fetched record batches several times as fast as kafka-python does.

Unpacking is most of what a fetch costs. This reaches into kafka-python, so its version is pinned
and a test compares the two. Transactions and old formats are left to the library.
"""

from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter
from typing import Any

import numba
import numpy as np
from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord, Fetcher
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch

from streamrec.engine.jit import Array, kernel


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


def _records(partition: TopicPartition, batch: DefaultRecordBatch) -> Iterator[ConsumerRecord]:
    batch._maybe_uncompress()
    data, count = bytes(batch._buffer), batch.records_count
    if not 0 <= count <= len(data):
        raise CorruptRecordError(f"Wrong count of records at {partition}:{batch.base_offset}")
    table = _scan(np.frombuffer(data, np.uint8), batch._pos, count)
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        table[0] = batch.max_timestamp
    else:
        table[0] += batch.first_timestamp
    table[1] += batch.base_offset
    times, offsets, key_sizes, key_ends, value_sizes, value_ends = table.tolist()
    keys, values = (
        [data[end - size : end] if size >= 0 else None for size, end in zip(*each, strict=True)]
        for each in ((key_sizes, key_ends), (value_sizes, value_ends))
    )
    with_sizes = [_headers(data, at) if data[at] else ([], -1) for at in value_ends]
    fields = zip(
        *map(repeat, (*partition, batch.leader_epoch)), offsets, times,
        repeat(batch.timestamp_type), keys, values, map(itemgetter(0), with_sizes),
        repeat(None), key_sizes, value_sizes, map(itemgetter(1), with_sizes),
        strict=False,
    )  # fmt: skip
    return map(tuple.__new__, repeat(ConsumerRecord), fields)


def _headers(data: bytes, at: int) -> tuple[list[tuple[str, bytes | None]], int]:
    """The headers, and their size."""
    count, at = _varint(data, at)
    headers, total = [], 0
    for _ in range(count):
        name_size, at = _varint(data, at)
        name = data[at : at + name_size].decode(errors="replace")
        size, at = _varint(data, at + name_size)
        headers.append((name, data[at : (at := at + size)] if size >= 0 else None))
        total += name_size + max(size, 0)
    return headers, total


def _varint(data: Any, at: int) -> tuple[int, int]:
    """A zigzag number in groups of seven bits, and the position after it."""
    value = shift = 0
    while True:
        byte = data[at] + 0
        value |= (byte & 127) << shift
        at, shift = at + 1, shift + 7
        if byte < 128:
            return (value >> 1) ^ -(value & 1), at


# The bytes come from the network, so every read is checked against their end.
_checked_varint = numba.njit(boundscheck=True)(_varint)


@kernel
def _scan(data: Array, at: int, count: int) -> Array:
    """By record: its time and offset deltas, and the size and the end of its key and its value."""
    table = np.empty((6, count), np.int64)
    for record in range(count):
        length, start = _checked_varint(data, at)
        # One byte of attributes is unused.
        table[0, record], at = _checked_varint(data, start + 1)
        table[1, record], at = _checked_varint(data, at)
        for row in (2, 4):
            size, at = _checked_varint(data, at)
            at += max(size, 0)
            table[row, record], table[row + 1, record] = size, at
        at = start + length
    return table
