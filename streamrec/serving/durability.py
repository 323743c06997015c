"""How safe a change is that was made without naming Kafka."""

import logging

from streamrec.store.connection import Client
from streamrec.store.head import read_positions
from streamrec.store.keys import Keys
from streamrec.store.lease import holder_role

log = logging.getLogger("streamrec")


def is_fed_by_kafka(client: Client, namespace: str) -> bool:
    return bool(read_positions(client, Keys(namespace)))


def has_consumer(client: Client, namespace: str) -> bool:
    return holder_role(client, Keys(namespace)) == "consumer"


def warn_only_in_redis() -> None:
    log.warning(
        "The change is made, but no consumer has put it into Kafka yet, so it is lost if Redis "
        "loses data. To be safe, make it again with --kafka."
    )
