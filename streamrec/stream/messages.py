"""The messages that streamrec itself writes: `{"user", "item", "time"}` JSON, keyed by user."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from kafka.consumer.fetcher import ConsumerRecord

from streamrec.events.batch import EventBatch, Removal
from streamrec.events.messages import MessageDecoder
from streamrec.events.settings import InputSettings
from streamrec.stream.sender import Message

# A header, since a field would count as an event for any consumer that was not told its name.
_REMOVAL = ("streamrec.action", b"remove")
_encode = msgspec.json.Encoder().encode


def to_messages(batch: EventBatch) -> Iterator[Message]:
    """One message for each event and for each removal of an interaction."""
    for user, item, time in zip(batch.users, batch.items, _iso(batch.times), strict=True):
        yield Message(user.encode(), _encode({"user": user, "item": item, "time": time}))
    times = _iso(np.array([removal.until for removal in batch.removals], np.int64))
    for removal, time in zip(batch.removals, times, strict=True):
        if removal.user is None or removal.item is None:
            raise ValueError("Removing a whole user or item is a command, and no message")
        value = {"user": removal.user, "item": removal.item, "time": time, "removed": True}
        yield Message(removal.user.encode(), _encode(value), [_REMOVAL])


class RecordDecoder(MessageDecoder):
    """Also knows the removals that `to_messages` writes, whatever the mapping."""

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self._plain = MessageDecoder(InputSettings())

    def decode(self, records: Sequence[ConsumerRecord]) -> EventBatch:
        removing = [record for record in records if _REMOVAL in record.headers]
        if not removing:
            return super().decode(records)
        batch = super().decode([record for record in records if _REMOVAL not in record.headers])
        taken = self._plain.decode(removing)
        batch.removals += map(Removal, taken.users, taken.items, taken.times.tolist())
        batch.rejected += taken.rejected
        batch.ignored += taken.ignored
        return batch


def _iso(times: np.ndarray) -> list[str]:
    """Unlike an epoch number, ISO 8601 leaves no unit to guess."""
    return np.datetime_as_string(times.astype("datetime64[us]"), timezone="UTC").tolist()
