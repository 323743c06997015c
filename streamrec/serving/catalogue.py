"""Changing the catalogue, for the command line and for HTTP alike."""

import time
from collections.abc import Iterable
from typing import Any

from streamrec.errors import InputError
from streamrec.events.entries import CatalogueChange, checked_change
from streamrec.events.limits import Unusable
from streamrec.serving.durability import has_consumer, is_fed_by_kafka, warn_only_in_redis
from streamrec.settings import Settings
from streamrec.store.catalogue import Stamped, StoredCatalogue
from streamrec.store.connection import Client

_PATIENCE = 3.0


def change_catalogue(settings: Settings, client: Client, entries: Iterable[CatalogueChange]) -> int:
    """Returns the number of items, once the next read will see the changes and Kafka, if the
    settings name one, has them.

    If one entry is unusable, nothing changes. Of two values for one field, the later counts.
    """
    changes = _one_for_each_item(entries)
    catalogue = StoredCatalogue(client, settings.namespace)
    stamp = catalogue.next_stamp()
    stamped = [Stamped(stamp, change) for change in changes]
    if settings.kafka and stamped:
        # Imported here, since the Kafka client is slow to load.
        from streamrec.stream.control import publish_catalogue

        publish_catalogue(settings, stamped)
    catalogue.apply(stamped, in_kafka=bool(settings.kafka))
    if not settings.kafka and is_fed_by_kafka(client, settings.namespace):
        if not (has_consumer(client, settings.namespace) and _passed_on(catalogue)):
            warn_only_in_redis()
        # A rewind during the wait would have taken the changes along with their marks.
        catalogue.apply(stamped)
    return len(stamped)


def _passed_on(catalogue: StoredCatalogue) -> bool:
    """Waits a little for the consumer to put the changes into Kafka."""
    deadline = time.monotonic() + _PATIENCE
    while catalogue.unsent(1):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _one_for_each_item(entries: Iterable[CatalogueChange]) -> Iterable[CatalogueChange]:
    changes: dict[str, CatalogueChange] = {}
    for place, entry in enumerate(entries, 1):
        try:
            change = checked_change(entry)
        except Unusable as problem:
            raise InputError(f"The catalogue is unchanged: in entry {place}, {problem}") from None
        if earlier := changes.get(change.item):
            both = zip(earlier, change, strict=True)
            values: list[Any] = [old if new is None else new for old, new in both]
            change = CatalogueChange(*values)
        changes[change.item] = change
    return changes.values()
