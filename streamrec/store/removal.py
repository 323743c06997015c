"""Taking back a user, an item or an interaction, whoever owns the namespace."""

import time

from streamrec.engine.tombstones import tombstone_code
from streamrec.errors import NamespaceBusy
from streamrec.events.batch import SECOND
from streamrec.store import inbox
from streamrec.store.connection import Client
from streamrec.store.head import read_head, shard_count
from streamrec.store.keys import Keys
from streamrec.store.lease import holder_role


def tombstone_for(
    client: Client, namespace: str, user: str | None, item: str | None
) -> dict[str, int]:
    """Covers everything up to the wall clock or the stream's now, whichever is later."""
    head = read_head(client, Keys(namespace))
    until = max(round(time.time() * SECOND), head.now or 0)
    return {tombstone_code(head.key, user, item): until}


def take_back(
    client: Client, namespace: str, tombstones: dict[str, int], patience: float = 600.0
) -> None:
    """Returns once the facts are erased: by the owner if there is one, or else by this process."""
    waiting = [Keys(namespace, n) for n in range(shard_count(client, namespace))]
    for keys in waiting:
        inbox.post(client, keys, tombstones)
    deadline = time.monotonic() + patience
    while waiting := [keys for keys in waiting if _is_open(client, keys, tombstones)]:
        if time.monotonic() > deadline:
            raise NamespaceBusy(
                "The request is stored, but the namespace's writer has not carried it out yet: "
                "see its log"
            )
        if not any(_erase_as_owner(client, keys) for keys in waiting):
            time.sleep(0.02)


def _is_open(client: Client, keys: Keys, tombstones: dict[str, int]) -> bool:
    if inbox.holds_any(client, keys, tombstones):
        return True
    if inbox.carried_out(client, keys, tombstones):
        return False
    # A rewind of Redis empties the inbox too.
    inbox.post(client, keys, tombstones)
    return True


def _erase_as_owner(client: Client, keys: Keys) -> bool:
    if holder_role(client, keys):
        return False
    # The engine takes a second to import, and is not needed beside a running consumer.
    from streamrec.store.writer import Writer

    writer = Writer(client, keys.namespace, shard=keys.shard)
    if not writer.acquire():
        return False
    with writer:
        writer.load()
        writer.erase(writer.requests())
        writer.settle()
    return True
