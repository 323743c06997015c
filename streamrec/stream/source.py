"""Reads the records of whole topics, from offsets that the caller keeps."""

import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from streamrec.settings import Settings
from streamrec.stream.clients import explained, open_admin, open_consumer
from streamrec.stream.positions import Offsets, Start, TopicPosition
from streamrec.stream.topics import Topic, event_topics

_BULK = 1000
_PEEK_SECONDS = 10
# Long enough for a broker nearby to answer a fetch.
ROUND_TRIP = 0.002
_Polled = dict[TopicPartition, list[ConsumerRecord]]


class Source:
    """Joins no group and commits nothing.

    Each fetch takes a like share of every partition and is handed out whole before the next, so
    no partition runs far ahead of another.
    """

    def __init__(self, settings: Settings, start: Start) -> None:
        self._settings = settings
        self._start = start
        self._client = open_consumer(settings)
        # Not at the top: it loads Numba, which those who only publish a command do not need.
        from streamrec.stream.unpacking import unpack_quickly

        unpack_quickly(self._client)
        self._topics: dict[str, Topic] = {}
        self._fetched: list[ConsumerRecord] = []
        # The offset after the last record that was fetched, and after the last handed out.
        self._fetched_to: Offsets = {}
        self.offsets: Offsets = {}
        self.ends: Offsets = {}
        self._stops: Offsets | None = None

    def follow(self, topics: Iterable[Topic], stored: Mapping[str, TopicPosition]) -> None:
        """Reads the topics from the stored offsets. Call it again when a topic has changed."""
        self._topics = {topic.name: topic for topic in topics}
        partitions = [p for topic in self._topics.values() for p in topic.partitions]
        offsets: Offsets = {}
        with open_admin(self._settings) as admin:
            look_up = partial(self._look_up, admin)
            self.ends = look_up(partitions, OffsetSpec.LATEST)
            for name, topic in self._topics.items():
                offsets |= self._start.offsets(look_up, topic, stored.get(name), self.ends)
        self._client.assign(partitions)
        self._client.resume(*partitions)
        for partition, offset in offsets.items():
            self._client.seek(partition, offset)
        self._fetched, self._fetched_to, self.offsets = [], dict(offsets), offsets
        if self._stops:
            self.stop_at(self._stops)

    def stop_at(self, stops: Offsets) -> None:
        """Hands out nothing from these offsets on."""
        self._stops = {p: max(stops.get(p, 0), offset) for p, offset in self.offsets.items()}

    @property
    def topics(self) -> list[Topic]:
        return list(self._topics.values())

    @property
    def finished(self) -> bool:
        return self.offsets == self._stops

    @property
    def backlogged(self) -> bool:
        """Whether fetched records are waiting to be handed out."""
        return bool(self._fetched)

    @property
    def lag(self) -> int:
        return sum(max(self.ends[p] - offset, 0) for p, offset in self.offsets.items())

    def positions(self) -> dict[str, TopicPosition]:
        return {
            name: TopicPosition(topic.id, [self.offsets[p] for p in topic.partitions])
            for name, topic in self._topics.items()
        }

    def read(self, limit: int, wait: float) -> list[ConsumerRecord]:
        """Up to `limit` records, waiting at most `wait` seconds for the first."""
        if not self._fetched:
            with explained(self._settings, f"read {', '.join(self._topics)}"):
                try:
                    self._fetch(wait)
                except (OffsetOutOfRangeError, LogTruncationError) as error:
                    self._meet_gap(error)
        records = self._fetched[:limit]
        del self._fetched[:limit]
        if self._fetched:
            self.offsets.update({(r.topic, r.partition): r.offset + 1 for r in records})
        else:
            self.offsets.update(self._fetched_to)
        return records

    def close(self) -> None:
        self._client.close()

    def _fetch(self, wait: float) -> None:
        polled = self._poll(wait)
        bulk = _is_bulk(polled)
        for partition, offset in self._fetched_to.items():
            if records := polled.get(partition, []):
                offset = records[-1].offset + 1
            if (end := self._client.highwater(partition)) is not None:
                self.ends[partition] = end
            if offset < self.ends[partition] and not bulk:
                # Transaction markers and aborted records take up offsets but are never returned.
                offset = self._client.position(partition, timeout_ms=0)
            if self._stops and offset >= (stop := self._stops[partition]):
                offset, records = stop, [record for record in records if record.offset < stop]
                self._client.pause(partition)
            self._fetched_to[partition] = offset
            self._fetched += records

    def _poll(self, wait: float) -> _Polled:
        """What the client fetched ahead is as old as the last poll, so the newer is added."""
        # With a smaller limit the next fetch would leave out the half-read partition, and wait
        # on the idle ones.
        polled = self._client.poll(0, max_records=sys.maxsize)
        if wait and not _is_bulk(polled):
            wait = min(wait, ROUND_TRIP) if polled else wait
            for partition, records in self._client.poll(wait * 1000, sys.maxsize).items():
                polled[partition] = polled.get(partition, []) + records
        return polled

    def _meet_gap(self, error: Exception) -> None:
        topics, stored = event_topics(self._settings), self.positions()
        # A re-created topic looks truncated too, and `follow` has the better message for it.
        if isinstance(error, LogTruncationError) and topics == self.topics:
            lost = list(error.divergent_offsets)
            where = f"{lost[0].topic}:{lost[0].partition}"
            self._start.meet_gap(f"Kafka lost messages of {where} that were already read")
            with open_admin(self._settings) as admin:
                for partition, offset in self._look_up(admin, lost, OffsetSpec.EARLIEST).items():
                    stored[partition.topic].offsets[partition.partition] = offset
        self.follow(topics, stored)

    def _look_up(
        self, admin: KafkaAdminClient, partitions: list[TopicPartition], when: int
    ) -> Offsets:
        # The consumer's own look-ups silently leave out a partition whose leader it doesn't know.
        isolation = self._client.config["isolation_level"]
        with explained(self._settings, f"find the offsets of {partitions[0].topic}"):
            found = admin.list_partition_offsets(dict.fromkeys(partitions, when), isolation)
        return {partition: found[partition].offset for partition in partitions}


def _is_bulk(polled: _Polled) -> bool:
    return sum(map(len, polled.values())) >= _BULK


def peek(settings: Settings, limit: int) -> list[ConsumerRecord]:
    """The first records of the topics, or all if there are fewer. Writes and commits nothing."""
    topics = event_topics(settings)
    records: list[ConsumerRecord] = []
    with closing(Source(settings, Start())) as source:
        source.follow(topics, {})
        source.stop_at(source.ends)
        deadline = time.monotonic() + _PEEK_SECONDS
        while len(records) < limit and not source.finished and time.monotonic() < deadline:
            records += source.read(limit - len(records), wait=0.5)
    return records
