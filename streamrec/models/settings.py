"""The settings that decide scores. A namespace records them, and readers take them from there."""

import re
from typing import Annotated

from msgspec import Meta, Struct, field

from streamrec.errors import SettingsError
from streamrec.events.batch import DAY, HOUR, SECOND
from streamrec.models.signals import SIGNALS, TIME_CONSTANTS, WEIGHT_NAMES

_UNITS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
_LARGE = 1_000_000


def duration(text: str) -> int:
    """The microseconds in a duration such as `90m` or `180d`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdwy])", text.strip())
    length = round(float(match[1]) * _UNITS[match[2]]) if match else 0
    if not 0 < length <= 1000 * _UNITS["y"]:
        raise SettingsError(f"{text!r} is not a duration: write 30s, 90m, 12h, 180d, 2w or 1y")
    return length


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings that rejects unknown keys."""


class PknnSettings(Section, frozen=True):
    k: Annotated[int, Meta(ge=1, le=_LARGE, description="Neighbours of each item")] = 200
    q: Annotated[
        float, Meta(ge=1e-9, le=0.5, description="Quantile of the bound that ranks neighbours")
    ] = 0.01
    a: Annotated[float, Meta(ge=1, le=_LARGE, description="Prior successes")] = 2.01
    b1: Annotated[
        float, Meta(ge=1, le=_LARGE, description="Prior failures when choosing neighbours")
    ] = 10.0
    b2: Annotated[
        float, Meta(gt=1, le=_LARGE, description="Prior failures when weighing neighbours")
    ] = 20.0
    c: Annotated[
        float, Meta(ge=0, le=_LARGE, description="How much of a pairing popularity explains")
    ] = 1.0
    alpha: Annotated[
        float, Meta(ge=0, le=1, description="How much popularity is taken out of the score")
    ] = 0.0


class TimepopSettings(Section, frozen=True):
    beta: Annotated[float, Meta(ge=0, le=_LARGE, description="Decay per day")] = 1 / 200
    tau: Annotated[
        float,
        Meta(ge=0, le=_LARGE, description="Shared items that make a precursor; 0 takes the mean"),
    ] = 0.0
    keep: Annotated[int, Meta(ge=1, le=_LARGE, description="Scores stored for each user")] = 100


class RecentSettings(Section, frozen=True):
    decay: Annotated[
        float, Meta(gt=0, le=1, description="Weight kept with each step back in the history")
    ] = 0.8


class NextSettings(Section, frozen=True):
    decay: Annotated[float, Meta(gt=0, le=1, description="Weight kept with each step")] = 0.8
    steps: Annotated[int, Meta(ge=1, le=100, description="Steps that a transition may span")] = 20
    shrink: Annotated[float, Meta(ge=0, le=_LARGE, description="Added to an item's users")] = 5.0
    keep: Annotated[
        int, Meta(ge=1, le=_LARGE, description="Transitions stored for each item, each way")
    ] = 100
    max_users: Annotated[
        int, Meta(ge=0, le=2**31 - 1, description="An item's newest users that count; 0 for all")
    ] = 5000


class TrendingSettings(Section, frozen=True):
    keep: Annotated[
        int, Meta(ge=1, le=_LARGE, description="Items stored for each time constant")
    ] = 500
    time_constant: Annotated[
        str, Meta(description="1h, 6h, 1d, 4d, 14d, 60d or 1y; empty chooses by the stream's rate")
    ] = ""

    def __post_init__(self) -> None:
        if self.time_constant and self.time_constant not in TIME_CONSTANTS:
            raise ValueError(f"time_constant is one of {', '.join(TIME_CONSTANTS)}")


class BlendSettings(Section, frozen=True):
    weights: Annotated[
        dict[str, Annotated[float, Meta(ge=-_LARGE, le=_LARGE)]],
        Meta(description="Pins the weights, by the names that `status` shows; empty learns them"),
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.weights.items():
            if name not in WEIGHT_NAMES:
                raise ValueError(f"there is no weight {name!r}; use {', '.join(SIGNALS)}")
            if abs(value) > 10 if name.startswith("boost") else value < 0:
                raise ValueError(f"{name} is out of range: weights are from 0, boosts within ±10")


class ModelSettings(Section, frozen=True):
    max_history: Annotated[
        int, Meta(ge=0, le=2**31 - 1, description="A user's newest items that count; 0 for all")
    ] = 1000
    max_precursors: Annotated[
        int,
        Meta(ge=0, le=2**31 - 1, description="Nearest earlier users taken per item; 0 for all"),
    ] = 1000
    retain: Annotated[
        str, Meta(description="Events expire at this age, such as 180d; empty keeps them all")
    ] = ""
    shards: Annotated[
        int, Meta(ge=1, le=256, description="Parts that workers share; fixed at creation")
    ] = 1
    pknn: PknnSettings = PknnSettings()
    timepop: TimepopSettings = TimepopSettings()
    recent: RecentSettings = RecentSettings()
    next: NextSettings = NextSettings()
    trending: TrendingSettings = TrendingSettings()
    blend: BlendSettings = field(default_factory=BlendSettings)

    def __post_init__(self) -> None:
        if self.retain:
            duration(self.retain)
