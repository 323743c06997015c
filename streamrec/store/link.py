"""From a URL to a client of one Redis, of a cluster, or of the primary that Sentinel names."""

import re
import threading
from functools import partialmethod
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import LoadBalancingStrategy
from redis.connection import parse_url, to_bool
from redis.retry import Retry

from streamrec.errors import SettingsError
from streamrec.store.packing import Packer

_SENTINEL_PORT = 26379
# A sentinel that hangs must leave time to ask the next.
_SENTINEL_SECONDS = 1.0


class Link:
    """Acts like a redis-py client. It connects on first use, and then learns which kind it is."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            self._address = address = _parse(url)
            self._options = {
                "socket_connect_timeout": min(timeout, 3.0),
                "socket_timeout": timeout,
                # redis-py would turn away the 101st thread.
                "max_connections": 10_000,
                # Once, for connections that went stale. Commits are safe to repeat.
                "retry": Retry(NoBackoff(), 1, (redis.ConnectionError,)),
                "command_packer": Packer(),
                **address.options,
            }
            self._first = self._through_sentinels() if address.sentinels else self._plain()
        except (ValueError, TypeError, redis.RedisError):
            # The URL may hold a password, so neither it nor the parser's message is shown.
            raise SettingsError(
                "The Redis URL is not valid: write redis://[USER:PASSWORD@]HOST:PORT/DB or "
                "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE, with special characters "
                "percent-encoded, and only options that redis-py knows"
            ) from None
        self._client: redis.Redis | redis.RedisCluster | None = None
        self._lock = threading.Lock()

    @property
    def client(self) -> redis.Redis | redis.RedisCluster:
        if self._client is None:
            # Outside the lock, so that threads do not queue for a Redis that hangs.
            mode = _mode(self._first)
            with self._lock:
                self._client = self._client or self._client_for(mode)
        return self._client

    def execute_command(self, *command: Any, **options: Any) -> Any:
        return self.client.execute_command(*command, **options)

    def close(self) -> None:
        (self._client or self._first).close()

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.client, name)

    def _plain(self) -> redis.Redis:
        pool = redis.ConnectionPool(**self._options)
        # This opens no socket, but finds the options that a connection does not take.
        pool.connection_class(**pool.connection_kwargs)
        return redis.Redis.from_pool(pool)

    def _through_sentinels(self) -> redis.Redis:
        address, options = self._address, dict(self._options)
        self._plain()
        options["ssl"] = options.pop("connection_class", None) is redis.SSLConnection
        asking = {name: value for name, value in options.items() if name.startswith("ssl")}
        asking |= {"socket_timeout": _SENTINEL_SECONDS, "socket_connect_timeout": _SENTINEL_SECONDS}
        sentinel = redis.Sentinel(address.sentinels, sentinel_kwargs=asking | address.login)
        find = sentinel.slave_for if address.replica else sentinel.master_for
        return find(address.service, **options)

    def _client_for(self, mode: bytes | None) -> redis.Redis | redis.RedisCluster:
        if mode == b"sentinel":
            raise SettingsError(
                "The Redis URL names a sentinel: write redis+sentinel://HOST:PORT/SERVICE"
            )
        if mode != b"cluster":
            return self._first
        options = {"host": "localhost", **self._options}
        options.pop("db", None)
        # RedisCluster passes on a class of connection, but not the option that names a packer.
        base = options.get("connection_class", redis.Connection)
        packing = partialmethod(base.__init__, command_packer=options.pop("command_packer"))
        options["connection_class"] = type(base.__name__, (base,), {"__init__": packing})
        if self._address.replica:
            options["load_balancing_strategy"] = LoadBalancingStrategy.ROUND_ROBIN_REPLICAS
        cluster = redis.RedisCluster(require_full_coverage=False, **options)
        self._first.close()
        return cluster


class _Address(NamedTuple):
    options: dict[str, Any]
    replica: bool
    sentinels: list[tuple[str, int]]
    service: str
    login: dict[str, str | None]  # for the sentinels themselves


def _parse(url: str) -> _Address:
    parts = urlsplit(url.strip())
    if "@" in parts.path + parts.query + parts.fragment:
        raise ValueError("The end of a password would be taken for the host")
    scheme, service, path = parts.scheme.removesuffix("+sentinel"), "", parts.path
    netloc, sentinels, login = parts.netloc, [], {}
    if scheme != parts.scheme:
        user, at, hosts = netloc.rpartition("@")
        _, service, *database = path.split("/")
        netloc, path = user + at, "/".join(["", *database])
        found = [urlsplit(f"//{host}") for host in hosts.split(",")]
        sentinels = [(each.hostname or "", each.port or _SENTINEL_PORT) for each in found]
        if not (service and all(host for host, _ in sentinels)):
            raise ValueError("A sentinel or the service has no name")
    if scheme != "unix" and not re.fullmatch(r"/?\d*/?", path):
        raise ValueError("redis-py would take this for database 0")
    options = parse_url(f"{scheme}://{netloc}{path}?{parts.query}")
    if sentinels:
        login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    replica = bool(to_bool(options.pop("replica", None)))
    return _Address(options, replica, sentinels, unquote(service), login)


def _mode(client: redis.Redis) -> bytes | None:
    """Redis says what it is in its answer to the HELLO that opens every connection."""
    pool = client.connection_pool
    connection = pool.get_connection()
    greeting: dict[Any, Any] = connection.handshake_metadata or {}
    pool.release(connection)
    mode = greeting.get(b"mode") or greeting.get("mode")
    return mode.encode() if isinstance(mode, str) else mode
