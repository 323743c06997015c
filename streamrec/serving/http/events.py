"""Posted events: checked as the consumer will read them, then handed to Kafka unchanged."""

import json
import logging
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from starlette.exceptions import HTTPException

from streamrec.errors import InputError, StreamrecError, Unavailable
from streamrec.events.batch import EventBatch
from streamrec.events.messages import MessageDecoder
from streamrec.settings import Settings

if TYPE_CHECKING:
    from streamrec.stream.sender import Sender

log = logging.getLogger("streamrec")
# Brokers and producers take 1 MiB unless they are told otherwise.
LARGEST_EVENT = 1_000_000
_PATIENCE = 5.0
_RETRY_SECONDS = 1.0
_REASONS_SHOWN = 5


class EventIntake:
    """Safe to share between threads. Kafka is left alone unless the server may write to it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._decoder, self._decoding = MessageDecoder(settings.input), threading.Lock()
        self._sender: Sender | None = None
        self._connecting = threading.Lock()
        self._failure, self._retry_at = "", 0.0

    def open(self) -> None:
        """Connects ahead of the first request, and creates a missing topic."""
        settings = self._settings
        if settings.kafka and settings.topic and settings.http.write_key:
            try:
                self._connected()
            except StreamrecError as error:
                log.warning("%s Lookups work, and POST /events will try again.", error)

    def close(self) -> None:
        if self._sender:
            self._sender.close()

    def accept(self, objects: Sequence[Any]) -> EventBatch:
        """Returns once Kafka has them all. If one is unusable, none is sent."""
        batch = self.checked(objects)
        self.deliver(objects, batch)
        return batch

    def checked(self, objects: Sequence[Any]) -> EventBatch:
        batch = self._decoded(objects)
        if batch.rejected:
            shown = batch.rejected[:_REASONS_SHOWN]
            reasons = "; ".join(f"event {each.position}: {each.reason}" for each in shown)
            raise InputError(
                f"Nothing was sent, since {len(batch.rejected)} cannot be used: {reasons}"
            )
        return batch

    def deliver(self, objects: Sequence[Any], batch: EventBatch) -> None:
        if not (self._settings.kafka and self._settings.topic):
            raise HTTPException(409, "To post events, start the server with --kafka and --topic")
        from streamrec.stream.sender import Message

        values = [json.dumps(each, separators=(",", ":")).encode() for each in objects]
        if max(map(len, values), default=0) > LARGEST_EVENT:
            raise HTTPException(413, f"Nothing was sent: an event has over {LARGEST_EVENT:,} bytes")
        self._connected().send(map(Message, self._keys(objects, batch), values), _PATIENCE)

    def _keys(self, objects: Sequence[Any], batch: EventBatch) -> list[bytes | None]:
        """Each object's user, as `produce` keys its messages."""
        if len(batch) == len(objects) and not (batch.ignored or batch.removals):
            return [user.encode() for user in batch.users]
        singles = (self._decoded([each]) for each in objects)
        named = ([*one.users, *(removal.user for removal in one.removals)] for one in singles)
        return [users[0].encode() if users and users[0] else None for users in named]

    def _decoded(self, objects: Sequence[Any]) -> EventBatch:
        with self._decoding:
            return self._decoder.decode_objects(objects)

    def _connected(self) -> "Sender":
        from streamrec.stream.sender import Sender

        with self._connecting:
            if self._sender is None:
                # Requests that queued behind a failed try share its answer.
                if time.monotonic() < self._retry_at:
                    raise Unavailable(self._failure)
                try:
                    self._sender = Sender(self._settings, self._settings.topic[0])
                except Unavailable as error:
                    self._failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
                    raise
            return self._sender
