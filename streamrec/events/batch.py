"""The event batch: what files and messages become, and what the engine takes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR


class Removal(NamedTuple):
    """Takes back the events of a user, an item or one pair, up to and including a time."""

    user: str | None
    item: str | None
    until: int


class Rejection(NamedTuple):
    """A row or message that was set aside."""

    reason: str
    position: str
    content: str


@dataclass
class EventBatch:
    """Valid events as columns, with times in microseconds since the epoch."""

    users: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    times: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    removals: list[Removal] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    ignored: int = 0
    # Only evaluation asks for ratings; the models see no difference between them.
    ratings: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.times)
