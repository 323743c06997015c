"""The logs that are measured, each also written once as a plain CSV file in time order."""

from functools import cache
from pathlib import Path

import numpy as np

from streamrec.evaluation.data import Dataset, load
from streamrec.events.batch import DAY, SECOND
from streamrec.events.settings import InputSettings
from tools.servers import CACHE

_PUBLIC = {
    "ml-1m": "ml-1m/ratings.dat",
    "movietweetings": "movietweetings/ratings.dat",
    "online-retail": "online-retail/online-retail.csv.gz",
    "yoochoose": "yoochoose/clicks.tsv",
    "amazon-toys": "amazon-toys/reviews.tsv",
    "amazon-2016": "amazon-2016/events.csv",
}
_GENERATED = {"tiny": 1_000, "generated-1m": 1_000_000, "generated-10m": 10_000_000}
ACCURACY_LOGS = list(_PUBLIC)
SPEED_LOGS = ["ml-1m", "ml-1m-interleaved", "amazon-2016", "yoochoose", "tiny"]
START = 1_600_000_000 * SECOND


class Logs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.data = cache(self._data)

    def path(self, name: str) -> Path:
        """The file as it was published, or as it is made here."""
        return self._folder / _PUBLIC[name] if name in _PUBLIC else self.in_order(name)

    def in_order(self, name: str) -> Path:
        path = CACHE / "logs" / f"{name}.csv"
        if not path.exists():
            write_csv(path, *self._columns(name))
        return path

    def _data(self, name: str) -> Dataset:
        return load([self.path(name)], InputSettings())[0]

    def _columns(self, name: str) -> tuple:
        if name in _GENERATED:
            return generated(_GENERATED[name])
        data = self.data(name.removesuffix("-interleaved").removesuffix("-shuffled-ids"))
        users, items, times = data.events
        if name.endswith("-interleaved"):
            # Each user keeps her own order, and takes turns with the others at random.
            shuffled = np.random.default_rng(0).permutation(users)
            items = items[users.argsort(kind="stable")][shuffled.argsort(kind="stable").argsort()]
            users, times = shuffled, times + np.arange(len(times))
        if name.endswith("-shuffled-ids"):
            items = np.random.default_rng(0).permutation(data.item_numbers)[items]
        return data.users.names_of(users), data.items.names_of(items), times


def generated(events: int) -> tuple:
    """A year with 20 events a user and 100 an item on average, both with heavy tails.

    Users come in visits. Half of their items are from the whole catalogue by popularity, and
    half from the neighbourhood of the visit's first item.
    """
    rng = np.random.default_rng(events)
    user_count, item_count, visits = events // 20, max(events // 100, 50), events // 4
    activity = rng.lognormal(0, 1.2, user_count)
    visitors = rng.choice(user_count, visits, p=activity / activity.sum())
    visitors[:user_count] = np.arange(user_count)
    appeal = rng.permutation(1 / (np.arange(item_count) + 10) ** 0.9)
    visit = np.sort(np.concatenate([np.arange(visits), rng.integers(visits, size=events - visits)]))
    anywhere = rng.choice(item_count, events, p=appeal / appeal.sum())
    first = visit.searchsorted(visit)
    nearby = (anywhere[first] + rng.zipf(1.5, events) * rng.choice([-1, 1], events)) % item_count
    items = np.where(rng.random(events) < 0.5, anywhere, nearby)
    times = START + rng.integers(365 * DAY, size=visits)[visit]
    times += (np.arange(events) - first) * 40 * SECOND
    order = times.argsort()
    return visitors[visit][order].tolist(), items[order].tolist(), times[order]


def write_csv(path: Path, users: list, items: list, times: np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    with unfinished.open("w") as file:
        file.write("user,item,time\n")
        file.writelines(map("{},{},{:.6f}\n".format, users, items, (times / SECOND).tolist()))
    return unfinished.rename(path)


def split(path: Path, folder: Path, first: int, then: int) -> tuple[Path, Path]:
    """The first events of a file in time order, and those that follow, as two files."""
    header, *lines = path.read_text().splitlines(keepends=True)
    parts = folder / "first.csv", folder / "then.csv"
    for part, rows in zip(parts, (lines[:first], lines[first : first + then]), strict=True):
        part.write_text("".join([header, *rows]))
    return parts
