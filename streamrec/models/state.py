"""What the models read, wherever it is held."""

from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from streamrec.models.rows import NO_ITEMS, Array, Row, Scores, sum_rows
from streamrec.models.settings import ModelSettings
from streamrec.models.weights import Weights

# Readers go through every item's popularity only for a list that this many cannot fill.
POPULAR_KEPT = 1500


class Kind(IntEnum):
    """The kinds of derived row. The values are part of the stored format."""

    NEIGHBOURS = 0  # by item
    FORWARD = 1  # by item
    BACKWARD = 2  # by item
    CHART = 3  # by place in CHARTS
    DECAY = 4  # by user
    TOGETHER = 5  # by item
    LOOKALIKE = 6  # by user
    SIBLINGS = 7  # by item
    # The change list has 8 to 10 for other things.
    LOOKALIKE_NEXT = 11  # by user
    CIRCLE = 12  # by user


# These are computed and stored together.
TRANSITION_KINDS = Kind.FORWARD, Kind.BACKWARD, Kind.TOGETHER
ITEM_KINDS = Kind.NEIGHBOURS, *TRANSITION_KINDS, Kind.SIBLINGS
LOOKALIKE_KINDS = Kind.LOOKALIKE, Kind.LOOKALIKE_NEXT
USER_KINDS = Kind.DECAY, *LOOKALIKE_KINDS, Kind.CIRCLE


class Visitor(NamedTuple):
    """Whom a list is for: her distinct items by last time, oldest first, and her own rows."""

    history: Array = NO_ITEMS
    times: Array = NO_ITEMS
    idle: int = 0  # from her last event to the stream's now
    decay: Row = b""
    lookalike: Row = b""
    lookalike_next: Row = b""
    circle: Row = b""

    @property
    def own_rows(self) -> tuple[Row, ...]:
        """One for each of `USER_KINDS`."""
        return self.decay, self.lookalike, self.lookalike_next, self.circle

    def newest(self, count: int) -> Array:
        """Her newest items, newest first. A count of 0 takes them all."""
        return self.history[: -count - 1 if count else None : -1]


class State(Protocol):
    """Derived state, from Redis or straight from the engine."""

    settings: ModelSettings
    user_count: int
    size: int  # item numbers are below this
    mixer: Any = None  # kept here by `blend`

    def rows(self, kind: Kind, numbers: list[int]) -> list[Row]: ...

    def item_rows(self, items: list[int]) -> list[Row]:
        """The items' rows of each of `ITEM_KINDS` in turn."""
        return [row for kind in ITEM_KINDS for row in self.rows(kind, items)]

    def weights(self) -> Weights:
        """Blend's weights. The same object for as long as they stay the same."""

    def popularity(self, items: Array) -> Array:
        """The number of users of each item, or -1 if it has no events."""

    def ties(self, items: Array) -> Array:
        """Each item's rank among equal scores."""

    def sum_of(self, kind: Kind, numbers: Array, listed: Array) -> Scores:
        """The sum of these rows. The `listed` items are in it even if no row has them."""
        return sum_rows(self.rows(kind, numbers.tolist()), self.size, listed=listed)
