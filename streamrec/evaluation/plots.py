"""The geometry of the report's charts. The template draws them as SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# The area between the axes, in the units of the drawing.
WIDTH, HEIGHT = 440, 230
_LETTER_WIDTH = 6.5


class Tick(NamedTuple):
    at: float
    label: str


class Point(NamedTuple):
    x: float
    y: float
    tip: str


class Plot(NamedTuple):
    title: str
    reading: str  # how to read it
    x_name: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    series: dict[str, list[Point]]


class Scale:
    """From 0 to a round number that the values stay under."""

    def __init__(self, highest: float, length: float) -> None:
        highest = highest or 1.0
        unit = 10 ** math.floor(math.log10(highest / 5))
        self._step = next(unit * times for times in (1, 2, 5, 10) if highest / (unit * times) <= 6)
        self._steps = math.ceil(highest / self._step)
        self._length = length

    def place(self, value: float) -> float:
        return round(value / (self._step * self._steps) * self._length, 1)

    def ticks(self) -> list[Tick]:
        values = [self._step * step for step in range(self._steps + 1)]
        return [Tick(self.place(value), f"{value:.3g}") for value in values]


def lines(
    titles: tuple[str, str, str], steps: Sequence[str], series: Mapping[str, Sequence[float]]
) -> Plot:
    """One line for each series, over evenly spaced steps."""
    ys = Scale(max(map(max, series.values())), HEIGHT)
    xs = [round((at + 0.5) * WIDTH / len(steps), 1) for at in range(len(steps))]
    every = math.ceil(len(steps) * (max(map(len, steps)) + 1) * _LETTER_WIDTH / WIDTH)
    points = {
        name: [
            Point(x, ys.place(value), f"{name}, {step}: {value:.4f}")
            for x, step, value in zip(xs, steps, values, strict=True)
        ]
        for name, values in series.items()
    }
    return Plot(*titles, list(map(Tick, xs, steps))[::every], ys.ticks(), points)


def scatter(titles: tuple[str, str, str], series: Mapping[str, tuple[float, float]]) -> Plot:
    """One point for each series."""
    xs = Scale(max(x for x, _ in series.values()), WIDTH)
    ys = Scale(max(y for _, y in series.values()), HEIGHT)
    points = {
        name: [Point(xs.place(x), ys.place(y), f"{name}: {y:.4f} at {x:.3f}")]
        for name, (x, y) in series.items()
    }
    return Plot(*titles, xs.ticks(), ys.ticks(), points)
