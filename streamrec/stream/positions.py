"""Where reading resumes: the offsets that Redis holds, checked against what Kafka still has."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kafka import TopicPartition
from kafka.admin import OffsetSpec
from msgspec import Struct

from streamrec.errors import InputError
from streamrec.stream.topics import Topic

log = logging.getLogger("streamrec")
Offsets = dict[TopicPartition, int]
# The offsets at a record time or an `OffsetSpec`; negative where no record is that late.
LookUp = Callable[[list[TopicPartition], int], Offsets]


class TopicPosition(Struct):
    id: str | None
    # The next offset to read, by partition.
    offsets: list[int]


class Positions(Struct):
    """What the consumer stores with each commit."""

    topics: dict[str, TopicPosition] = {}
    # A digest of the last mapping that made an event of a message.
    proven_mapping: str = ""
    # Where reading began. Every shard begins there, and so does a rebuild.
    beginnings: dict[str, TopicPosition] = {}


class Gap(InputError):
    """Kafka no longer has the messages that follow the stored offsets."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what}. To go on from the earliest message that Kafka has, run `streamrec consume` "
            "once with --accept-gap."
        )


@dataclass(frozen=True)
class Start:
    """The user's choices of where to start."""

    # For a topic with no stored offsets: a record time in milliseconds, or None for the earliest.
    since: int | None = None
    accept_gap: bool = False

    def offsets(
        self, look_up: LookUp, topic: Topic, stored: TopicPosition | None, ends: Offsets
    ) -> Offsets:
        if stored is None and self.since is not None:
            found = look_up(topic.partitions, self.since)
            return {p: ends[p] if offset < 0 else offset for p, offset in found.items()}
        earliest = look_up(topic.partitions, OffsetSpec.EARLIEST)
        if stored is None:
            return earliest
        if stored.id and topic.id and stored.id != topic.id:
            self.meet_gap(f"The topic {topic.name} was deleted and created again since it was read")
            return earliest
        # A partition that was added since has to be read from its very first message.
        resume = dict.fromkeys(topic.partitions, 0) | dict(
            zip(topic.partitions, stored.offsets, strict=False)
        )
        gaps = {
            partition: _describe_gap(partition, offset, earliest[partition], ends[partition])
            for partition, offset in resume.items()
            if not earliest[partition] <= offset <= ends[partition]
        }
        if gaps:
            self.meet_gap(_summary(gaps))
        return resume | {partition: earliest[partition] for partition in gaps}

    def meet_gap(self, what: str) -> None:
        if not self.accept_gap:
            raise Gap(what)
        log.warning("%s. Going on from the earliest message that Kafka has.", what)


def _describe_gap(partition: TopicPartition, offset: int, earliest: int, end: int) -> str:
    where = f"{partition.topic}:{partition.partition}"
    if offset < earliest:
        return f"Offsets {offset} to {earliest - 1} of {where} expired before they were read"
    return f"Kafka's {where} ends at offset {end}, but was already read up to {offset}"


def _summary(gaps: Mapping[TopicPartition, str]) -> str:
    first, *others = gaps.values()
    return f"{first} (more partitions with a gap: {len(others)})" if others else first
