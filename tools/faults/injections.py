"""The faults. Each returns once it has seen the workers do what they must."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty
from typing import NamedTuple

from kafka import KafkaProducer

from streamrec.events.entries import CatalogueChange
from streamrec.serving.catalogue import change_catalogue
from streamrec.serving.erasure import erase
from streamrec.settings import override
from streamrec.store.catalogue import StoredCatalogue
from streamrec.store.connection import call
from streamrec.stream.consumer import Options
from streamrec.stream.positions import Start
from streamrec.stream.topics import describe
from streamrec.stream.worker import Worker
from tools import servers
from tools.faults.audience import Trouble
from tools.faults.crew import Process
from tools.faults.flow import ITEMS, USERS, Event, message_of
from tools.faults.proxy import Caught, Trap
from tools.faults.scene import Scene
from tools.faults.waiting import PATIENCE, Failure, require, until

_COMMIT = b"EVAL", b":positions"
_LOAD = b"HSCAN", b":users"
_FENCED = b":0\r\n"


class Stage(Scene):
    """A scene on servers that may be harmed, whose workers reach Redis past a trap."""

    redis: servers.Redis
    broker: servers.Kafka
    trap: Trap
    # How many of the broken messages that the namespace has counted are no longer in Kafka.
    broken_before_gap = 0

    def new_redis(self) -> servers.Redis:
        return self.enter_context(servers.Redis("--repl-diskless-sync-delay", "0"))

    def caught(self) -> tuple[Caught, Process]:
        try:
            caught = self.trap.caught.get(timeout=PATIENCE)
        except Empty:
            raise Failure("No worker sent the request that the trap was set for") from None
        return caught, next(worker for worker in self.crew if worker.redis == caught.proxy.url)

    def catch_commit(self) -> tuple[Caught, Process]:
        self.trap.set(*_COMMIT)
        return self.caught()

    def change(self, changes: list[CatalogueChange]) -> None:
        change_catalogue(override(self.job, {"kafka": ""}), self.client, changes)
        # While the first shard is changing hands, the change returns early, with a warning.
        catalogue = StoredCatalogue(self.client, self.job.namespace)
        until(lambda: not catalogue.unsent(1), "a worker passes the change on")

    def show_hidden(self) -> None:
        self.change([CatalogueChange(item, hidden=False) for item in self.hidden])
        self.hidden.clear()


def kill(stage: Stage) -> None:
    worker = stage.rng.choice(stage.crew)
    worker.kill()
    _restart(stage, worker)


def kill_in_commit(stage: Stage) -> None:
    caught, worker = stage.catch_commit()
    stage.rng.choice([caught.deliver, caught.deliver_half])()
    worker.kill()
    caught.cut()
    _restart(stage, worker)


def kill_in_load(stage: Stage) -> None:
    stage.trap.set(*_LOAD)
    # A worker that has lost its fence loads again.
    call(stage.client, "DEL", stage.rng.choice(stage.shards).fence)
    caught, worker = stage.caught()
    worker.kill()
    caught.cut()
    _restart(stage, worker)


def pause(stage: Stage) -> None:
    """The worker's commit is held too, and reaches Redis after the other has taken over."""
    caught, worker = stage.catch_commit()
    worker.send(signal.SIGSTOP)
    stage.flow.send(stage.flow.made_up(1))
    stage.catch_up()
    reply = caught.deliver()
    require(reply == _FENCED, f"A stale commit was answered with {reply!r}")
    caught.client.sendall(reply)
    caught.cut()
    worker.send(signal.SIGCONT)


def lose_reply(stage: Stage) -> None:
    caught, _ = stage.catch_commit()
    caught.deliver()
    caught.cut()


def rewind(stage: Stage) -> None:
    require(stage.redis.ask("SAVE") == "OK", "Redis did not save")
    with _losing_what_follows(stage):
        stage.redis.restart()


def fail_over(stage: Stage) -> None:
    primary, replica = stage.redis, stage.new_redis()
    replica.ask("REPLICAOF", servers.HOST, primary.port)
    until(replica.in_step, "the replica has copied its primary")
    replica.ask("REPLICAOF", "NO", "ONE")
    with _losing_what_follows(stage):
        primary.kill()
        stage.redis = replica


def fill_redis(stage: Stage) -> None:
    # A worker repeats itself only every ten seconds, so its last word may be from before.
    stage.redis.ask("CONFIG", "SET", "maxmemory", 1)
    until(lambda: stage.crew.said("Redis is full"), "a worker says that Redis is full")
    lists = stage.audience.counts["right"]
    until(lambda: stage.audience.counts["right"] > lists + 10, "reads go on")
    stage.redis.ask("CONFIG", "SET", "maxmemory", 0)


def allow_eviction(stage: Stage) -> None:
    stage.redis.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    _await_refusal(stage, "allkeys-lru", "noeviction")
    stage.redis.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")
    _start_crew(stage)


def flush(stage: Stage) -> None:
    # A rebuild would wipe out the traces of earlier faults.
    stage.check_stored()
    with stage.audience.expecting(Trouble.FLUSH):
        stage.redis.ask("FLUSHALL")
        if stage.broken_before_gap:
            _await_refusal(stage, "Redis has lost", "--accept-gap")
            with stage.flow.held():
                _send_everything_again(stage)
                _accept_gap(stage)
        stage.catch_up()


def restart_broker(stage: Stage) -> None:
    with stage.flow.held():
        stage.broker.restart()
        until(stage.ends, "Kafka is back")
        stage.flow.reconnect()
        stage.flow.send(stage.flow.made_up(5))


def add_partition(stage: Stage) -> None:
    topic, count = stage.job.topic[0], len(stage.ends()) + 1
    stage.admin.create_partitions({topic: count})
    until(lambda: len(stage.ends()) == count, "Kafka shows the partition")
    stage.flow.reconnect()
    stage.flow.send(stage.flow.made_up(50))


def abort_transaction(stage: Stage) -> None:
    topic = stage.job.topic[0]
    with KafkaProducer(bootstrap_servers=stage.job.kafka, transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for key, value, _ in map(message_of, _never_counted(stage)):
            producer.send(topic, value, key)
        producer.flush()
        time.sleep(stage.rng.random() / 3)
        producer.abort_transaction()


def expire_offsets(stage: Stage) -> None:
    with _opening_a_gap(stage, "expired"):
        stage.crew.stop()
        stage.flow.send_unrecorded(_never_counted(stage))
        stage.admin.delete_records(stage.ends())
        stage.crew.start()


def create_topic_again(stage: Stage) -> None:
    topic = stage.job.topic[0]
    with _opening_a_gap(stage, "created again"):
        stage.admin.delete_topics([topic])
        until(lambda: not describe(stage.admin, [topic]), "the topic is gone")
        stage.flow.reconnect()


def _restart(stage: Stage, worker: Process) -> None:
    worker.start()
    until(lambda: worker.said(), "the worker is back")


def _start_crew(stage: Stage) -> None:
    stage.crew.start()
    stage.await_crew()


@contextmanager
def _losing_what_follows(stage: Stage) -> Iterator[None]:
    """Makes changes that Redis is about to lose, and that the event topic cannot replay."""
    user, item = f"u{stage.rng.randrange(USERS // 2, USERS)}", f"i{stage.rng.randrange(ITEMS)}"
    stage.audience.leaving.add(user)
    stage.forgotten.add(user)
    erase(override(stage.job, {"kafka": ""}), stage.client, user, None)
    stage.show_hidden()
    stage.change([CatalogueChange(item, hidden=True)])
    stage.hidden.add(item)
    with stage.audience.expecting(Trouble.REWIND):
        yield
        stage.catch_up()
    stage.check_facts()


@contextmanager
def _opening_a_gap(stage: Stage, cause: str) -> Iterator[None]:
    with stage.flow.held():
        stage.check_facts()
        yield
        _await_refusal(stage, cause, "--accept-gap")
        stage.broken_before_gap = stage.flow.broken
        _accept_gap(stage)


def _await_refusal(stage: Stage, *words: str) -> None:
    until(lambda: stage.crew.refused(*words), f"a worker stops and says {words}")
    stage.crew.stop()


def _accept_gap(stage: Stage) -> None:
    Worker(stage.job, stage.named, Options(Start(accept_gap=True), until_settled=True)).run()
    _start_crew(stage)


def _send_everything_again(stage: Stage) -> None:
    stage.flow.send_unrecorded(stage.flow.events)
    stage.flow.broken -= stage.broken_before_gap
    stage.broken_before_gap = 0


def _never_counted(stage: Stage) -> list[Event]:
    return [(user, "never counted", time) for user, _, time in stage.flow.made_up(20)]


class Fault(NamedTuple):
    inject: Callable[[Stage], None]
    # How often it is drawn. The slow ones are rare, so that a long run still takes minutes.
    weight: float


FAULTS = {
    inject.__name__: Fault(inject, weight)
    for inject, weight in [
        (kill, 2),
        (kill_in_commit, 4),
        (kill_in_load, 2),
        (pause, 3),
        (lose_reply, 30),
        (rewind, 12),
        (fail_over, 8),
        (fill_redis, 16),
        (allow_eviction, 1),
        (flush, 3),
        (restart_broker, 1),
        (add_partition, 5),
        (abort_transaction, 12),
        (expire_offsets, 0.5),
        (create_topic_again, 0.5),
    ]
}
