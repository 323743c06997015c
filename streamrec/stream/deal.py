"""Which shards this process should run, as Kafka's group protocol decides."""

import logging
import time

from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from streamrec.errors import Unavailable
from streamrec.settings import Settings
from streamrec.stream.clients import explained, open_member
from streamrec.stream.topics import ensure_topic, shards_topic_name

log = logging.getLogger("streamrec")


class Deal:
    """Membership of a group whose topic has no messages, and one partition for each shard.

    A rebalance revokes every partition and hands most of them back. There is no listener, so only
    its outcome is seen, and nothing runs on the thread that sends heartbeats.
    """

    def __init__(self, settings: Settings, shards: int) -> None:
        self._settings, self._shards = settings, shards
        self._name = shards_topic_name(settings, shards)
        ensure_topic(settings, self._name, shards)
        self._client = open_member(settings, self._name, StickyPartitionAssignor)
        self._client.subscribe([self._name])

    def hand(self, wait: float) -> set[int] | None:
        """The shards that were dealt last, after `wait` seconds. None before the first deal."""
        try:
            with explained(self._settings, f"share the shards through the group {self._name}"):
                self._take_part(wait)
        except Unavailable as error:
            # The shards report the outage, and keep their memory through it.
            log.debug("%s", error)
            time.sleep(wait)
        if not self._client.assignment() and not self._client._coordinator.stable():
            return None
        return {p.partition for p in self._client.assignment() if p.partition < self._shards}

    def close(self) -> None:
        """Leaves the group, so that the others need not wait for the session to run out."""
        self._client.close(timeout_ms=2000)

    def _take_part(self, wait: float) -> None:
        client = self._client
        if not client.assignment() and not client.partitions_for_topic(self._name):
            # Jobs that clear away empty topics take this one too.
            ensure_topic(self._settings, self._name, self._shards)
        if client._coordinator.rejoining:
            # kafka-python 3.0 drops a join that new metadata began, if a poll ends meanwhile.
            client._coordinator.request_rejoin()
        client.poll(wait * 1000)
