"""The head: one small value that says which generation is current and how fresh it is."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec

from streamrec.errors import EmptyNamespace, SettingsError, StreamrecError, Unavailable
from streamrec.models.learned import Learned
from streamrec.models.settings import ModelSettings
from streamrec.models.state import Kind
from streamrec.store.connection import Client, call
from streamrec.store.keys import GenerationKeys, Keys

FORMAT = 3
# An earlier format lacks these rows. It is read as it is, and a writer adds them.
_SINCE_FORMAT = {Kind.LOOKALIKE: 2, Kind.SIBLINGS: 3, Kind.LOOKALIKE_NEXT: 3, Kind.CIRCLE: 3}


class Head(msgspec.Struct):
    format: int
    generation: str
    key: str  # of tombstones' hashes
    shards: int = 1
    short_window: int = 0  # longer windows are counted by lists of users; 0 for none
    # A new one for each load by a writer. Within an epoch, `version` counts the change list.
    epoch: str = ""
    version: int = 0
    updates: int = 0  # commits that changed facts
    users: int = 0
    items: int = 0
    interactions: int = 0
    events: int = 0
    user_numbers: int = 0
    item_numbers: int = 0
    now: int | None = None
    horizon: int | None = None
    retired: int = 0  # events, window entries and ids that have left traces in this generation
    rejected: int = 0
    ignored: int = 0
    imported_at: float = 0.0  # when events last came from a file, by the writer's wall clock
    rebuilding: bool = False  # after a loss, until the consumer has caught up
    lag: int = 0
    settled: bool = True
    # By the writer's wall clock, in seconds.
    committed_at: float = 0.0
    stale_since: dict[str, float] = msgspec.field(default_factory=dict)  # by refresh job

    def has(self, kind: Kind) -> bool:
        return self.format >= _SINCE_FORMAT.get(kind, 1)

    def refuse_if_rebuilding(self, namespace: str) -> None:
        """Lists from a part of the stream would hold items that the user has seen."""
        if self.rebuilding:
            raise EmptyNamespace(
                f"The namespace {namespace!r} is being built again from Kafka: wait until "
                "`streamrec consume` has caught up"
            )

    def staleness(self, *jobs: str) -> float:
        """For how many seconds the stalest row of these jobs has been out of date."""
        moments = [self.stale_since[job] for job in jobs if job in self.stale_since]
        return max(time.time() - min(moments), 0.001) if moments else 0.0


class _AnyHead(msgspec.Struct):
    format: int


_decode = msgspec.json.Decoder(Head).decode


def decode_head(value: bytes | None, keys: Keys) -> Head:
    if value is None and keys.shard:
        raise EmptyNamespace(
            f"Shard {keys.shard} of the namespace {keys.namespace!r} is empty: let `streamrec "
            "consume` or `streamrec ingest` finish creating it"
        )
    if value is None:
        raise EmptyNamespace(
            f"The namespace {keys.namespace!r} is empty: fill it with `streamrec ingest` or "
            "`streamrec consume`, or name another with --namespace"
        )
    try:
        found = msgspec.json.decode(value, type=_AnyHead).format
        if 1 <= found <= FORMAT:
            return _decode(value)
    except msgspec.DecodeError:
        raise StreamrecError(
            f"The namespace {keys.namespace!r} holds something else: name another with --namespace"
        ) from None
    raise StreamrecError(
        f"The namespace {keys.namespace!r} has format {found}, and this release reads "
        f"formats up to {FORMAT}: upgrade streamrec"
    )


def read_head(client: Client, keys: Keys) -> Head:
    return decode_head(call(client, "GET", keys.head), keys)


def find_head(client: Client, keys: Keys) -> Head | None:
    stored = call(client, "GET", keys.head)
    return decode_head(stored, keys) if stored else None


def read_positions(client: Client, keys: Keys) -> dict[str, Any]:
    """What the consumer stored with its last commit."""
    return msgspec.json.decode(call(client, "GET", keys.positions) or b"{}")


class GenerationGone(StreamrecError):
    """The generation that was being read has been replaced."""

    def __init__(self) -> None:
        super().__init__("The namespace was rebuilt while it was being read: try again")


def read_settings(client: Client, keys: GenerationKeys) -> ModelSettings:
    value = call(client, "GET", keys.settings)
    if value is None:
        raise GenerationGone
    return msgspec.json.decode(value, type=ModelSettings)


def decode_learned(value: bytes | None) -> Learned:
    return msgspec.json.decode(value or b"{}", type=Learned)


def read_learned(client: Client, keys: GenerationKeys) -> Learned:
    return decode_learned(call(client, "GET", keys.learned))


def read_heads(client: Client, namespace: str) -> list[Head]:
    """The head of each shard."""
    first = read_head(client, Keys(namespace))
    heads = [first, *(read_head(client, Keys(namespace, n)) for n in range(1, first.shards))]
    if any(head.shards != first.shards for head in heads):
        raise Unavailable(
            f"The namespace {namespace!r} is changing its number of shards: let `streamrec "
            "restore` finish, or run it again"
        )
    return heads


def shard_count(client: Client, namespace: str, named: Mapping[str, Any] = {}) -> int:
    """How many shards the namespace has, or will have if it is created with the named settings."""
    head, wanted = find_head(client, Keys(namespace)), int(named.get("shards", 0))
    found = head.shards if head else wanted or 1
    if wanted not in (0, found):
        raise SettingsError(
            f"The namespace {namespace!r} was created with shards={found}: to change that, "
            f"`streamrec backup` it and `streamrec restore --set shards={wanted}`"
        )
    return found
