"""Events by number, and a whole log of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamrec.engine.ids import Ids
from streamrec.engine.jit import Array
from streamrec.engine.ragged import Ragged, group
from streamrec.events.batch import EventBatch
from streamrec.models.ties import pair_hash


class Events(NamedTuple):
    """Columns of user numbers, item numbers and times."""

    users: Array
    items: Array
    times: Array

    def take(self, chosen: Array | slice) -> "Events":
        return Events(self.users[chosen], self.items[chosen], self.times[chosen])

    @staticmethod
    def join(parts: Sequence["Events"]) -> "Events":
        return Events(*map(np.concatenate, zip(NO_EVENTS, *parts, strict=True)))

    @staticmethod
    def of_users(rows: Ragged) -> "Events":
        return Events(rows.owners(), rows.keys.astype(np.int64), rows.values)


NO_EVENTS = Events(*np.empty((3, 0), np.int64))


@dataclass
class Log:
    """Events together with the ids that their numbers stand for."""

    users: Ids = field(default_factory=lambda: Ids("user"))
    items: Ids = field(default_factory=lambda: Ids("item"))
    parts: list[Events] = field(default_factory=list)

    def extend(self, batch: EventBatch) -> None:
        self.parts.append(intern(batch, self.users, self.items))

    def events(self) -> Events:
        if len(self.parts) != 1:
            self.parts = [Events.join(self.parts)]
        return self.parts[0]

    def joined(self, other: "Log") -> "Log":
        """These events and the other's, which stays as it is."""
        events = other.events()
        users, items = self.users.intern(other.users.names), self.items.intern(other.items.names)
        added = Events(users[events.users], items[events.items], events.times)
        return Log(self.users, self.items, [*self.parts, added])

    def renumbered(self) -> "Log":
        """The same events, numbered without the gaps that released ids have left."""
        events = self.events()
        users, user_numbers = _without_gaps(self.users, events.users)
        items, item_numbers = _without_gaps(self.items, events.items)
        return Log(users, items, [Events(user_numbers, item_numbers, events.times)])


def intern(batch: EventBatch, users: Ids, items: Ids) -> Events:
    return Events(users.intern(batch.users), items.intern(batch.items), batch.times)


def time_order(events: Events, users: Ids, items: Ids) -> Array:
    """The order of events everywhere: by time, and equal times by the hash of user and item."""
    order = events.times.argsort()
    times = events.times[order]
    level = np.zeros(len(order) + 1, np.bool_)
    np.equal(times[1:], times[:-1], out=level[1:-1])
    places = (level[1:] | level[:-1]).nonzero()[0]
    tied = order[places]
    by_hash = pair_hash(
        users.hashes[events.users[tied]], items.hashes[events.items[tied]]
    ).argsort()
    # Sorting the number of each run of equal times, instead of the time, fits in one integer.
    order[places] = tied[by_hash[group((~level[places]).cumsum()[by_hash])[2]]]
    return order


def _without_gaps(ids: Ids, numbers: Array) -> tuple[Ids, Array]:
    used = np.bincount(numbers, minlength=len(ids.names)) > 0
    if used.all():
        return ids, numbers
    return Ids(ids.role, ids.names_of(used.nonzero()[0])), (used.cumsum() - 1)[numbers]
