"""The writes that publish derived rows and item pages."""

from itertools import compress

import msgspec
import numpy as np

from streamrec.engine.derived import Refreshed
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, grown
from streamrec.engine.ragged import split
from streamrec.engine.tuner import Tuner
from streamrec.models.rows import ENTRY, records
from streamrec.models.signals import CHARTS
from streamrec.models.state import TRANSITION_KINDS, USER_KINDS, Kind
from streamrec.store import codec
from streamrec.store.commit import Commit
from streamrec.store.keys import GenerationKeys, named, numbered

_EMPTY = hash(b"")
_UNKNOWN = -1  # Python's hash never gives this


class DerivedWrites:
    """Leaves out the rows that have come out the same, so that readers' caches keep them."""

    def __init__(self, keys: GenerationKeys, facts: Facts, *, blank: bool) -> None:
        self._keys, self._facts = keys, facts
        numbers = 0 if blank else max(facts.user_numbers, facts.item_numbers, len(CHARTS))
        self._checksums = {kind: np.full(numbers, _UNKNOWN) for kind in Kind}
        self._samples = -1
        self._weights: dict[str, float] = {}

    def update(self, commit: Commit, refreshed: Refreshed) -> None:
        computed = {kind: rows for kind, rows in refreshed.rows if len(rows.rows)}
        values = {kind: rows.packed(ENTRY) for kind, rows in computed.items()}
        if Kind.FORWARD in values:
            values[Kind.FORWARD] = list(
                map(codec.join_transitions, *map(values.pop, TRANSITION_KINDS))
            )
        for kind, each in values.items():
            self._rows(commit, kind, computed[kind].rows, each)
        if len(refreshed.recounted):
            self._pages(commit, np.unique(refreshed.recounted // codec.PAGE_SIZE))

    def learned(self, commit: Commit, tuner: Tuner) -> None:
        learned = tuner.learned
        if learned.samples != self._samples:
            commit.set([self._keys.learned], [msgspec.json.encode(learned)])
        if learned.weights != self._weights:
            commit.changed.append(codec.WEIGHTS << codec.CODE_SHIFT)
        self._samples, self._weights = learned.samples, learned.weights

    def _rows(self, commit: Commit, kind: Kind, rows: Array, values: list[bytes]) -> None:
        checksums = np.fromiter(map(hash, values), np.int64, len(values))
        stored = self._checksums[kind] = grown(self._checksums[kind], rows.max() + 1, _EMPTY)
        differs = checksums != stored[rows]
        stored[rows] = checksums
        numbers, prefix = rows[differs], self._keys.rows[kind]
        if kind in USER_KINDS:
            keys = named(prefix, self._facts.users.names_of(numbers))
        else:
            keys = numbered(prefix, numbers.tolist())
            commit.changed += (numbers | kind << codec.CODE_SHIFT).tolist()
        commit.set(keys, list(compress(values, differs.tolist())))

    def _pages(self, commit: Commit, pages: Array) -> None:
        facts = self._facts
        items = (pages[:, None] * codec.PAGE_SIZE + np.arange(codec.PAGE_SIZE)).ravel()
        items = items[items < facts.item_numbers]
        table = records(codec.ITEM, facts.items.hashes[items], facts.popularity(items))
        offsets = np.arange(len(pages) + 1) * codec.PAGE_SIZE
        commit.set(numbered(self._keys.page, pages.tolist()), split(table, offsets))
        commit.changed += (pages | codec.PAGE << codec.CODE_SHIFT).tolist()
