"""Stable hashes that break ties, so that no result depends on the order of arrival."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray


def id_hashes(names: Iterable[str], role: str, key: bytes = b"") -> NDArray[np.uint64]:
    """A hash of each id. A user and an item of the same name differ by their role."""
    seeded = blake2b(digest_size=8, person=role.encode(), key=key)
    digests = bytearray()
    for name in names:
        hasher = seeded.copy()
        hasher.update(name.encode())
        digests += hasher.digest()
    return np.frombuffer(digests, "<u8")


def pair_hash(one: Any, other: Any) -> Any:
    """Mixes two hashes, or two arrays of them, with SplitMix64's finaliser. Symmetric."""
    mixed = one ^ other
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def tie_rank(hashes: Any) -> Any:
    """A hash as a number that a float holds exactly. Among equal scores the lower comes first."""
    return (hashes >> np.uint64(11)) * 1.0
