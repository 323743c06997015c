"""The consumer's slow talk with Kafka, on a thread so that it never holds up an event."""

import logging
import threading
from collections.abc import Iterable

from kafka import KafkaAdminClient, OffsetAndMetadata
from kafka.errors import NoError

from streamrec.errors import StreamrecError, Unavailable
from streamrec.settings import Settings
from streamrec.stream.clients import KafkaRefused, explained, open_admin
from streamrec.stream.positions import Offsets
from streamrec.stream.topics import Topic, describe, group_name

log = logging.getLogger("streamrec")
_INTERVAL = 1.0


class Monitor:
    """Keeps `topics` up to date, reports outages, and copies `committed` to a consumer group."""

    def __init__(
        self, settings: Settings, topics: Iterable[Topic], optional: str, copying: bool
    ) -> None:
        # The last that was seen of each topic. `optional` appears once it exists.
        self.topics = {topic.name: topic for topic in topics}
        self.committed: Offsets = {}
        self._settings = settings
        self._required = list(self.topics)
        self._optional = optional
        self._copied: Offsets | None = {} if copying else None
        self._trouble = ""
        self._admin: KafkaAdminClient | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="kafka-monitor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Gives the last offsets a moment to reach the group."""
        self._closing.set()
        self._thread.join(timeout=2)

    def _run(self) -> None:
        last_round = False
        while not last_round:
            last_round = self._closing.wait(_INTERVAL)
            try:
                self._admin = self._admin or open_admin(self._settings)
                self._describe(self._admin)
                self._copy_offsets(self._admin)
            except StreamrecError as error:
                self._report(f"{error} Waiting for Kafka.", kind="outage")
                self._disconnect()
        self._disconnect()

    def _describe(self, admin: KafkaAdminClient) -> None:
        with explained(self._settings, "list the topics"):
            found = describe(admin, [*self._required, self._optional])
        self.topics = self.topics | found
        if missing := [name for name in self._required if name not in found]:
            self._report(f"The topic {missing[0]} is gone from Kafka. Waiting for it.", kind="gone")
        elif self._trouble:
            self._trouble = ""
            log.info("Kafka is back.")

    def _copy_offsets(self, admin: KafkaAdminClient) -> None:
        committed, group = self.committed, group_name(self._settings)
        if self._copied in (None, committed):
            return
        offsets = {p: OffsetAndMetadata(offset, "", -1) for p, offset in committed.items()}
        try:
            with explained(self._settings, f"commit offsets for the group {group}"):
                for outcome in admin.alter_group_offsets(group, offsets).values():
                    if outcome is not NoError:
                        raise outcome()
            self._copied = committed
        except Unavailable:
            # The group's coordinator may have moved, and the client remembers it for good.
            self._disconnect()
        except KafkaRefused as error:
            log.warning("%s Lag monitors will not see this consumer; nothing else changes.", error)
            self._copied = None

    def _report(self, trouble: str, kind: str) -> None:
        if kind != self._trouble:
            log.warning("%s", trouble)
        self._trouble = kind

    def _disconnect(self) -> None:
        if self._admin:
            self._admin.close()
            self._admin = None
