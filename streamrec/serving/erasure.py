"""Erasing a user, an item or an interaction, for the command line and for HTTP alike."""

from streamrec.errors import InputError
from streamrec.events.ids import clean_id
from streamrec.serving.durability import has_consumer, is_fed_by_kafka, warn_only_in_redis
from streamrec.settings import Settings
from streamrec.store.connection import Client
from streamrec.store.removal import take_back, tombstone_for


def erase(
    settings: Settings,
    client: Client,
    user: str | int | None,
    item: str | int | None,
    patience: float = 600.0,
) -> None:
    """Returns once the facts are gone and Kafka, if the settings name one, has the command."""
    if any(given is not None and clean_id(given) is None for given in (user, item)):
        raise InputError("That cannot be an id, so nothing was erased")
    tombstone = tombstone_for(client, settings.namespace, clean_id(user), clean_id(item))
    if settings.kafka:
        # Imported here, since the Kafka client is slow to load.
        from streamrec.stream import control

        control.publish(settings, tombstone)
    take_back(client, settings.namespace, tombstone, patience)
    # A consumer puts a command into Kafka before it carries it out.
    safe = settings.kafka or has_consumer(client, settings.namespace)
    if not safe and is_fed_by_kafka(client, settings.namespace):
        warn_only_in_redis()
