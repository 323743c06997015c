"""Catalogue changes in the control topic, from where they are restored if Redis loses them."""

from collections.abc import Callable, Iterable

import msgspec

from streamrec.events.entries import checked_change
from streamrec.settings import Settings
from streamrec.store.catalogue import Stamped, StoredCatalogue
from streamrec.store.connection import connect
from streamrec.stream.sender import Message

KEY_PREFIX = b"catalogue:"
_SENT_AT_ONCE = 1000
_decode = msgspec.json.Decoder(Stamped).decode


def message_of(stamped: Stamped) -> Message:
    """The key names the fields that are set, so compaction drops only what was overwritten."""
    item, *values = stamped.change
    fields = "".join("-" if value is None else "+" for value in values)
    return Message(KEY_PREFIX + f"{fields}:{item}".encode(), msgspec.json.encode(stamped))


def change_in(value: bytes) -> Stamped:
    """Raises `ValueError` or `TypeError` if the message holds none."""
    try:
        stamp, change = _decode(value)
    except msgspec.DecodeError as error:
        raise ValueError(error) from None
    return Stamped(stamp, checked_change(change))


class CatalogueKeeper:
    """Applies the topic's changes, and notices when Redis no longer has them.

    The writer's fence cannot tell: a rewind may lose a catalogue change and none of its commits.
    """

    def __init__(self, settings: Settings) -> None:
        self._client = connect(settings.redis)
        self._catalogue = StoredCatalogue(self._client, settings.namespace)
        self._version: bytes | None = None  # one that holds everything that has been applied
        self._lost = False

    def start_over(self) -> None:
        self._version, self._lost = None, False

    def has_lost_changes(self) -> bool:
        if self._version and (version := self._catalogue.version()) != self._version:
            self._lost |= self._catalogue.changed_between(self._version, version) is None
            self._version = version
        return self._lost

    def apply(self, changes: list[Stamped]) -> None:
        self.has_lost_changes()
        self._catalogue.apply(changes, in_kafka=True)
        self._version = self._catalogue.version()

    def send_unsent(self, send: Callable[[Iterable[Message]], bool]) -> None:
        """Passes on some of the changes that were made without Kafka."""
        if unsent := self._catalogue.unsent(_SENT_AT_ONCE):
            changes = self._catalogue.as_changes(list(unsent))
            if send(map(message_of, changes)):
                self._catalogue.mark_sent(unsent)

    def close(self) -> None:
        self._client.close()
