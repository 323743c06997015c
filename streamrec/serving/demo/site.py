"""`demo --serve`: the real server and console, with a live stream and a shelf to click on."""

import socket
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from streamrec.events.batch import SECOND, EventBatch
from streamrec.events.entries import CatalogueChange
from streamrec.events.messages import MessageDecoder
from streamrec.events.settings import InputSettings
from streamrec.serving.catalogue import change_catalogue
from streamrec.serving.demo import story
from streamrec.serving.demo.live import Feed, LiveStream
from streamrec.serving.demo.memory import redis_in_memory
from streamrec.serving.demo.shop import DEPARTMENTS, Shop
from streamrec.serving.http import shapes
from streamrec.serving.http.api import OPERATIONS
from streamrec.serving.http.app import create_app
from streamrec.serving.http.events import EventIntake
from streamrec.serving.http.operations import Lane, Operation
from streamrec.serving.http.server import run_here
from streamrec.serving.http.service import Service
from streamrec.settings import Settings, override
from streamrec.store.head import read_head
from streamrec.store.keys import Keys
from streamrec.store.writer import Writer

_LIVE_SHARE = 0.2
_SHELF = 16
_SHOPPERS_SHOWN = 4
_EVENTS_PER_FAULT = 900
_FAULTY = [
    {"user": "kai-12", "item": "tent", "time": "last Tuesday"},
    {"user": "undefined", "item": "road bike"},
    {"user": "lea-40", "item": None},
    {"user": "gus-7", "item": "tripod", "time": "2099-01-01T00:00:00Z"},
]


class Scenery(NamedTuple):
    past: EventBatch
    feed: Feed
    departments: dict[str, list[str]]


class Visit(shapes.Asked, frozen=True):
    user: shapes.Id
    item: shapes.Id


class Shelves(Struct):
    shelves: dict[str, list[str]]
    shoppers: list[str]


def shop_scenery() -> Scenery:
    """The generated shop. A few of its messages are faulty, as in any real stream."""
    shop, decoder, faults = Shop(), MessageDecoder(InputSettings()), cycle(_FAULTY)
    now, sold = _wall_clock(), 0

    def feed(count: int) -> EventBatch:
        nonlocal now, sold
        before, now = now, _wall_clock()
        batch = shop.purchases(count, before, now)
        if -sold % _EVENTS_PER_FAULT < count:
            (fault,) = decoder.decode_objects([next(faults)]).rejected
            batch.rejected.append(fault._replace(position=f"shop:{sold}"))
        sold += count
        return batch

    return Scenery(shop.history(end=now), feed, DEPARTMENTS)


def log_scenery(log: EventBatch) -> Scenery:
    """The newest part of the log is what flows."""
    place = len(log) - int(_LIVE_SHARE * len(log))

    def feed(count: int) -> EventBatch:
        nonlocal place
        place += count
        return story.part(log, place - count, place)

    return Scenery(story.part(log, 0, place), feed, {})


def serve(
    settings: Settings,
    model_settings: dict[str, Any],
    scenery: Scenery,
    listener: socket.socket,
    on_ready: Callable[[], None],
) -> None:
    # Whatever the environment names, a demo touches no real Kafka.
    settings = override(settings, {"namespace": story.NAMESPACE, "kafka": ""})
    service = Service(settings, redis_in_memory())
    with Writer(service.client, story.NAMESPACE, model_settings, role="consumer") as writer:
        story.stream(writer, scenery.past)
        change_catalogue(settings, service.client, _catalogue(scenery.departments))
        popular = [entry.item for entry in service.reader.recommend(n=_SHELF, model="popular")]
        with LiveStream(writer, scenery.feed) as live:
            service.events = _Intake(settings, live)
            added = _operations(live, scenery.departments or {"most popular": popular})
            on_ready()
            run_here(lambda: create_app(service, [*OPERATIONS, *added]), listener)


class _Intake(EventIntake):
    def __init__(self, settings: Settings, live: LiveStream) -> None:
        super().__init__(settings)
        self._live = live

    def deliver(self, objects: Sequence[Any], batch: EventBatch) -> None:
        self._live.commit(batch)


def _operations(live: LiveStream, shelves: dict[str, list[str]]) -> list[Operation]:
    intake = EventIntake(Settings())

    def demo(service: Service, asked: shapes.Asked) -> Shelves:
        """The demo's shelves, and some users who have just acted."""
        return Shelves(shelves, list(dict.fromkeys(live.latest_users))[:_SHOPPERS_SHOWN])

    def visit(service: Service, asked: Visit) -> shapes.Accepted:
        """Click an item. It happens at the stream's time, which in an old log is long ago."""
        batch = intake.checked([{"user": asked.user, "item": asked.item}])
        batch.times = np.array([(read_head(service.client, Keys(story.NAMESPACE)).now or 0) + 1])
        live.commit(batch)
        return shapes.Accepted(events=1, removals=0, ignored=0)

    return [
        Operation("GET", "/demo", demo, Shelves),
        Operation("POST", "/demo/visit", visit, shapes.Accepted, lane=Lane.CHANGES),
    ]


def _catalogue(departments: dict[str, list[str]]) -> list[CatalogueChange]:
    return [
        CatalogueChange(good, good.capitalize(), [department])
        for department, goods in departments.items()
        for good in goods
    ]


def _wall_clock() -> int:
    return round(time.time() * SECOND)
