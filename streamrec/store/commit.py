"""One atomic, fenced commit."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from streamrec.errors import Fenced
from streamrec.store.connection import Client, call

# Redis does not roll back, but it refuses a script for lack of memory only at its first write. So
# the fence comes first, and then all or nothing happens. A commit that is sent twice finds its own
# fence and does nothing.
_SCRIPT = """
local fence = redis.call('GET', KEYS[1])
if fence == ARGV[2] then return {} end
if fence ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
local sets, appends, lengths = tonumber(ARGV[3]), tonumber(ARGV[4]), {}
local held, count = {}, 0
for n = 1, sets do
    local value = ARGV[n + 4]
    if value == '' then redis.call('UNLINK', KEYS[n + 1])
    else held[count + 1], held[count + 2], count = KEYS[n + 1], value, count + 2 end
    if count == 2000 or (n == sets and count > 0) then
        redis.call('MSET', unpack(held, 1, count))
        count = 0
    end
end
for n = 1, appends do
    lengths[n] = redis.call('APPEND', KEYS[sets + n + 1], ARGV[sets + n + 4])
end
local at = sets + appends + 5
for n = sets + appends + 2, #KEYS do
    local last = at + 1 + tonumber(ARGV[at])
    redis.call(ARGV[at + 1], KEYS[n], unpack(ARGV, at + 2, last))
    at = last + 1
end
return lengths
"""
# Lua can unpack fewer than 8,000 values at once. An even number keeps fields with their values.
_ARGUMENTS_AT_ONCE = 2000
# For writes that may be spread over several commits.
BYTES_AT_ONCE = 4_000_000
# What a key costs Redis to handle, as if it were that many bytes of value.
_KEY_WEIGHT = 400


@dataclass
class Commit:
    """Collects writes. Sets are applied first, then appends, then other commands."""

    set_keys: list[bytes] = field(default_factory=list)
    set_values: list[bytes] = field(default_factory=list)
    append_keys: list[bytes] = field(default_factory=list)
    append_values: list[bytes] = field(default_factory=list)
    command_keys: list[bytes] = field(default_factory=list)
    command_arguments: list[Any] = field(default_factory=list)
    # Codes of the values that readers must drop from their caches.
    changed: list[int] = field(default_factory=list)
    weight: int = 0

    def set(self, keys: list[bytes], values: list[bytes]) -> None:
        """An empty value deletes its key. A commit sets a key once at most."""
        self.set_keys += keys
        self.set_values += values
        self.weight += sum(map(len, values)) + _KEY_WEIGHT * len(keys)

    def delete(self, keys: list[bytes]) -> None:
        self.set(keys, [b""] * len(keys))

    def append(self, keys: list[bytes], values: list[bytes]) -> None:
        self.append_keys += keys
        self.append_values += values
        self.weight += sum(map(len, values)) + _KEY_WEIGHT * len(keys)

    def command(self, name: str, key: bytes, arguments: list[Any]) -> None:
        """A command that takes any number of arguments. With none, it is left out."""
        for start in range(0, len(arguments), _ARGUMENTS_AT_ONCE):
            part = arguments[start : start + _ARGUMENTS_AT_ONCE]
            self.command_keys.append(key)
            self.command_arguments += [len(part), name, *part]
        self.weight += _KEY_WEIGHT // 4 * len(arguments)

    def send(self, client: Client, fence: bytes, expected: str, following: str) -> list[int]:
        """Applies everything if the fence is as expected, and moves the fence on.

        Returns the lengths of the appended values, or none if the commit had been applied before.
        """
        keys = [fence, *self.set_keys, *self.append_keys, *self.command_keys]
        header = expected, following, len(self.set_keys), len(self.append_keys)
        values = *self.set_values, *self.append_values, *self.command_arguments
        lengths = call(client, "EVAL", _SCRIPT, len(keys), *keys, *header, *values)
        if lengths == 0:
            raise lost_fence()
        return lengths


def lost_fence() -> Fenced:
    return Fenced(
        "Redis no longer holds this writer's last commit: another writer has taken over, "
        "or Redis was flushed or went back to an older state"
    )


def pairs(fields: Iterable, values: Iterable) -> list:
    """The arguments of an HSET."""
    return list(chain.from_iterable(zip(fields, values, strict=True)))
