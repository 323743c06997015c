"""The replay: ask for the user's list, score her event, then learn it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from streamrec.errors import InputError, SettingsError
from streamrec.evaluation import schedule
from streamrec.evaluation.data import Dataset, Notify, Source, load
from streamrec.evaluation.fitted import Baseline, fitted_lists
from streamrec.evaluation.frozen import Requests, engine_lists
from streamrec.evaluation.learner import Learner
from streamrec.evaluation.lineup import Given, Models, Production, lineup, settings_from
from streamrec.evaluation.metrics import Truth, checked_cutoffs
from streamrec.evaluation.results import Replay
from streamrec.evaluation.schedule import Block, Every
from streamrec.evaluation.study import Study
from streamrec.evaluation.workers import Jobs, job_count, shared_zeros
from streamrec.models.rows import Array
from streamrec.models.settings import ModelSettings
from streamrec.models.weights import STARTING_WEIGHTS, Weights
from streamrec.progress import progress

_REFITS = 10


def replay(
    log: Source | Dataset,
    models: Models = (),
    *,
    n: int | Sequence[int] = 10,
    score_last: float = 0.2,
    refresh_every: Every | Sequence[Every] = "auto",
    refit_every: Every = "auto",
    settings: Given = None,
    jobs: int | None = None,
    notify: Notify = lambda _: None,
) -> Replay:
    """Replays a log through the production engine and scoring, and measures the models.

    Each event in the last `score_last` of the log that is its user's first with that item is
    scored. Her own history is always current. Everything else is as of the last refresh, or for
    a baseline the last refit. With several `refresh_every`, the first gives the main figures.
    """
    chosen, cutoffs = settings_from(settings), checked_cutoffs(n)
    entrants = lineup(models, chosen)
    if studied := [label for label, model in entrants.items() if isinstance(model, Study)]:
        raise SettingsError(f"{studied[0]} is for study and cannot stream: use it with evaluate")
    given = [refresh_every] if isinstance(refresh_every, int | str) else refresh_every
    refit, *intervals = map(schedule.checked, [refit_every, *(given or ["auto"])])
    data = log if isinstance(log, Dataset) else load([log], chosen.input, notify=notify)[0]
    scored = scored_places(data, score_last)
    run = _Run(data, scored, max(cutoffs), job_count(jobs, len(scored)))
    served = {label: model for label, model in entrants.items() if isinstance(model, Production)}
    intervals = [schedule.resolved(every, data, scored) for every in intervals]
    by_interval = {every: run.served(served, every) for every in dict.fromkeys(intervals)}
    if refit == "auto":
        refit = schedule.events_between(len(data) - scored[0], _REFITS)
    refit = schedule.resolved(refit, data, scored)
    lists = {
        label: by_interval[intervals[0]][label]
        if isinstance(model, Production)
        else run.fitted(label, model, refit)
        for label, model in entrants.items()
    }
    return Replay(
        data,
        data.events.users[scored],
        data.history_lengths[scored],
        Truth.of_items(data.events.items[scored], data.item_numbers),
        cutoffs,
        lists,
        _about(data, scored) | {"refresh_every": intervals[0]},
        scored,
        {label: intervals[0] if label in served else refit for label in entrants},
        by_interval if served else {},
    )


def scored_places(data: Dataset, share: float) -> Array:
    """The places of the events in the last `share` that are their user's first with the item."""
    if not 0 < share <= 1:
        raise SettingsError(f"The share to score must be above 0 and at most 1, not {share}")
    start = len(data) - max(round(share * len(data)), 1)
    places = start + data.is_first[start:].nonzero()[0]
    if not len(places):
        raise InputError(
            f"The last {share:.0%} of the log holds only repeats: raise --score-last to score more"
        )
    return places


class _Run:
    def __init__(self, data: Dataset, scored: Array, n: int, jobs: int) -> None:
        self._data, self._scored, self._n, self._jobs = data, scored, n, jobs
        self._requests = Requests(data.events.users[scored], scored)

    def served(self, models: dict[str, Production], every: Every) -> dict[str, Array]:
        """The lists of production models. Those with the same settings share an engine."""
        blocks = schedule.blocks(self._data, self._scored, every)
        lists: dict[str, Array] = {}
        for label, (_, settings) in models.items():
            if label not in lists:
                alike = {
                    key: each.name for key, each in models.items() if each.settings == settings
                }
                made = self._stream(settings, list(alike.values()), blocks)
                lists |= zip(alike, made, strict=True)
        return lists

    def fitted(self, label: str, model: Baseline, every: Every) -> Array:
        parts = []
        with progress(label, len(self._scored)) as bar:
            for learned, scored in schedule.blocks(self._data, self._scored, every):
                requests = self._requests.take(scored)
                parts.append(fitted_lists(model, self._data, learned, requests, self._n))
                bar.update(len(requests.users))
        return np.concatenate(parts)

    def _stream(self, settings: ModelSettings, names: list[str], blocks: list[Block]) -> Array:
        """Jobs take turns to score. Each learns every block, so their number changes nothing.

        Blend's weights are learned once for all of them, by an engine that does nothing else.
        """
        lists = shared_zeros((len(names), len(self._scored), self._n), np.int32)
        shape = Weights.from_names(STARTING_WEIGHTS).terms.shape
        terms, tuned = shared_zeros((len(blocks), *shape), float), shared_zeros((1,), int)
        tuning = "blend" in names and not settings.blend.weights
        scorers = min(self._jobs, len(blocks))
        jobs = Jobs(scorers + (tuning and self._jobs > 1))

        def tune(passed: Callable[[int], object] = lambda _: None) -> None:
            learner = Learner(self._data, settings, tuning=True)
            for number, (learned, scored) in enumerate(blocks):
                jobs.check()
                learner.learn(learned)
                terms[number] = learner.engine.tuner.weights.terms
                tuned[0] += 1
                passed(scored.stop - scored.start)

        def is_tuned(number: int) -> bool:
            return bool(tuned[0] > number)

        def score(job: int) -> None:
            for number, (learned, scored) in enumerate(blocks):
                jobs.check()
                learner.learn(learned)
                if number % scorers == job:
                    if tuning:
                        jobs.wait_until(partial(is_tuned, number))
                        learner.engine.tuner.weights = Weights(terms[number])
                    requests = self._requests.take(scored)
                    lists[:, scored] = engine_lists(learner, requests, names, self._n)
                if job == 0:
                    bar.update(scored.stop - scored.start)

        if tuning and self._jobs == 1:
            with progress("Learning weights", len(self._scored)) as bar:
                tune(bar.update)
        learner = Learner(self._data, settings)
        learner.learn(blocks[0].learned)
        with progress("Replaying", len(self._scored)) as bar:
            jobs.run(lambda job: score(job) if job < scorers else tune())
        return lists


def _about(data: Dataset, scored: Array) -> dict[str, Any]:
    first_places = np.unique(data.events.items, return_index=True)[1]
    return {
        "protocol": "replay",
        **data.sizes(),
        "scored": len(scored),
        "new_user_share": float((data.history_lengths[scored] == 0).mean()),
        "unknown_item_share": float((first_places >= scored[0]).sum() / len(scored)),
    }
