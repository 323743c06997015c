"""The inbox, where commands leave tombstones for the owner of a namespace."""

from collections.abc import Mapping

from streamrec.store.commit import Commit
from streamrec.store.connection import Client, call, values_in
from streamrec.store.keys import Keys


def post(client: Client, keys: Keys, tombstones: Mapping[str, int]) -> None:
    call(client, "SADD", keys.requests, *_members(tombstones))


def waiting(client: Client, keys: Keys) -> dict[str, int]:
    """Of two requests with one code the earlier comes first, and the other on the next call."""
    members = [member.decode().split("@") for member in call(client, "SMEMBERS", keys.requests)]
    return dict(sorted(((code, int(until)) for code, until in members), reverse=True))


def holds_any(client: Client, keys: Keys, tombstones: Mapping[str, int]) -> bool:
    return any(call(client, "SMISMEMBER", keys.requests, *_members(tombstones)))


def carried_out(client: Client, keys: Keys, tombstones: Mapping[str, int]) -> bool:
    cutoffs = values_in(client, keys.tombstones, list(tombstones))
    asked = zip(cutoffs, tombstones.values(), strict=True)
    return all(cutoff is not None and int(cutoff) >= until for cutoff, until in asked)


def acknowledge(commit: Commit, keys: Keys, tombstones: Mapping[str, int]) -> None:
    commit.command("SREM", keys.requests, _members(tombstones))


def _members(tombstones: Mapping[str, int]) -> list[str]:
    return [f"{code}@{until}" for code, until in tombstones.items()]
