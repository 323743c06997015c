"""The name of every key. docs/redis.md says what each one holds."""

import re

from streamrec.errors import SettingsError
from streamrec.models.state import TRANSITION_KINDS, Kind

_ROW_LETTERS = {
    Kind.NEIGHBOURS: b"n:",
    **dict.fromkeys(TRANSITION_KINDS, b"x:"),
    Kind.CHART: b"chart:",
    Kind.DECAY: b"d:",
    Kind.LOOKALIKE: b"l:",
    Kind.SIBLINGS: b"s:",
    Kind.LOOKALIKE_NEXT: b"o:",
    Kind.CIRCLE: b"r:",
}


class Keys:
    """The keys of one shard. They share a hash tag, so that one commit may touch any of them."""

    def __init__(self, namespace: str, shard: int = 0) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", namespace):
            raise SettingsError(
                f"{namespace!r} cannot be a namespace: use up to 100 letters, digits, _ . and -"
            )
        self.namespace, self.shard = namespace, shard
        self.prefix = prefix = f"{namespace}:{{{namespace}.{shard}}}:".encode()
        self.head = prefix + b"head"
        self.fence = prefix + b"fence"
        self.lease = prefix + b"lease"
        self.positions = prefix + b"positions"
        self.changed = prefix + b"changed"
        self.generations = prefix + b"generations"
        self.requests = prefix + b"requests"
        self.tombstones = prefix + b"tombstones"
        self.rejected = prefix + b"rejected"
        # Only shard 0 has these.
        self.catalogue = prefix + b"catalogue"
        self.catalogue_index = prefix + b"catalogue-index"
        self.catalogue_version = prefix + b"catalogue-version"
        self.catalogue_unsent = prefix + b"catalogue-unsent"
        self.catalogue_changed = prefix + b"catalogue-changed"


class GenerationKeys:
    """The keys that are built anew when settings change. Those ending in `:` are prefixes."""

    def __init__(self, keys: Keys, generation: str) -> None:
        self.prefix = prefix = keys.prefix + generation.encode() + b":"
        self.settings = prefix + b"settings"
        self.learned = prefix + b"learned"
        self.user_names = prefix + b"users"
        self.user_numbers = prefix + b"user-numbers"
        self.item_names = prefix + b"items"
        self.item_numbers = prefix + b"item-numbers"
        self.events = prefix + b"e:"  # + user number
        self.history = prefix + b"h:"  # + user id
        self.timeline = prefix + b"t:"  # + item number
        self.counts = prefix + b"c:"  # + item number
        self.long_users = prefix + b"w:"  # + item number
        self.page = prefix + b"p:"  # + page number
        # + user id for her own rows, else + item or chart number
        self.rows = {kind: prefix + letters for kind, letters in _ROW_LETTERS.items()}


def numbered(prefix: bytes, numbers: list[int]) -> list[bytes]:
    return list(map((prefix + b"%d").__mod__, numbers))


def named(prefix: bytes, names: list[str]) -> list[bytes]:
    return [prefix + name.encode() for name in names]
