"""Deleting a namespace, and no other keys."""

import re
from contextlib import ExitStack, suppress

from streamrec.store.connection import Client, RedisFull, call, keys_anywhere, keys_under
from streamrec.store.keys import Keys
from streamrec.store.lease import Lease


def stored_shards(client: Client, namespace: str) -> set[int]:
    """The shards that have any key. It asks no head, so it finds what a crash has left too."""
    start = Keys(namespace).prefix.removesuffix(b"0}:")
    shard_in = re.compile(re.escape(start) + rb"(0|[1-9][0-9]*)\}:").match
    return {int(found[1]) for key in keys_anywhere(client, start) if (found := shard_in(key))}


def drop(client: Client, namespace: str) -> int:
    """Returns the number of keys that were deleted. Refuses if any shard has a live writer."""
    shards = [Keys(namespace, n) for n in sorted(stored_shards(client, namespace))]
    with ExitStack() as stack:
        for keys in shards:
            lease = Lease(client, keys, "command")
            stack.callback(lease.release)
            # A full Redis refuses only a lease that nobody holds, and dropping makes room.
            with suppress(RedisFull):
                lease.acquire_unless_busy()
        return sum(delete_shard(client, keys) for keys in shards)


def delete_shard(client: Client, keys: Keys) -> int:
    """Leaves the lease to its holder."""
    # These go first, so that no reader sees half a shard, and no paused writer adds to one.
    deleted = call(client, "UNLINK", keys.head, keys.fence)
    for part in keys_under(client, keys.prefix):
        if doomed := set(part) - {keys.lease}:
            deleted += call(client, "UNLINK", *doomed)
    return deleted
