"""How users and items are divided among shards."""

from typing import Any, NamedTuple

import numpy as np


class Shard(NamedTuple):
    """One of a namespace's shards. It owns some target items, and some users' decay scores."""

    number: int = 0
    of: int = 1

    def owns(self, hashes: Any) -> Any:
        return shard_of(hashes, self.of) == self.number


def shard_of(hashes: Any, shards: int) -> Any:
    return hashes % np.uint64(shards)
