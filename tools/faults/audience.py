"""Readers that check every list that they get."""

import random
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from streamrec import Reader
from streamrec.errors import EmptyNamespace, Unavailable
from streamrec.store.head import GenerationGone
from tools.faults.flow import CRAWLER, USERS, Event

MODELS = "blend", "pknn", "timepop", "popular", "recent", "next", "trending"
N = 10
_PAUSE = 0.05


class Trouble(Enum):
    """What is being done to Redis, and so which promises cannot hold for now."""

    NONE = auto()
    REWIND = auto()  # it may be down, and loses what came after the last `acknowledge`
    FLUSH = auto()  # readers are turned away until it has been rebuilt


class _Spell(NamedTuple):
    trouble: Trouble


class Audience:
    """Two threads share one reader, which lives through every fault."""

    def __init__(self, redis: str, namespace: str, seed: int) -> None:
        self.reader = Reader(redis, namespace)
        self.counts: Counter[str] = Counter()
        self.complaints: list[str] = []
        # Those who may have been forgotten, and so may be shown anything.
        self.leaving: set[str] = set()
        self._seen: dict[str, frozenset[str]] = defaultdict(frozenset)
        self._spell = _Spell(Trouble.NONE)
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._read, args=[random.Random(seed + n)], daemon=True)
            for n in range(2)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def acknowledge(self, events: Iterable[Event]) -> None:
        """These are committed, so no list may hold them from now on."""
        for user, item, _ in events:
            self._seen[user] |= {item}

    @contextmanager
    def expecting(self, trouble: Trouble) -> Iterator[None]:
        self._spell = _Spell(trouble)
        yield
        self._spell = _Spell(Trouble.NONE)

    def _read(self, rng: random.Random) -> None:
        while not self._closing.wait(_PAUSE):
            user = rng.choice([CRAWLER, "stranger", *[f"u{rng.randrange(USERS)}"] * 8])
            model, spell = rng.choice(MODELS), self._spell
            try:
                outcome = self._judge(user, model)
            except Unavailable:
                outcome = "Redis was unreachable"
            except (EmptyNamespace, GenerationGone):
                outcome = "the namespace was missing"
            except Exception as error:
                outcome = repr(error)
            troubles = {spell.trouble, self._spell.trouble}
            if outcome != "right" and not any(outcome in _EXCUSED[each] for each in troubles):
                self.complaints.append(f"The {model} list of {user}: {outcome}")
            self.counts[outcome] += 1

    def _judge(self, user: str, model: str) -> str:
        acknowledged, history = self._seen[user], self.reader.history(user)
        items = [entry.item for entry in self.reader.recommend(user, N, model)]
        if len(set(items)) != len(items):
            return f"an item came twice in {items}"
        if len(items) != N:
            return "short" if items else "empty"
        if user in self.leaving:
            return "right"
        if acknowledged.intersection(items):
            return "held a seen item"
        return "held an item seen a moment ago" if set(history) & set(items) else "right"


_EXCUSED = {
    Trouble.NONE: (),
    Trouble.REWIND: ("Redis was unreachable", "held an item seen a moment ago"),
    Trouble.FLUSH: ("the namespace was missing",),
}
