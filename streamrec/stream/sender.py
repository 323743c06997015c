"""Sends messages to one topic and waits until Kafka has them."""

import functools
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from kafka.partitioner import murmur2

from streamrec.settings import Settings
from streamrec.stream.clients import explained, open_producer
from streamrec.stream.topics import ensure_topic


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]] | None = None


class Sender:
    """Creates the topic if it is missing. Safe to share between threads."""

    def __init__(
        self,
        settings: Settings,
        topic: str,
        partitions: int | None = None,
        configs: Mapping[str, str] | None = None,
    ) -> None:
        ensure_topic(settings, topic, partitions or settings.stream.partitions, configs)
        self.topic = topic
        self._settings = settings
        self._producer = open_producer(settings)

    def send(self, messages: Iterable[Message], patience: float | None = None) -> None:
        """Returns once every in-sync replica has every message.

        Raises `Unavailable` after `patience` seconds, by default the producer's delivery timeout,
        and `KafkaRefused` if Kafka says no. Some of the messages may have arrived even so.
        """
        producer, topic = self._producer, self.topic
        patience = patience or producer.config["delivery_timeout_ms"] / 1000
        with explained(self._settings, f"write to the topic {topic}"):
            count = len(producer.partitions_for(topic))
            receipts = [
                producer.send(topic, value, key, headers, _hash(key) % count if key else None)
                for key, value, headers in messages
            ]
            deadline = time.monotonic() + patience
            producer.flush(patience)
            for receipt in receipts:
                if not receipt.succeeded():
                    receipt.get(round(max(deadline - time.monotonic(), 0), 1))

    def close(self) -> None:
        self._producer.close(timeout=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@functools.lru_cache(maxsize=1 << 16)
def _hash(key: bytes) -> int:
    """What Kafka's default partitioner computes, remembered because keys repeat."""
    return murmur2(key) & 0x7FFFFFFF
