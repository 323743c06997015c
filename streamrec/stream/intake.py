"""Turns records into event batches, and keeps a wrong mapping from eating the topic."""

import hashlib
import logging
from collections import Counter

import msgspec
from kafka.consumer.fetcher import ConsumerRecord

from streamrec.errors import InputError
from streamrec.events.batch import EventBatch
from streamrec.settings import Settings
from streamrec.stream.messages import RecordDecoder

log = logging.getLogger("streamrec")
TRIAL_MESSAGES = 1000


class Intake:
    """Holds messages back, uncommitted, until the mapping has made an event of one of them.

    The namespace remembers a mapping that has worked, so a restart at a bad message goes on.
    """

    def __init__(self, settings: Settings, proven_mapping: str, skip_unusable: bool) -> None:
        self.proven_mapping = proven_mapping
        self._decoder = RecordDecoder(settings.input)
        described = msgspec.json.encode([settings.input, sorted(settings.topic)])
        self._mapping = hashlib.sha256(described).hexdigest()[:16]
        self._on_trial = not skip_unusable and self._mapping != proven_mapping
        self._held: list[ConsumerRecord] = []
        self._events_per_message = 1.0

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def message_limit(self, event_limit: int) -> int:
        """How many messages to read next, for a batch of about that many events."""
        limit = max(int(event_limit / self._events_per_message), 1)
        return min(limit, TRIAL_MESSAGES - len(self._held)) if self._on_trial else limit

    def take(self, records: list[ConsumerRecord]) -> tuple[list[ConsumerRecord], EventBatch] | None:
        """The records that may be committed now, with their events; None while they are held."""
        batch = self._decoder.decode(records)
        if len(batch) or batch.removals:
            self.proven_mapping, self._on_trial = self._mapping, False
            self._events_per_message = max(len(batch) / len(records), 1.0)
        if self._on_trial:
            self._hold(records, batch)
            return None
        if self._held:
            records = self._held + records
            batch, self._held = self._decoder.decode(records), []
        return records, batch

    def refuse_if_holding(self) -> None:
        if self._held:
            raise InputError(
                f"None of the first {len(self._held):,} messages is usable, so none was committed: "
                f"{_cause(self._decoder.decode(self._held))}. Fix the mapping (`streamrec check` "
                "shows how messages are read), or skip them with --skip-unusable."
            )

    def _hold(self, records: list[ConsumerRecord], batch: EventBatch) -> None:
        first = not self._held
        self._held += records
        if len(self._held) >= TRIAL_MESSAGES:
            self.refuse_if_holding()
        if first:
            log.warning("No message is usable so far: %s.", _cause(batch))


def _cause(batch: EventBatch) -> str:
    if not batch.rejected:
        return "their event types are all ignored"
    [(reason, _)] = Counter(rejection.reason for rejection in batch.rejected).most_common(1)
    position = next(r.position for r in batch.rejected if r.reason == reason)
    return f"{reason} (first at {position})"
