"""The reader: fresh lists from Redis alone."""

from collections.abc import Callable

import numpy as np

from streamrec.errors import SettingsError
from streamrec.events.ids import clean_id
from streamrec.models import pknn
from streamrec.models.registry import DEFAULT_MODEL, model_named
from streamrec.models.state import NO_ITEMS, Array, Visitor
from streamrec.serving.ranking import Filter, Ranked, rank, top
from streamrec.serving.results import Recommendation, Recommendations
from streamrec.store.cache import StoredState
from streamrec.store.connection import Client, connect
from streamrec.store.head import seconds_since
from streamrec.store.keys import Keys
from streamrec.store.reading import ShardReading

Id = str | int


class Reader:
    """Looks up recommendations. Safe to share between threads, and faster when it is shared.

    `redis` is a URL or a client. Settings come from the namespace.
    """

    def __init__(
        self, redis: str | Client = "redis://localhost:6379/0", namespace: str = "streamrec"
    ) -> None:
        client = connect(redis, timeout=5.0) if isinstance(redis, str) else redis
        self._reading = ShardReading(client, Keys(namespace))

    def recommend(self, user: Id, n: int = 10, model: str = DEFAULT_MODEL) -> Recommendations:
        """The user's n best unseen items. An unknown user gets the fallback."""
        needs_decay = model_named(model).needs_decay
        _check_count(n)

        def lookup(state: StoredState, visitors: list[Visitor]) -> Recommendations:
            (visitor,) = visitors
            return _answer(
                state,
                lambda blocked: rank(state, visitor, model, n, Filter(blocked)),
                visitor.history,
                needs_decay,
            )

        return self._reading.read([_text(user)], lookup)

    def similar(self, item: Id, n: int = 10, model: str = "pknn") -> Recommendations:
        """The n items that go best with this one. An unknown item gets the fallback."""
        model_named(model)
        _check_count(n)

        def lookup(state: StoredState, _: list[Visitor]) -> Recommendations:
            (number,) = state.numbers([_text(item)])
            visitor = Visitor(NO_ITEMS if number is None else np.array([number]))

            def ranking(blocked: Array) -> Ranked:
                if model == "pknn" and number is not None:
                    return top(state, pknn.similarity(state, number), model, n, Filter(blocked))
                return rank(state, visitor, model, n, Filter(blocked))

            return _answer(state, ranking, visitor.history, needs_decay=False)

        return self._reading.read([], lookup)

    def cooccurrence(self, item: Id, other: Id) -> int:
        """How many users have both items. Exact at every commit."""
        return self._reading.cooccurrences(_text(item), [_text(other)])[0]

    def precursors(self, user: Id) -> list[str]:
        """The users whom TimePop follows for this one, closest first. Exact at every commit."""
        return self._reading.precursors(_text(user))


def _answer(
    state: StoredState, ranking: Callable[[Array], Ranked], blocked: Array, needs_decay: bool
) -> Recommendations:
    """Names the ranked items. A stale row may list a removed one, which is then ranked out."""
    while True:
        items, scores, sources = ranking(blocked)
        names = state.names(items)
        if None not in names:
            break
        blocked = np.append(blocked, [n for n, name in zip(items, names, strict=True) if not name])
    head = state.head
    staleness = seconds_since(head.rows_stale_since)
    if needs_decay:
        staleness = max(staleness, seconds_since(head.decay_stale_since))
    return Recommendations(map(Recommendation, names, scores, sources), head.now, staleness)  # type: ignore[arg-type]


def _text(id_: Id) -> str:
    """What cannot be an id is looked up as the empty one, which nobody has."""
    return clean_id(id_) or ""


def _check_count(n: int) -> None:
    if n < 1:
        raise SettingsError(f"n must be 1 or more, not {n}")
