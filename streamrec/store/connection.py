"""Connecting to Redis, and putting its errors in a user's words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import redis
from redis.client import NEVER_DECODE
from redis.exceptions import AskError, ClusterDownError, NoPermissionError, RedisClusterException
from redis.sentinel import MasterNotFoundError, SlaveNotFoundError

from streamrec.errors import Unavailable
from streamrec.store.link import Link

Client = Any  # redis.Redis, redis.RedisCluster, or anything that acts like them
_KEYS_AT_ONCE = 2000
_RAW = {NEVER_DECODE: True}
_ERRORS = redis.RedisError, RedisClusterException


def connect(url: str, timeout: float = 30.0) -> Client:
    """A client for any kind of Redis. It connects when it is first used."""
    return Link(url, timeout)


def call(client: Client, *command: Any) -> Any:
    """Runs a command. The reply stays bytes, even from a client that is set to decode."""
    try:
        return client.execute_command(*command, **_RAW)
    except _ERRORS as error:
        raise explained(error) from error


def node_of(client: Client, key: bytes) -> Client:
    """The server that holds a key, for commands that name none."""
    with redis_errors():
        client = client.client if isinstance(client, Link) else client
        if not isinstance(client, redis.RedisCluster):
            return client
        # A command on the key brings the client's map of its slot up to date.
        client.exists(key)
        return client.get_redis_connection(client.get_node_from_key(key))


def keys_under(client: Client, prefix: bytes) -> Iterator[list[bytes]]:
    """The keys that start with a prefix of one shard, in parts. A key may come twice."""
    with redis_errors():
        found = node_of(client, prefix).scan_iter(match=prefix + b"*", count=5000)
        while keys := list(islice(found, _KEYS_AT_ONCE)):
            yield keys


def keys_anywhere(client: Client, prefix: bytes) -> Iterator[bytes]:
    """The keys that start with a prefix, from all nodes."""
    with redis_errors():
        yield from client.scan_iter(match=prefix + b"*", count=5000)


def delete_keys(client: Client, prefix: bytes) -> int:
    """Deletes the keys that start with a prefix of one shard, and counts them."""
    return sum(call(client, "UNLINK", *keys) for keys in keys_under(client, prefix))


def values_of(client: Client, keys: Sequence[bytes]) -> list[bytes | None]:
    """Many values, fetched in parts so that other clients get their turn."""
    values = []
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        values += call(client, "MGET", *keys[start : start + _KEYS_AT_ONCE])
    return values


def values_in(client: Client, key: bytes, fields: Sequence[str | int]) -> list[bytes | None]:
    """Many values of a hash, fetched in parts."""
    values = []
    for start in range(0, len(fields), _KEYS_AT_ONCE):
        values += call(client, "HMGET", key, *fields[start : start + _KEYS_AT_ONCE])
    return values


def fields_of(client: Client, key: bytes) -> dict[bytes, bytes]:
    """A whole hash, fetched in parts."""
    with redis_errors():
        return dict(client.hscan_iter(key, count=_KEYS_AT_ONCE))


@contextmanager
def redis_errors() -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        raise explained(error) from error


class RedisFull(Unavailable):
    """Redis has reached its `maxmemory`."""


def explained(error: Exception) -> Unavailable:
    reason = str(error).rstrip(".")
    match error:
        case redis.exceptions.OutOfMemoryError():
            return RedisFull("Redis is full: raise its maxmemory, or set `retain` to keep less")
        case redis.AuthenticationError():
            said = "Redis refused the login: check the user and password in the Redis URL"
        case NoPermissionError():
            said = f"Redis refused a command ({reason}): docs/redis.md has the ACL rules to grant"
        case redis.ReadOnlyError():
            said = "This Redis is a read-only replica: name its primary with --redis URL"
        case AskError():
            said = (
                "This Redis is part of a cluster: give a URL without `protocol=2`, "
                "or a RedisCluster client"
            )
        case MasterNotFoundError() | SlaveNotFoundError():
            # redis-py's own message lists the options of each connection.
            said = (
                "No sentinel names a working Redis: wait for the fail-over, or check the hosts, "
                "the service and sentinel_password in the Redis URL"
            )
        case ClusterDownError() | RedisClusterException():
            said = f"The Redis cluster is not ready ({reason}): see `redis-cli --cluster check`"
        case redis.ConnectionError() | redis.TimeoutError():
            said = f"Cannot reach Redis ({reason}): start it, or name it with --redis URL"
        case _:
            said = f"Redis refused a command: {reason}"
    return Unavailable(said)
