"""Searches a model's settings with Optuna, without looking at the test part."""

import dataclasses
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import optuna
import tomlkit

from streamrec.errors import InputError, SettingsError
from streamrec.evaluation import spaces
from streamrec.evaluation.bench import Bench
from streamrec.evaluation.data import Dataset, Notify, Source, load
from streamrec.evaluation.lineup import Given, Production, entrant, parse, settings_from, spelled
from streamrec.evaluation.metrics import checked_cutoffs
from streamrec.evaluation.offline import split_from
from streamrec.evaluation.replaying import scored_places
from streamrec.evaluation.splits import Relevance, Split
from streamrec.models.registry import DEFAULT_MODEL
from streamrec.models.settings import ModelSettings, duration
from streamrec.progress import progress
from streamrec.settings import flatten, model_part

# Trials are scored on this share of what precedes the test part.
_VALIDATION = 0.1


class _Trial(NamedTuple):
    options: dict[str, Any]
    value: float
    seconds: float


@dataclasses.dataclass
class Tuned:
    """The best settings, and how they compare with those that the search started from."""

    model: str  # with its options, as `--model` takes it
    settings: dict[str, Any]  # what a config needs; empty for a baseline
    measure: str
    validation: dict[str, float]
    test: dict[str, Any]
    trials: int
    seconds_per_trial: float

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def write_config(self, path: str | Path) -> None:
        """Puts the settings in a TOML file. A file that exists keeps its other lines."""
        document = read_config(Path(path))
        for name, value in self.settings.items():
            *sections, key = name.split(".")
            table = document
            for section in sections:
                table = table.setdefault(section, {})
            table[key] = value
        try:
            Path(path).write_text(tomlkit.dumps(document), "utf-8")
        except OSError as error:
            raise SettingsError(f"Cannot write {path}: {error.strerror}") from None


def read_config(path: Path) -> Any:
    try:
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        settings_from(document.unwrap())
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path} exists and is no config ({error}): name another") from None
    return document


def tune(
    log: Source,
    model: str = DEFAULT_MODEL,
    *,
    budget: float | str = 60,
    trials: int | None = None,
    split: str | None = None,
    holdout: float = 0.2,
    seed: int = 0,
    at: str | datetime | None = None,
    n: int = 10,
    relevant_from: float | None = None,
    graded: bool = False,
    settings: Given = None,
    notify: Notify = lambda _: None,
) -> Tuned:
    """Searches for the highest NDCG@n, for `budget` seconds or `trials` trials.

    Without a `split` the aim is the next event, as in `replay`, and the test part is the last
    `holdout` of the log. The search starts from `settings`. Options in `model` stay fixed.
    """
    chosen, (n,), seconds = settings_from(settings), checked_cutoffs(n), _seconds(budget)
    (name, fixed), start = parse(model), entrant(model, chosen)
    space, relevance = spaces.space_of(name, fixed), Relevance(relevant_from, graded)
    protocol = split_from(split, holdout, seed, at, chosen) if split or at else None
    if relevance.needs_ratings and not protocol:
        raise SettingsError("--relevant-from and --graded are for offline splits: add --split")
    (data,) = load([log], chosen.input, ratings=relevance.needs_ratings, notify=notify)
    validation, test = (
        _offline(data, protocol, relevance) if protocol else _next_events(data, holdout)
    )

    def worth(options: Mapping[str, Any]) -> float:
        return validation.ndcg(entrant(spelled(name, {**fixed, **options}), chosen), n)

    first = spaces.current(start, space)
    found = _search(worth, space, first, seed, seconds, trials)
    winner = max(found, key=lambda trial: trial.value)
    options = {**fixed, **winner.options}
    best = spelled(name, {key.removeprefix(f"{name}."): value for key, value in options.items()})
    tuned = entrant(best, chosen)
    result = test.run({"start": start, "tuned": tuned}, [n])
    return Tuned(
        best,
        _to_record(tuned.settings, space) if isinstance(tuned, Production) else {},
        result.headline,
        {"start": found[0].value, "tuned": winner.value},
        {label: row[result.headline] for label, row in result.models.items()}
        | result.compare("tuned", "start"),
        len(found),
        float(np.median([trial.seconds for trial in found[1:] or found])),
    )


def _search(
    worth: Callable[[Mapping[str, Any]], float],
    space: spaces.Space,
    first: dict[str, Any],
    seed: int,
    seconds: float,
    most: int | None,
) -> list[_Trial]:
    """The first trial has the present settings."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(spaces.within(first, space))
    deadline = time.monotonic() + seconds
    found: list[_Trial] = []
    with progress("Tuning", most, "trials") as bar:
        while True:
            started, trial = time.monotonic(), study.ask(space)
            options = spaces.rounded(trial.params) if found else first
            study.tell(trial, value := worth(options))
            found.append(_Trial(options, value, time.monotonic() - started))
            bar.set_postfix_str(f"best {study.best_value:.4f}", refresh=False)
            bar.update()
            # The first trial also counts the events, so it says little about the next.
            expected = found[-1].seconds if len(found) > 1 else 0
            if len(found) == most or time.monotonic() + expected > deadline:
                return found


def _next_events(data: Dataset, holdout: float) -> tuple[Bench, Bench]:
    tested = scored_places(data, holdout)
    if tested[0] < 2:
        raise InputError("Too few events precede the test part: lower --holdout")
    earlier = data.take(slice(len(data) - max(round(holdout * len(data)), 1)))
    validation = Bench.of_next_events(earlier, scored_places(earlier, _VALIDATION))
    return validation, Bench.of_next_events(data, tested)


def _offline(data: Dataset, split: Split, relevance: Relevance) -> tuple[Bench, Bench]:
    """The training part is split once more, in the same way."""
    parts = split.of(data)
    if split.kind == "time":
        times = parts.train.events.times
        split = dataclasses.replace(split, at=int(times[int(len(times) * (1 - split.holdout))]))
    return Bench.of_split(split.of(parts.train), relevance), Bench.of_split(parts, relevance)


def _to_record(settings: ModelSettings, space: spaces.Space) -> dict[str, Any]:
    """What was searched, and whatever else the result was found under that is not a default."""
    defaults = flatten(msgspec.to_builtins(ModelSettings()))
    values = model_part(flatten(msgspec.to_builtins(settings)))
    return {
        key: value for key, value in values.items() if key in space or value != defaults.get(key)
    }


def _seconds(budget: float | str) -> float:
    text = str(budget)
    return duration(f"{text}s" if text[-1:].isdigit() else text) / duration("1s")
