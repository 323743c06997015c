"""What a replay or an offline evaluation found: the lists themselves, and their summary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from streamrec.evaluation.data import Dataset
from streamrec.evaluation.frozen import NO_ITEM
from streamrec.evaluation.metrics import (
    Truth,
    accuracy,
    diversity,
    estimate,
    first_hits,
    length_bands,
)
from streamrec.evaluation.schedule import Every
from streamrec.models.rows import Array
from streamrec.serving.results import iso_time

_PERIODS = 12


@dataclass(repr=False)
class Evaluation:
    """One list from each model for each case. Offline, a case is a test user."""

    data: Dataset  # what the models learned from
    users: Array  # of each case
    history_lengths: Array
    truth: Truth
    cutoffs: list[int]
    lists: dict[str, Array]  # by model: item numbers by case and position
    about: dict[str, Any]

    def __repr__(self) -> str:
        figures = (f"{name}={row[self.headline]:.4f}" for name, row in self.models.items())
        return f"<{type(self).__name__} {self.headline}: {', '.join(figures)}>"

    @property
    def headline(self) -> str:
        """The measure by which models are compared."""
        return f"ndcg@{self.cutoffs[0]}"

    @cached_property
    def models(self) -> dict[str, dict[str, Any]]:
        """Each model's figures, such as `models["pknn"]["ndcg@10"]`."""
        return {name: self._figures(lists) for name, lists in self.lists.items()}

    def ranks(self, model: str) -> Array:
        """For each case, the rank of the first relevant item from 1, or 0 if none was listed."""
        return first_hits(self.truth.gains(self.lists[model]))

    def listed(self, model: str) -> list[tuple[str, list[str]]]:
        """For each case, the user and the items that she was shown."""
        items = (self.data.items.names_of(row[row != NO_ITEM]) for row in self.lists[model])
        return list(zip(self.data.users.names_of(self.users), items, strict=True))

    def compare(self, model: str, other: str) -> dict[str, Any]:
        """The paired test of two models' NDCG."""
        gap = estimate(self._ndcg[model] - self._ndcg[other], self.users)
        return {"difference": gap.mean, "interval": [gap.low, gap.high], "p": gap.p}

    def as_json(self) -> dict[str, Any]:
        best = max(self.models, key=lambda name: self.models[name][self.headline])
        bands = length_bands(self.history_lengths)
        return {
            **self.about,
            "headline": self.headline,
            "models": self.models,
            "best": best,
            "against_best": {name: self.compare(name, best) for name in self.lists if name != best},
            "by_history_length": self._parts(({"length": band}, cases) for band, cases in bands),
        }

    def write_report(self, path: str | Path) -> None:
        """Writes one self-contained HTML page."""
        from streamrec.evaluation.report import write_report

        write_report(self.as_json(), Path(path))

    @cached_property
    def _ndcg(self) -> dict[str, Array]:
        n = self.cutoffs[0]
        return {
            name: accuracy(lists[:, :n], self.truth)["ndcg"] for name, lists in self.lists.items()
        }

    def _figures(self, lists: Array) -> dict[str, Any]:
        figures: dict[str, float] = {}
        intervals = {}
        for n in self.cutoffs:
            for measure, values in accuracy(lists[:, :n], self.truth).items():
                mean, low, high, _ = estimate(values, self.users)
                figures[f"{measure}@{n}"] = mean
                intervals[f"{measure}@{n}"] = [low and max(low, 0.0), high and min(high, 1.0)]
            spread = diversity(lists[:, :n], self.data.popularity)
            figures |= {f"{measure}@{n}": value for measure, value in spread.items()}
        return {**figures, "intervals": intervals}

    def _parts(self, parts: Iterable[tuple[Mapping[str, Any], Array]]) -> list[dict[str, Any]]:
        """The headline measure of each model on each part of the cases."""
        return [
            {
                **names,
                "cases": len(self.users[cases]),
                "models": {
                    name: {self.headline: float(values[cases].mean())}
                    for name, values in self._ndcg.items()
                },
            }
            for names, cases in parts
        ]


@dataclass(repr=False)
class Replay(Evaluation):
    """A case is a scored event. `lists` are those of the first refresh interval."""

    scored: Array  # the place of each scored event in `data`
    refreshes: dict[str, Every]  # how often each model was refreshed or refitted
    by_interval: dict[Every, dict[str, Array]] = field(default_factory=dict)

    def events(self) -> dict[str, Any]:
        """Columns for a frame: the whole log in replay order, and which events were scored.

        Times are in microseconds. `ranks` follows the scored ones in this order.
        """
        users, items, times = self.data.events
        return {
            "user": self.data.users.names_of(users),
            "item": self.data.items.names_of(items),
            "time": times,
            "scored": np.bincount(self.scored, minlength=len(times)) > 0,
        }

    def as_json(self) -> dict[str, Any]:
        times = self.data.events.times[self.scored]
        periods = np.array_split(np.arange(len(times)), min(_PERIODS, len(times)))
        spans = [
            {"from": iso_time(int(times[cases[0]])), "to": iso_time(int(times[cases[-1]]))}
            for cases in periods
        ]
        return super().as_json() | {
            "refreshed_every": self.refreshes,
            "over_time": self._parts(zip(spans, periods, strict=True)),
            "staleness": [
                {
                    "refresh_every": every,
                    "models": {name: self._figures(lists) for name, lists in by_model.items()},
                }
                for every, by_model in self.by_interval.items()
            ],
        }
