"""Offline evaluation, as in the papers: train once, then one list for each test user."""

from collections.abc import Sequence
from datetime import datetime

from streamrec.errors import SettingsError
from streamrec.evaluation.bench import Bench
from streamrec.evaluation.data import Notify, Source, load
from streamrec.evaluation.lineup import Given, Models, lineup, settings_from
from streamrec.evaluation.metrics import checked_cutoffs
from streamrec.evaluation.results import Evaluation
from streamrec.evaluation.splits import Parts, Relevance, Split
from streamrec.events.limits import Unusable
from streamrec.events.times import TimeReader
from streamrec.settings import Settings


def evaluate(
    log: Source | None = None,
    models: Models = (),
    *,
    split: str | None = None,
    holdout: float = 0.2,
    seed: int = 0,
    at: str | datetime | None = None,
    train: Source | None = None,
    test: Source | None = None,
    n: int | Sequence[int] = 10,
    relevant_from: float | None = None,
    graded: bool = False,
    settings: Given = None,
    notify: Notify = lambda _: None,
) -> Evaluation:
    """Measures models on a split of `log`, or on `train` and `test`, over the whole catalogue.

    The splits are random (the default), leave-one-out, leave-last-out and time. Without `at`, a
    time split is where the most users have 15 items before it and 5 after.
    """
    chosen, cutoffs = settings_from(settings), checked_cutoffs(n)
    entrants, relevance = lineup(models, chosen), Relevance(relevant_from, graded)
    given = train is not None, test is not None, log is not None
    if given != (False, False, True) and (given != (True, True, False) or split or at):
        raise SettingsError("Give either a LOG and its --split, or both --train and --test")
    protocol = split_from(split, holdout, seed, at, chosen)
    sources = [train, test] if log is None else [log]
    data = load(sources, chosen.input, ratings=relevance.needs_ratings, notify=notify)
    parts = Parts(data[0], data[1], "given parts") if log is None else protocol.of(data[0])
    return Bench.of_split(parts, relevance).run(entrants, cutoffs)


def split_from(
    kind: str | None, holdout: float, seed: int, at: str | datetime | None, settings: Settings
) -> Split:
    if at is None:
        return Split(kind or "random", holdout, seed)
    try:
        moment = TimeReader(None, settings.input.timezone).one(at)
    except (Unusable, ValueError) as problem:
        raise SettingsError(f"Cannot split at {at!r} ({problem}): write 2024-05-31") from None
    return Split(kind or "time", holdout, seed, moment)
