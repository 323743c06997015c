"""A recommender that lives in one process, for notebooks."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from streamrec.engine.engine import Engine
from streamrec.engine.log import Events, intern
from streamrec.engine.view import EngineView
from streamrec.evaluation.data import Source, batches_of
from streamrec.evaluation.learner import FIRST_SAMPLES
from streamrec.evaluation.lineup import Given, settings_from
from streamrec.events.batch import EventBatch, Rejection
from streamrec.models import pknn
from streamrec.models.registry import DEFAULT_MODEL, model_named
from streamrec.models.rows import NO_ITEMS, Array, Scores
from streamrec.serving.query import Id, checked_count, text, texts
from streamrec.serving.ranking import Filter, Ranked, rank, top
from streamrec.serving.results import Recommendation, Recommendations


class Recommender:
    """The production engine and scoring without Redis. Its lists are always settled."""

    def __init__(self, settings: Given = None) -> None:
        self._settings = settings_from(settings)
        self._engine = Engine(self._settings)
        self._settled: EngineView | None = None
        self.rejected: list[Rejection] = []

    def add(self, log: Source) -> Self:
        """Learns a frame or a file, in any order. Unusable rows are listed in `rejected`."""
        batches, facts = list(batches_of(log, self._settings.input)), self._engine.facts
        self._settled = None
        self._engine.apply(EventBatch(removals=[r for batch in batches for r in batch.removals]))
        events = Events.join([intern(batch, facts.users, facts.items) for batch in batches])
        self._engine.add_learning(events, FIRST_SAMPLES)
        self.rejected += [rejection for batch in batches for rejection in batch.rejected]
        return self

    def recommend(
        self, user: Id, n: int = 10, model: str = DEFAULT_MODEL, *, exclude: Iterable[Id] = ()
    ) -> Recommendations:
        """The user's n best unseen items. An unknown user gets the fallback."""
        view, number = self._view(), self._engine.facts.users.get(text(user))
        visitor = view.visitor(number, model_named(model).own_rows)
        shown = Filter(visitor.history).without(self._numbers(exclude))
        return self._named(rank(view, visitor, model, checked_count("n", n, least=1), shown))

    def similar(self, item: Id, n: int = 10) -> Recommendations:
        """The n items that go best with this one. An unknown item gets the fallback."""
        view, known = self._view(), self._numbers(item)
        scores = pknn.similarity(view, known[0]) if len(known) else Scores(NO_ITEMS, np.zeros(0))
        return self._named(top(view, scores, "pknn", checked_count("n", n, least=1), Filter(known)))

    def _view(self) -> EngineView:
        if self._settled is None:
            self._engine.derived.settle_thresholds()
            self._settled = EngineView(self._engine)
        return self._settled

    def _numbers(self, ids: Id | Iterable[Id]) -> Array:
        items = self._engine.facts.items
        names = texts(ids) if isinstance(ids, Iterable) else [text(ids)]
        return np.array([items[name] for name in names if name in items], np.intp)

    def _named(self, ranked: Ranked) -> Recommendations:
        facts = self._engine.facts
        names = [facts.items.names[item] for item in ranked.items]
        now = facts.now if facts.event_count else None
        return Recommendations(map(Recommendation, names, ranked.scores, ranked.sources), now, 0.0)
