"""A namespace with its stream, workers and readers, and the comparison with brute force."""

import random
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from kafka.admin import OffsetSpec

from streamrec.models.weights import STARTING_WEIGHTS
from streamrec.settings import Settings, override
from streamrec.store.connection import connect
from streamrec.store.head import read_heads, read_positions
from streamrec.store.keys import Keys
from streamrec.store.verify import verify
from streamrec.stream.clients import explained, open_admin
from streamrec.stream.positions import Offsets
from streamrec.stream.topics import describe
from tests.cases import assert_equals_reference
from tests.reference import Reference
from tools.faults.audience import Audience
from tools.faults.crew import Crew, Process
from tools.faults.flow import CRAWLER, Event, Flow
from tools.faults.waiting import require, until

# The caps are low enough to bite, and the cuts that brute force does not make are out of reach.
SETTINGS = {
    "max_history": 40,
    "max_precursors": 30,
    "next.keep": 60,
    "next.max_users": 50,
    "pknn.k": 20,
    "timepop.keep": 1000,
    "blend.weights": STARTING_WEIGHTS,
}
_USERS_SCORED = 25


class Scene(ExitStack):
    def open(
        self, kafka: str, redis: str, workers: list[str], shards: int, seed: int, logs: Path
    ) -> None:
        """`workers` holds the URL of Redis for each worker. Returns once all of them take part."""
        name = f"faults-{uuid.uuid4().hex[:8]}"
        self.named = SETTINGS | {"shards": shards}
        where = {"kafka": kafka, "topic": name, "redis": redis, "namespace": name}
        self.job = job = override(Settings(), where | self.named)
        self.rng = random.Random(seed)
        self.shards = [Keys(name, shard) for shard in range(shards)]
        self.forgotten: set[str] = set()
        self.hidden: set[str] = set()
        self._acknowledged = 0
        self.client = self.enter_context(closing(connect(redis)))
        self.admin = self.enter_context(open_admin(job))
        self.flow = self.enter_context(closing(Flow(job, seed)))
        self.audience = self.enter_context(closing(Audience(redis, name, seed)))
        self.crew = Crew()
        self.callback(self.crew.kill)
        for number, url in enumerate(workers):
            self.crew.append(Process(job, self.named, url, logs / f"worker-{number}.log"))
        self.await_crew()
        self.catch_up()
        self.audience.start()

    def await_crew(self) -> None:
        def joined() -> bool:
            self.crew.require_running()
            signs = "Holding", "Reading", "Standing by"
            return all(any(sign in worker.said() for sign in signs) for worker in self.crew)

        until(joined, "every worker takes part")

    def ends(self) -> Offsets:
        name = self.job.topic[0]
        with explained(self.job, "find the end offsets"):
            asked = dict.fromkeys(describe(self.admin, [name])[name].partitions, OffsetSpec.LATEST)
            return {p: at.offset for p, at in self.admin.list_partition_offsets(asked).items()}

    def catch_up(self) -> None:
        """Waits until every shard has committed all that has been sent so far."""
        sent = len(self.flow.events)
        ends = until(self.ends, "Kafka answers")

        def committed() -> bool:
            self.crew.require_running()
            reached = all(self._has_reached(keys, ends) for keys in self.shards)
            heads = read_heads(self.client, self.job.namespace)
            return reached and not any(head.rebuilding for head in heads)

        until(committed, "the workers catch up")
        self.audience.acknowledge(self.flow.events[self._acknowledged : sent])
        self._acknowledged = sent
        require(not self.audience.complaints, "\n".join(self.audience.complaints[:5]))

    def expected(self) -> set[Event]:
        return {event for event in self.flow.events if event[0] not in self.forgotten}

    def check_facts(self) -> None:
        """Compares each shard's totals, every history and the catalogue with what was sent."""
        with self.flow.held():
            self.catch_up()
            events, histories = self.expected(), defaultdict(set)
            for user, item, _ in events:
                histories[user].add(item)
            right = len(events), len(histories), sum(map(len, histories.values())), self.flow.broken
            for shard, head in enumerate(read_heads(self.client, self.job.namespace)):
                found = head.events, head.users, head.interactions, head.rejected
                what = f"Shard {shard}'s events, users, pairs and rejected messages"
                require(found == right, f"{what} are {found}, and not {right}")
            reader = self.audience.reader
            for user in [*histories, *self.forgotten]:
                require(set(reader.history(user)) == histories[user], f"{user}'s history is wrong")
            require(reader.catalogue(self.hidden).keys() == self.hidden, "A hidden item is back")

    def check_stored(self) -> None:
        """Also recomputes all that is stored."""
        with self.flow.held():
            self.check_facts()
            self._settle()
            differences = verify(self.client, self.job.namespace).differences
            require(not differences, f"verify found {differences}")

    def check_scores(self) -> None:
        """Also compares some users' scores under every model with brute force."""
        with self.flow.held():
            self.check_facts()
            self._settle()
            self.audience.close()
            require(not self.audience.complaints, "\n".join(self.audience.complaints[:5]))
            reference = Reference(self.expected(), self.job)
            regulars = [user for user in reference.users if user.startswith("u")]
            users = [CRAWLER, *self.rng.sample(regulars, _USERS_SCORED)]
            reader = self.audience.reader
            assert_equals_reference(self.client, self.job.namespace, reference, reader, users)

    def _settle(self) -> None:
        namespace = self.job.namespace
        until(lambda: all(h.settled for h in read_heads(self.client, namespace)), "all settles")

    def _has_reached(self, keys: Keys, ends: Offsets) -> bool:
        stored = read_positions(self.client, keys).get("topics", {}).get(self.job.topic[0], {})
        offsets = dict(enumerate(stored.get("offsets", [])))
        return all(offsets.get(p.partition, 0) >= end for p, end in ends.items())
