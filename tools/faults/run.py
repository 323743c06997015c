"""A run of faults, and the measurement of a takeover."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from streamrec.store.head import read_heads
from tools import servers
from tools.faults.injections import FAULTS, Stage
from tools.faults.proxy import Proxy, Trap
from tools.faults.scene import Scene
from tools.faults.waiting import require, until


class Outcome(NamedTuple):
    # For each kind of fault, the seconds from each injection until the workers had caught up.
    seconds: dict[str, list[float]]
    events: int
    lists: dict[str, int]


def draw(count: int, seed: int, names: Sequence[str]) -> list[str]:
    """Each kind once if there is room, and the rest by weight, in random order."""
    rng = random.Random(seed)
    drawn = rng.sample(names, min(count, len(names)))
    drawn += rng.choices(names, [FAULTS[name].weight for name in names], k=count - len(drawn))
    rng.shuffle(drawn)
    return drawn


def run_faults(
    kafka: servers.Kafka | str, faults: Sequence[str], shards: int, seed: int, logs: Path
) -> Outcome:
    """Raises `AssertionError` at the first broken promise. Redis is always the run's own.

    With an address for `kafka`, the broker is somebody else's and cannot be restarted.
    """
    seconds = defaultdict(list)
    with Stage() as stage:
        if isinstance(kafka, servers.Kafka):
            stage.broker, kafka = kafka, kafka.address
        stage.redis, stage.trap = stage.new_redis(), Trap()
        own, *workers = (
            stage.enter_context(closing(Proxy(lambda: stage.redis.port, trap))).url
            for trap in (None, stage.trap, stage.trap)
        )
        stage.open(kafka, own, workers, shards, seed, logs)
        for number, name in enumerate(faults, 1):
            started = time.monotonic()
            FAULTS[name].inject(stage)
            stage.flow.send(stage.flow.made_up(1))
            stage.catch_up()
            seconds[name].append(time.monotonic() - started)
            print(f"{time.strftime('%T')} {number:3} {name} {seconds[name][-1]:.1f} s", flush=True)
        stage.check_facts()
        stage.show_hidden()
        stage.check_scores()
        return Outcome(seconds, len(stage.flow.events), stage.audience.counts)


def run_takeover(kafka: str, shards: int, seed: int, logs: Path) -> Outcome:
    """Kills one of two workers on a cluster of three, and does not restart it."""
    with servers.RedisCluster() as cluster, Scene() as scene:
        scene.open(kafka, cluster.url, [cluster.url] * 2, shards, seed, logs)
        until(lambda: all("Reading" in w.said() for w in scene.crew), "both workers read")
        scene.check_stored()
        epochs = {head.epoch for head in read_heads(scene.client, scene.job.namespace)}
        started = time.monotonic()
        scene.crew.pop().kill()
        scene.flow.send(scene.flow.made_up(1))
        scene.catch_up()
        took = time.monotonic() - started
        kept = epochs & {head.epoch for head in read_heads(scene.client, scene.job.namespace)}
        require(0 < len(kept) < shards, f"{len(kept)} of {shards} shards stayed loaded")
        scene.check_scores()
        return Outcome({"takeover": [took]}, len(scene.flow.events), scene.audience.counts)
