"""A fixed set of lists to make, on which many models and settings can be tried cheaply."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamrec.evaluation.data import Dataset
from streamrec.evaluation.fitted import fitted_lists
from streamrec.evaluation.frozen import Requests, engine_lists
from streamrec.evaluation.learner import Learner
from streamrec.evaluation.lineup import Entrant, Production
from streamrec.evaluation.metrics import Truth, accuracy
from streamrec.evaluation.results import Evaluation
from streamrec.evaluation.splits import Parts, Relevance
from streamrec.evaluation.workers import Jobs, job_count, shared_zeros
from streamrec.models.rows import Array
from streamrec.models.settings import ModelSettings
from streamrec.settings import override

_SAMPLE = 6000
# Each stage keeps an engine in memory, so a long log gets fewer of them.
_MOST_STAGES, _EVENTS_IN_MEMORY = 4, 4_000_000


class Stage(NamedTuple):
    """Lists to make from the events before `learned`."""

    learned: int
    requests: Requests


class Bench:
    """Production models count the events once, however many settings are tried."""

    def __init__(
        self, data: Dataset, stages: Sequence[Stage], truth: Truth, about: Mapping[str, Any]
    ) -> None:
        self._data, self._stages, self._truth, self._about = data, stages, truth, about
        self._learners: list[Learner] = []

    @staticmethod
    def of_split(parts: Parts, relevance: Relevance) -> "Bench":
        """One list for each test user, from the whole training part."""
        train = parts.train
        users, truth = relevance.truth(parts)
        stage = Stage(len(train), Requests(users, np.full(len(users), len(train))))
        about = {
            "protocol": "offline",
            "split": parts.description,
            "test_users": len(users),
            **train.sizes(),
            "scored": int(truth.relevant.sum()),
            "new_user_share": float(np.isin(users, train.events.users, invert=True).mean()),
            "unknown_item_share": float((train.popularity[truth.items] == 0).mean()),
        }
        return Bench(train, [stage], truth, about)

    @staticmethod
    def of_next_events(data: Dataset, scored: Array) -> "Bench":
        """A rough replay: a sample of the scored events, and a few refreshes."""
        count = min(max(_EVENTS_IN_MEMORY // len(data), 1), _MOST_STAGES)
        sample = scored[np.unique(np.linspace(0, len(scored) - 1, _SAMPLE).astype(np.int64))]
        stages = [
            Stage(int(places[0]), Requests(data.events.users[places], places))
            for places in np.array_split(sample, min(count, len(sample)))
        ]
        return Bench(data, stages, Truth.of_items(data.events.items[sample], data.item_numbers), {})

    def ndcg(self, model: Entrant, n: int) -> float:
        """For the trials of one model. Blend keeps the weights that it learned in the first."""
        lists = self._trial(model, n) if isinstance(model, Production) else self._lists(model, n)
        return float(accuracy(lists, self._truth)["ndcg"].mean())

    def run(self, models: Mapping[str, Entrant], cutoffs: list[int]) -> Evaluation:
        lists = {label: self._lists(model, max(cutoffs)) for label, model in models.items()}
        users, places = self._requests
        lengths = np.array(list(map(len, map(self._data.history, users, places))))
        return Evaluation(self._data, users, lengths, self._truth, cutoffs, lists, {**self._about})

    @cached_property
    def _requests(self) -> Requests:
        return Requests(*np.hstack([stage.requests for stage in self._stages]))

    def _lists(self, model: Entrant, n: int) -> Array:
        if not isinstance(model, Production):
            return np.vstack([fitted_lists(model, self._data, *stage, n) for stage in self._stages])
        if model.name != "blend":
            return self._trial(model, n)
        # Blend's weights depend on every setting, so it learns afresh.
        learner, lists = Learner(self._data, _keeping(model, n), tuning=True), []
        for learned, requests in self._stages:
            learner.learn(learned)
            lists.append(engine_lists(learner, requests, [model.name], n)[0])
        return np.vstack(lists)

    def _trial(self, model: Production, n: int) -> Array:
        """Lists from the learners that the bench keeps, with the stages shared among the cores."""
        settings, stages = _keeping(model, n), self._stages
        if not self._learners:
            tuning = model.name == "blend"
            self._learners = [Learner(self._data, settings, tuning=tuning) for _ in stages]
        for learner, stage in zip(self._learners, stages, strict=True):
            learner.retune(settings)
            learner.learn(stage.learned)
        lists = shared_zeros((len(self._requests.users), n), np.int32)
        parts = np.split(lists, np.cumsum([len(stage.requests.users) for stage in stages]))
        jobs = min(job_count(None, len(lists)), len(stages))

        def work(job: int) -> None:
            for at in range(job, len(stages), jobs):
                made = engine_lists(self._learners[at], stages[at].requests, [model.name], n)
                parts[at][:] = made[0]

        Jobs(jobs).run(work)
        return lists


def _keeping(model: Production, n: int) -> ModelSettings:
    """Its settings, with enough of TimePop's scores to fill a list."""
    return override(model.settings, {"timepop.keep": max(model.settings.timepop.keep, n)})
