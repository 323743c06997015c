"""The list of rows and messages that were set aside."""

import contextlib
import re
from collections.abc import Sequence

import msgspec

from streamrec.engine.tombstones import Tombstones
from streamrec.events.batch import Rejection
from streamrec.store.commit import Commit
from streamrec.store.connection import Client, call
from streamrec.store.keys import Keys

REJECTED_KEPT = 1000

# The ways in which an id may be set off from the text around it.
_SEPARATORS = ",", ";", r"\t", r"\|", "::", r"\s+"
_DELIMITERS = [
    re.compile(pattern)
    for pattern in (r'\\*"', "'", *_SEPARATORS, r"[^\w@.+-]+", r"[^\w-]+", r"\W+")
]
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


def read_rejected(client: Client, keys: Keys, count: int = REJECTED_KEPT) -> list[Rejection]:
    """The newest entries, newest first."""
    entries = call(client, "LRANGE", keys.rejected, 0, count - 1)
    return [Rejection(**msgspec.json.decode(entry)) for entry in entries]


def add_rejected(
    commit: Commit, keys: Keys, rejected: Sequence[Rejection], tombstones: Tombstones
) -> None:
    """Adds entries, oldest first, except those that name a forgotten user."""
    kept = without_forgotten(rejected[-REJECTED_KEPT:], tombstones)
    entries = [msgspec.json.encode(rejection._asdict()) for rejection in kept]
    if entries:
        commit.command("LPUSH", keys.rejected, entries)
        commit.command("LTRIM", keys.rejected, [0, REJECTED_KEPT - 1])


def without_forgotten(rejected: Sequence[Rejection], tombstones: Tombstones) -> list[Rejection]:
    return [
        rejection
        for rejection in rejected
        if not (tombstones.cutoffs and tombstones.forgot_any(_possible_ids(rejection)))
    ]


def purge_rejected(client: Client, commit: Commit, keys: Keys, tombstones: Tombstones) -> None:
    """Writes the list again without the entries that name a forgotten user."""
    commit.delete([keys.rejected])
    add_rejected(commit, keys, read_rejected(client, keys)[::-1], tombstones)


def _possible_ids(rejection: Rejection) -> list[str]:
    """A tombstone has only a hash of the id, so each piece of text that could be one is tried."""
    texts = rejection.content, rejection.reason
    pieces = {piece.strip() for each in _DELIMITERS for text in texts for piece in each.split(text)}
    for quoted in _QUOTED.findall(rejection.content):
        with contextlib.suppress(msgspec.DecodeError):
            pieces.add(msgspec.json.decode(quoted).strip())
    return list(pieces)
