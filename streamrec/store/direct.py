"""Reads that skip redis-py's pool and bookkeeping, which take longer than the round trip."""

import os
from typing import Any

import hiredis
import redis

from streamrec.store.link import Link


class DirectReads:
    """Keeps the connections that it has borrowed. Replies are bytes, as Redis sent them.

    Only for commands that are safe to repeat. Safe to share between threads, and across a fork.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._idle: dict[int, list[Any]] = {}  # by process

    def execute_command(self, *command: Any, **options: Any) -> Any:
        client = self._link.client
        if not isinstance(client, redis.Redis):
            # A cluster's client has routing of its own to do.
            return client.execute_command(*command, **options)
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = client.connection_pool.get_connection()
        try:
            connection.send_packed_command([hiredis.pack_command(command)])
            return connection.read_response(disable_decoding=True)
        except redis.ConnectionError:
            # It may have gone stale while it was idle.
            return client.execute_command(*command, **options)
        finally:
            if connection.is_connected and not connection.should_reconnect():
                idle.append(connection)
            else:
                client.connection_pool.release(connection)
