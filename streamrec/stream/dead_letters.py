"""Copies rejected messages to the dead-letter topic."""

from collections.abc import Callable, Sequence

from kafka.consumer.fetcher import ConsumerRecord

from streamrec.errors import SettingsError
from streamrec.events.batch import Rejection
from streamrec.settings import Settings
from streamrec.stream.patience import patiently
from streamrec.stream.sender import Message, Sender

# Under the 1 MiB that brokers and producers allow by default.
_MAX_BYTES = 1_000_000
_PATIENCE = 10.0


class DeadLetters:
    def __init__(self, settings: Settings, on_wait: Callable[[], None]) -> None:
        topic = settings.stream.dead_letter_topic
        if topic in settings.topic:
            raise SettingsError(f"{topic} holds the events: name another stream.dead_letter_topic")
        self._sender = Sender(settings, topic, partitions=1)
        self._on_wait = on_wait

    def send(self, records: Sequence[ConsumerRecord], rejected: Sequence[Rejection]) -> None:
        """Returns once Kafka has the copies, however long it is down."""
        reasons = {rejection.position: rejection.reason for rejection in reversed(rejected)}
        letters = [
            _letter(record, position, reasons[position])
            for record in records
            if (position := f"{record.topic}:{record.partition}:{record.offset}") in reasons
        ]
        patiently(lambda: self._sender.send(letters, _PATIENCE), self._on_wait)

    def close(self) -> None:
        self._sender.close()


def _letter(record: ConsumerRecord, position: str, reason: str) -> Message:
    notes = [("streamrec.position", position.encode()), ("streamrec.reason", reason.encode())]
    value = record.value or b""
    if len(value) + record.serialized_key_size + record.serialized_header_size > _MAX_BYTES:
        return Message(None, value[:_MAX_BYTES], [*notes, ("streamrec.truncated", b"true")])
    headers = [(name, content or b"") for name, content in record.headers]
    return Message(record.key, value, headers + notes)
