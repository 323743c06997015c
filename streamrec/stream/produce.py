"""Puts logs onto a topic."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from streamrec.errors import SettingsError, StreamrecError
from streamrec.events.batch import EventBatch, Rejection
from streamrec.progress import progress
from streamrec.settings import Settings
from streamrec.stream.messages import to_messages
from streamrec.stream.sender import Message, Sender
from streamrec.stream.topics import event_topic_names

# kafka-python buffers without bound, so acknowledgements are awaited this often.
_CHUNK = 5000
_PACE_SECONDS = 0.005
_EXAMPLES = 5


@dataclass
class Produced:
    events: int = 0
    removals: int = 0
    ignored: int = 0
    rejected: int = 0
    first_rejected: list[Rejection] = field(default_factory=list)

    def count(self, batch: EventBatch) -> EventBatch:
        self.events += len(batch)
        self.removals += len(batch.removals)
        self.ignored += batch.ignored
        self.rejected += len(batch.rejected)
        self.first_rejected += batch.rejected[: _EXAMPLES - len(self.first_rejected)]
        return batch


def produce(settings: Settings, batches: Iterable[EventBatch], rate: float | None) -> Produced:
    """Sends the events, at most `rate` a second, and returns once Kafka has them all."""
    topic, *others = event_topic_names(settings)
    if others:
        raise SettingsError("`produce` writes to one topic: name it with a single --topic")
    produced, sent = Produced(), 0
    messages = chain.from_iterable(to_messages(produced.count(batch)) for batch in batches)
    # A log that cannot be read must not leave an empty topic behind.
    first = list(islice(messages, 1))
    with Sender(settings, topic) as sender, progress("Producing") as bar:
        try:
            for chunk in _chunks(chain(first, messages), rate):
                sender.send(chunk)
                sent += len(chunk)
                bar.update(len(chunk))
        except StreamrecError as error:
            raise type(error)(
                f"{str(error).rstrip('.')}. Kafka had acknowledged {sent:,} messages; "
                "sending them again is harmless, since a repeated event counts once."
            ) from None
    return produced


def _chunks(messages: Iterator[Message], rate: float | None) -> Iterator[list[Message]]:
    """With a rate, each chunk holds the messages that have come due."""
    start, taken = time.monotonic(), 0
    while True:
        now = time.monotonic()
        due = int((now - start) * rate) + 1 - taken if rate else _CHUNK
        if due > 0:
            if not (chunk := list(islice(messages, min(due, _CHUNK)))):
                return
            taken += len(chunk)
            yield chunk
        if due < _CHUNK:
            # Sending each message as it comes due would keep a core busy, and the broker too.
            time.sleep(max(now + _PACE_SECONDS - time.monotonic(), 0))
