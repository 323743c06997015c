"""Connecting to Redis, and putting its errors in a user's words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.client import NEVER_DECODE
from redis.retry import Retry

from streamrec.errors import SettingsError, Unavailable

Client = Any  # redis.Redis, or anything that acts like it
_KEYS_AT_ONCE = 2000
_RAW = {NEVER_DECODE: True}


def connect(url: str, timeout: float = 30.0) -> Client:
    """A client that retries once, for connections that went stale. Commits are safe to repeat."""
    try:
        return redis.Redis.from_url(
            url,
            socket_connect_timeout=min(timeout, 3.0),
            socket_timeout=timeout,
            retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
        )
    except ValueError:
        # The URL may hold a password, so neither it nor the parser's message is shown.
        raise SettingsError(
            "The Redis URL is not valid: write redis://[USER:PASSWORD@]HOST:PORT/DB, "
            "with special characters percent-encoded"
        ) from None


def call(client: Client, *command: Any) -> Any:
    """Runs a command. The reply stays bytes, even from a client that is set to decode."""
    try:
        return client.execute_command(*command, **_RAW)
    except redis.RedisError as error:
        raise explained(error) from error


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
    except redis.RedisError as error:
        raise explained(error) from error


class RedisFull(Unavailable):
    """Redis has reached its `maxmemory`."""


def explained(error: redis.RedisError) -> Unavailable:
    reason = str(error).rstrip(".")
    if isinstance(error, redis.exceptions.OutOfMemoryError):
        return RedisFull("Redis is full: raise its maxmemory, or set `retain` to keep less")
    if isinstance(error, redis.AuthenticationError):
        return Unavailable("Redis refused the login: check the user and password in the Redis URL")
    if isinstance(error, redis.ConnectionError | redis.TimeoutError):
        return Unavailable(f"Cannot reach Redis ({reason}): start it, or name it with --redis URL")
    return Unavailable(f"Redis refused a command: {reason}")
