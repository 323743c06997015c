"""Lookups that are answered from the stored facts, and so are exact at every commit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from streamrec.models.rows import Array
from streamrec.models.state import Visitor
from streamrec.models.ties import id_hashes, pair_hash
from streamrec.models.timepop import needed_overlap
from streamrec.store import codec, count_rows
from streamrec.store.connection import Client, call
from streamrec.store.keys import numbered

if TYPE_CHECKING:
    from streamrec.store.cache import StoredState


def cooccurrences(state: "StoredState", item: str, others: Sequence[str]) -> list[int]:
    """How many users have both `item` and each of `others`. `count_writes` has the layout."""
    number, *numbers = state.numbers([item, *others])
    if number is None:
        return [0] * len(others)
    known = [number, *{other for other in numbers if other is not None} - {number}]
    keys = state.keys
    values = state.fetch(numbered(keys.counts, known) + numbered(keys.long_users, known))
    rows, lists = count_rows.unpacked(values[: len(known)]), values[len(known) :]
    (partners, counts), *cells = (
        codec.decode_cells(np.frombuffer(row, codec.CELL)) for row in rows
    )
    users, *theirs = map(codec.list_members, lists)
    shared: dict[int | None, int] = {
        other: int(counts[partners == other].sum() + its_counts[its_partners == number].sum())
        + len(np.intersect1d(users, its_users, assume_unique=True))
        for other, (its_partners, its_counts), its_users in zip(
            known[1:], cells, theirs, strict=True
        )
    }
    if number in numbers:
        (timeline,) = state.fetch(numbered(state.keys.timeline, [number]))
        shared[number] = len(codec.timeline_members(timeline))
    return [shared.get(other, 0) for other in numbers]


def precursors(client: Client, state: "StoredState", user: str, visitor: Visitor) -> list[str]:
    """The user's precursors, those who share most items first."""
    keys, cap = state.keys, state.settings.max_precursors
    window = visitor.newest(state.settings.max_history)
    number = call(client, "HGET", keys.user_numbers, user)
    timelines = state.fetch(numbered(keys.timeline, window.tolist()))
    if number is None or not timelines:
        return []
    candidates = []
    for item_hash, value in zip(state.hashes(window), timelines, strict=True):
        entries = codec.timeline_members(value)
        for first in entries["time"][entries["number"] == int(number)]:
            earlier = entries[entries["time"] < first]
            if 0 < cap < len(earlier):
                earlier = _nearest(client, state, earlier, item_hash)
            candidates.append(earlier["number"])
    users, shared = np.unique(np.concatenate([window[:0], *candidates]), return_counts=True)
    chosen = shared >= needed_overlap(shared.sum(), len(users), state.settings.timepop.tau)
    names = _user_names(client, state, users[chosen])
    return [name for _, name in sorted(zip(-shared[chosen], names, strict=True)) if name]


def _nearest(client: Client, state: "StoredState", earlier: Array, item_hash: Array) -> Array:
    """The last `max_precursors` entries. Only those at the cut's own time need their hashes."""
    cap = state.settings.max_precursors
    cut = np.partition(earlier["time"], -cap)[-cap]
    later, level = earlier[earlier["time"] > cut], earlier[earlier["time"] == cut]
    if len(later) + len(level) > cap:
        hashes = id_hashes(_user_names(client, state, level["number"]), "user")
        level = level[pair_hash(hashes, item_hash).argsort()[len(later) - cap :]]
    return np.concatenate([level, later])


def _user_names(client: Client, state: "StoredState", users: Array) -> list[str]:
    names = call(client, "HMGET", state.keys.user_names, *users.tolist()) if len(users) else []
    return [(name or b"").decode() for name in names]
