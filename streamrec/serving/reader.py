"""The reader: fresh lists from Redis alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

from streamrec.events.entries import CatalogueEntry
from streamrec.models import pknn
from streamrec.models.registry import DEFAULT_MODEL, model_named
from streamrec.models.state import Visitor
from streamrec.serving.explanation import Explanation, explain
from streamrec.serving.query import (
    Filters,
    Id,
    Listing,
    Query,
    checked_count,
    extended,
    known_numbers,
    text,
    texts,
)
from streamrec.serving.ranking import Filter, Ranked, rank, top
from streamrec.serving.results import Recommendations
from streamrec.serving.shelves import Shelves
from streamrec.store.catalogue import StoredCatalogue
from streamrec.store.connection import Client, connect
from streamrec.store.direct import DirectReads
from streamrec.store.reading import Reading, Served

DEFAULT_URL = "redis://localhost:6379/0"
TRENDING_MODEL = "trending"
SIMILAR_MODEL = "pknn"
# Other threads wait while this many lists are made.
USERS_AT_ONCE = 50


class Reader:
    """Looks up recommendations. Safe to share between threads, and faster when it is shared.

    `redis` is a URL or a client. Settings come from the namespace. Every list takes the keywords
    of `Filters`: `exclude`, `candidates`, `category`, `include_seen` and `offset`.
    """

    def __init__(self, redis: str | Client = DEFAULT_URL, namespace: str = "streamrec") -> None:
        client = DirectReads(connect(redis, timeout=5.0)) if isinstance(redis, str) else redis
        self._reading = Reading(client, namespace)
        self._catalogue = StoredCatalogue(client, namespace)
        self._shelves = Shelves(self._catalogue)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        model: str = DEFAULT_MODEL,
        *,
        items: Iterable[Id] = (),
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """The user's n best unseen items. An unknown user gets the fallback.

        `items` count as her newest, and come oldest first: a basket, or events that Kafka has
        not delivered yet.
        """
        return self._lists([text(user)], Query(n, model, **filters), texts(items))[0]

    def similar(
        self,
        item: Id,
        n: int = 10,
        model: str = SIMILAR_MODEL,
        *,
        user: Id | None = None,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """The n items that go best with this one, without those that `user` has seen.

        An unknown item gets the fallback.
        """
        query, name = Query(n, model, **filters), text(item)
        query.exclude.append(name)

        def lookup(state: Served, visitors: list[Visitor]) -> Recommendations:
            alone = extended(Visitor(), known_numbers(state, [name]))

            def ranking(shown: Filter) -> Ranked:
                if model == SIMILAR_MODEL and len(alone.history):
                    scores = pknn.similarity(state, alone.history[0])
                    return top(state, scores, model, query.depth, shown)
                return rank(state, alone, model, query.depth, shown)

            return Listing(state, self._shelves, query).ranked_by([ranking], visitors)[0]

        return self._reading.read([text(user)], lookup, own_rows=())

    def trending(
        self, n: int = 10, *, user: Id | None = None, **filters: Unpack[Filters]
    ) -> Recommendations:
        """The n items that are most in demand now, without those that `user` has seen."""
        return self.recommend(user, n, TRENDING_MODEL, **filters)

    def recommend_many(
        self,
        users: Iterable[Id],
        n: int = 10,
        model: str = DEFAULT_MODEL,
        **filters: Unpack[Filters],
    ) -> list[Recommendations]:
        """What `recommend` gives for each of the users, in their order."""
        return list(self._in_parts(texts(users), Query(n, model, **filters)))

    def export(
        self, n: int = 10, model: str = DEFAULT_MODEL, **filters: Unpack[Filters]
    ) -> Iterator[tuple[str, Recommendations]]:
        """Every user once, with her list. Lists are made as they are taken."""
        query = Query(n, model, **filters)
        return (
            pair
            for users in self._reading.users()
            for pair in zip(users, self._in_parts(users, query), strict=True)
        )

    def history(self, user: Id, n: int | None = None) -> list[str]:
        """The user's distinct items, or her newest n, newest first. Exact at every commit."""
        count = 0 if n is None else checked_count("n", n, least=1)

        def lookup(state: Served, visitors: list[Visitor]) -> list[str]:
            return list(filter(None, state.names(visitors[0].newest(count).tolist())))

        return self._reading.read([text(user)], lookup, own_rows=())

    def explain(self, user: Id, item: Id, model: str = DEFAULT_MODEL) -> Explanation:
        """Which signals and which of her items make up the item's score for this user."""
        model_named(model)

        def lookup(state: Served, visitors: list[Visitor]) -> Explanation:
            return explain(state, visitors[0], text(item), model)

        return self._reading.read([text(user)], lookup)

    def catalogue(self, items: Iterable[Id]) -> dict[str, CatalogueEntry]:
        """The entries of those items that have a title or a category, or are hidden."""
        names = texts(items)
        entries = zip(names, self._catalogue.entries(names), strict=True)
        return {name: entry for name, entry in entries if any(entry)}

    def cooccurrence(self, item: Id, other: Id) -> int:
        """How many users have both items. Exact at every commit."""
        return self._reading.cooccurrences(text(item), [text(other)])[0]

    def precursors(self, user: Id) -> list[str]:
        """The users whom TimePop follows for this one, closest first. Exact at every commit."""
        return self._reading.precursors(text(user))

    def _in_parts(self, users: Sequence[str], query: Query) -> Iterator[Recommendations]:
        for start in range(0, len(users), USERS_AT_ONCE):
            yield from self._lists(users[start : start + USERS_AT_ONCE], query)

    def _lists(
        self, users: Sequence[str], query: Query, items: Sequence[str] = ()
    ) -> list[Recommendations]:
        def lookup(state: Served, visitors: list[Visitor]) -> list[Recommendations]:
            return Listing(state, self._shelves, query).of(visitors, items)

        return self._reading.read(users, lookup, own_rows=query.own_rows)
