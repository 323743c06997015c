"""Reads that skip redis-py's pool and bookkeeping, which take longer than the round trip."""

import os
from typing import Any

import hiredis
import redis

from streamrec.store.connection import Client


class DirectReads:
    """Keeps the connections that it has borrowed. Replies are bytes, as Redis sent them.

    Only for commands that are safe to repeat. Safe to share between threads, and across a fork.
    """

    def __init__(self, client: redis.Redis) -> None:
        self._client, self._pool = client, client.connection_pool
        self._idle: dict[int, list[Any]] = {}  # by process

    def execute_command(self, *command: Any, **options: Any) -> Any:
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = self._pool.get_connection()
        try:
            connection.send_packed_command([hiredis.pack_command(command)])
            return connection.read_response(disable_decoding=True)
        except redis.ConnectionError:
            # It may have gone stale while it was idle.
            return self._client.execute_command(*command, **options)
        finally:
            if connection.is_connected and not connection.should_reconnect():
                idle.append(connection)
            else:
                self._pool.release(connection)


def direct(client: Client) -> Client:
    """For a client that nobody else uses. Any but a plain one has routing of its own to do."""
    plain = type(client) is redis.Redis and type(client.connection_pool) is redis.ConnectionPool
    return DirectReads(client) if plain else client
