"""The writes that bring a generation's facts up to date."""

from collections.abc import Callable, Iterator

import numpy as np

from streamrec.engine.engine import Changes, IdChanges
from streamrec.engine.facts import FactChanges, Facts
from streamrec.engine.jit import Array, grown
from streamrec.engine.ragged import Ragged, batches
from streamrec.errors import StreamrecError
from streamrec.models.state import USER_KINDS
from streamrec.store import codec
from streamrec.store.commit import BYTES_AT_ONCE, Commit, pairs
from streamrec.store.connection import Client
from streamrec.store.count_writes import CountWrites
from streamrec.store.keys import GenerationKeys, named, numbered

# A timeline is rewritten once it has this many more obsolete entries than standing ones.
_SLACK = 85


class FactWrites:
    def __init__(
        self, client: Client, keys: GenerationKeys, facts: Facts, short_window: int
    ) -> None:
        self._keys, self._facts = keys, facts
        self._counts = CountWrites(client, keys, facts, short_window)
        # The entries in each stored timeline that no longer stand.
        self._obsolete = np.zeros(0, np.int64)

    def update(self, commit: Commit, changes: Changes) -> Callable[[list[int]], Iterator[Commit]]:
        """Adds one update to `commit`. Returns what `CountWrites.update` does."""
        keys, facts = self._keys, changes.facts
        self._name(commit, changes.users.new, changes.items.new)
        self._users(commit, facts)
        events = self._facts.item_events
        left, joined = facts.left.select(events[facts.left.rows] > 0), facts.joined
        # Leaving comes first: an entry whose first time changed has left and joined again.
        for rows, numbers in ((left, ~left.keys.astype(np.int32)), (joined, joined.keys)):
            values = rows._replace(keys=numbers).packed(codec.TIMED)
            commit.append(numbered(keys.timeline, rows.rows.tolist()), values)
        self._release(commit, changes.users, changes.items)
        return self._counts.update(commit, facts)

    def tidy_timelines(self, changes: Changes) -> Iterator[Commit]:
        """Commits that rewrite the timelines that are mostly obsolete, or had a forgotten user."""
        left, dropped = changes.facts.left, changes.facts.dropped
        if not len(left.rows):
            return
        self._obsolete = grown(self._obsolete, self._facts.item_numbers)
        self._obsolete[left.rows] += 2 * left.sizes
        allowed = self._facts.timelines.size[left.rows] + _SLACK
        rewritten = left.rows[self._obsolete[left.rows] > allowed]
        if changes.tombstones and changes.users.gone:
            # Items that had left her window before still have her in their obsolete entries.
            rewritten = np.union1d(left.rows, dropped.keys)
        self._obsolete[rewritten] = 0
        yield from self._timelines(rewritten)

    def everything(self) -> Iterator[Commit]:
        """Commits that write all facts to a generation that nobody reads yet."""
        facts = self._facts
        users, items = facts.history_sizes.nonzero()[0], facts.item_events.nonzero()[0]
        for part in batches(users, 16 * facts.events.size[users] + 1000, BYTES_AT_ONCE):
            commit = Commit()
            self._name(commit, part, items[:0])
            self._rewrite_events(commit, part)
            self._rewrite_histories(commit, facts.histories(part))
            yield commit
        for part in batches(items, np.full(len(items), 400), BYTES_AT_ONCE):
            commit = Commit()
            self._name(commit, users[:0], part)
            yield commit
        yield from self._timelines(items)
        yield from self._counts.all_cells()

    def _name(self, commit: Commit, users: Array, items: Array) -> None:
        facts, keys = self._facts, self._keys
        if facts.item_numbers > codec.MOST_ITEMS:
            raise StreamrecError(
                f"A namespace holds at most {codec.MOST_ITEMS:,} items: check that the item field "
                "is the right one, or set `retain`"
            )
        for new, ids, names_key, numbers_key in (
            (users, facts.users, keys.user_names, keys.user_numbers),
            (items, facts.items, keys.item_names, keys.item_numbers),
        ):
            numbers, names = new.tolist(), ids.names_of(new)
            commit.command("HSET", names_key, pairs(numbers, names))
            commit.command("HSET", numbers_key, pairs(names, numbers))

    def _users(self, commit: Commit, changes: FactChanges) -> None:
        """Appends to a user's values where that is all that changed, and else rewrites them."""
        histories, added = changes.histories, changes.added
        self._rewrite_events(commit, changes.dropped.rows)
        added = added.select((added.sizes > 0) & ~np.isin(added.rows, changes.dropped.rows))
        commit.append(numbered(self._keys.events, added.rows.tolist()), _timed(added))
        places = histories.rows.searchsorted(added.rows)
        all_new = changes.growth[places] == added.sizes
        tails = histories.offsets[places + 1] - changes.growth[places].clip(1)
        extended = all_new & (histories.keys[tails] == added.keys[added.offsets[:-1]])
        added = added.select(extended)
        commit.append(self._history_keys(added.rows), _timed(added))
        rewritten = histories.sizes > 0
        rewritten[places[extended]] = False
        self._rewrite_histories(commit, histories.select(rewritten))

    def _release(self, commit: Commit, users: IdChanges, items: IdChanges) -> None:
        keys = self._keys
        for prefix in (keys.history, *map(keys.rows.__getitem__, USER_KINDS)):
            commit.delete(named(prefix, list(users.gone.values())))
        for prefix in (keys.timeline, keys.counts, keys.long_users):
            commit.delete(numbered(prefix, list(items.gone)))
        commit.command("HDEL", keys.user_names, list(users.gone))
        commit.command("HDEL", keys.user_numbers, list(users.gone.values()))
        commit.command("HDEL", keys.item_names, list(items.gone))
        commit.command("HDEL", keys.item_numbers, list(items.gone.values()))
        commit.changed += [codec.GONE_ITEM << codec.CODE_SHIFT | item for item in items.gone]

    def _rewrite_events(self, commit: Commit, users: Array) -> None:
        values = _timed(self._facts.events.get(users))
        commit.set(numbered(self._keys.events, users.tolist()), values)

    def _rewrite_histories(self, commit: Commit, histories: Ragged) -> None:
        commit.set(self._history_keys(histories.rows), _timed(histories))

    def _history_keys(self, users: Array) -> list[bytes]:
        return named(self._keys.history, self._facts.users.names_of(users))

    def _timelines(self, items: Array) -> Iterator[Commit]:
        timelines = self._facts.timelines
        for part in batches(items, 12 * timelines.size[items] + 400, BYTES_AT_ONCE):
            commit = Commit()
            commit.set(numbered(self._keys.timeline, part.tolist()), _timed(timelines.get(part)))
            self._counts.rewrite_lists(commit, part)
            yield commit


def _timed(rows: Ragged) -> list[bytes]:
    return rows.packed(codec.TIMED)
