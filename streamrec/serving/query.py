"""What a lookup asks for, and how that becomes a list."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from numbers import Integral
from operator import call
from typing import TypedDict

import numpy as np

from streamrec.errors import SettingsError
from streamrec.events.entries import category_name, is_text
from streamrec.events.ids import clean_id
from streamrec.models.registry import FALLBACK, model_named
from streamrec.models.rows import NO_ITEMS, Array
from streamrec.models.state import Visitor
from streamrec.serving.ranking import Filter, Ranked, rank
from streamrec.serving.results import Recommendation, Recommendations
from streamrec.serving.shelves import Shelves
from streamrec.store.reading import Served

Id = str | int
Ranking = Callable[[Filter], Ranked]
# Three times as fast as calling the class.
_recommendation: Callable[[tuple], Recommendation] = partial(tuple.__new__, Recommendation)


class Filters(TypedDict, total=False):
    """The keywords that every list takes. All apply before the list is cut to n."""

    exclude: Iterable[Id]  # never these
    candidates: Iterable[Id] | None  # only these
    category: str | None  # only the items of this category
    include_seen: bool  # also what the user has had
    offset: int  # leaves out this many of the best, for paging


class Query:
    """A lookup's arguments, checked."""

    def __init__(
        self,
        n: int,
        model: str,
        *,
        exclude: Iterable[Id] = (),
        candidates: Iterable[Id] | None = None,
        category: str | None = None,
        include_seen: bool = False,
        offset: int = 0,
    ) -> None:
        chosen = model_named(model)
        self.model, self.own_rows, self.reads = model, chosen.own_rows, chosen.reads
        self.offset = checked_count("offset", offset, least=0)
        self.depth = self.offset + checked_count("n", n, least=1)
        self.exclude = texts(exclude)
        self.candidates = None if candidates is None else list(dict.fromkeys(texts(candidates)))
        self.category = None if category is None else _category(str(category))
        self.include_seen = include_seen


class Listing:
    """A query on one state, which makes the lists of any number of visitors."""

    def __init__(self, state: Served, shelves: Shelves, query: Query) -> None:
        self._state, self._shelves, self._query = state, shelves, query
        allowed = None if query.candidates is None else known_numbers(state, query.candidates)
        shelf = shelves.shelf(state, query.category)
        self._filter = Filter(known_numbers(state, query.exclude), allowed, shelf)

    def of(self, visitors: list[Visitor], items: Sequence[str] = ()) -> list[Recommendations]:
        """The lists of visitors who have just had `items` as well."""
        state, query = self._state, self._query
        if items:
            visitors = [extended(visitor, known_numbers(state, items)) for visitor in visitors]
        if len(visitors) > 1 and (prepare := model_named(query.model).prepare):
            prepare(state, visitors)
        rankings = [partial(rank, state, visitor, query.model, query.depth) for visitor in visitors]
        return self.ranked_by(rankings, visitors, items)

    def ranked_by(
        self, rankings: Sequence[Ranking], visitors: list[Visitor], just_seen: Sequence[str] = ()
    ) -> list[Recommendations]:
        """One list by each ranking, without what its visitor has seen."""
        query, head, always = self._query, self._state.head, self._filter
        filters = [always if query.include_seen else always.without(v.history) for v in visitors]
        lists = self._named(rankings, filters)
        if query.candidates and min(map(len, lists), default=query.depth) < query.depth:
            unknown = self._unknown_candidates(() if query.include_seen else just_seen)
            lists = [listed + unknown for listed in lists]
        shown, staleness = slice(query.offset, query.depth), head.staleness(*query.reads)
        return [Recommendations(listed[shown], head.now, staleness) for listed in lists]

    def _named(
        self, rankings: Sequence[Ranking], filters: list[Filter]
    ) -> list[list[Recommendation]]:
        """A stale row may list an item that has been removed, which is then ranked out."""
        ranked = list(map(call, rankings, filters))
        all_names = iter(self._state.names([item for each in ranked for item in each.items]))
        lists = []
        for (items, scores, sources), ranking, shown in zip(ranked, rankings, filters, strict=True):
            names = list(islice(all_names, len(items)))
            while None in names:
                shown = shown.without(np.array(items)[[name is None for name in names]])
                items, scores, sources = ranking(shown)
                names = self._state.names(items)
            lists.append(list(map(_recommendation, zip(names, scores, sources, strict=True))))
        return lists

    def _unknown_candidates(self, seen: Sequence[str]) -> list[Recommendation]:
        """Candidates without events are the least popular of all, and keep the order given."""
        query = self._query
        candidates, unwanted = query.candidates or [], {"", *query.exclude, *seen}
        numbered = zip(candidates, self._state.numbers(candidates), strict=True)
        names = [name for name, number in numbered if number is None and name not in unwanted]
        held = zip(names, self._shelves.hold(names, query.category), strict=True)
        return [Recommendation(name, 0.0, FALLBACK) for name, shown in held if shown]


def text(id_: Id | None) -> str:
    """What cannot be an id is looked up as the empty one, which nobody has."""
    return "" if id_ is None else clean_id(id_) or ""


def texts(ids: Iterable[Id]) -> list[str]:
    """A lone id counts as a list of one, not as its letters."""
    return [text(ids)] if isinstance(ids, (str, int)) else list(map(text, ids))


def known_numbers(state: Served, items: Sequence[str]) -> Array:
    if not items:
        return NO_ITEMS
    return np.array([number for number in state.numbers(items) if number is not None], np.intp)


def checked_count(name: str, count: int, least: int) -> int:
    if not isinstance(count, (int, Integral)) or count < least:
        raise SettingsError(f"{name} must be a whole number, {least} or more, not {count!r}")
    return int(count)


def _category(name: str) -> str:
    """What cannot be a category is looked up as the empty one, which has no items."""
    return category_name(name) if is_text(name) else ""


def extended(visitor: Visitor, items: Array) -> Visitor:
    """A repeat moves its item to the newest place, as it will once the event is stored."""
    now = int(visitor.times[-1]) + visitor.idle if len(visitor.times) else 0
    times = dict(zip(visitor.history.tolist(), visitor.times.tolist(), strict=True))
    for item in items.tolist():
        times.pop(item, None)
        times[item] = now
    history = np.array(list(times), np.intp)
    if not np.array_equal(history, visitor.history):
        # Her lookalikes were found for the stored history.
        visitor = visitor._replace(lookalike=b"", lookalike_next=b"")
    return visitor._replace(history=history, times=np.array(list(times.values()), np.int64), idle=0)
