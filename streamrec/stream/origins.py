"""What a shard was built from, kept outside Redis so that a rebuild is whole or is refused."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

import msgspec

from streamrec.errors import InputError, StreamrecError, Unavailable
from streamrec.models.settings import ModelSettings
from streamrec.settings import Settings
from streamrec.store.connection import Client
from streamrec.store.head import Head, find_head, read_positions
from streamrec.store.keys import Keys
from streamrec.stream.clients import explained, open_admin
from streamrec.stream.positions import Gap, Positions, Start, TopicPosition
from streamrec.stream.sender import Message, Sender
from streamrec.stream.source import Source
from streamrec.stream.topics import Topic, describe, origins_topic_name

log = logging.getLogger("streamrec")
Beginnings = dict[str, TopicPosition]
_PATIENCE = 5.0
_RETRY_SECONDS = 5.0


class Origin(msgspec.Struct):
    # The id of each topic that has been read, and the offsets that reading began at.
    topic_ids: dict[str, str | None]
    beginnings: Beginnings
    imported_at: float
    settings: ModelSettings

    @staticmethod
    def of(head: Head, stored: Positions, settings: ModelSettings) -> "Origin":
        ids = {name: position.id for name, position in stored.topics.items()}
        return Origin(ids, dict(stored.beginnings), head.imported_at, settings)

    def is_of(self, topics: list[Topic]) -> bool:
        """With other topics, a namespace of the same name is another namespace."""
        return any((topic.name, topic.id) in self.topic_ids.items() for topic in topics)


class Rebuild(NamedTuple):
    """How to build a lost shard again."""

    beginnings: Beginnings
    settings: ModelSettings | None


class Lost(InputError):
    """Redis has lost something that Kafka cannot replay."""


class Witness:
    """Keeps each shard's origin in a compacted topic or, if Kafka refuses that, in memory."""

    def __init__(self, settings: Settings, client: Client) -> None:
        self._settings, self._client = settings, client
        self._topic = origins_topic_name(settings)
        # If this process has seen the namespace, then its absence is no user's fresh start.
        self._saw_namespace = False
        self._origins: dict[int, Origin] = {}
        self._unsent: dict[int, Origin] = {}
        self._sending: dict[int, threading.Thread] = {}
        self._refused = False

    def look(self) -> None:
        with suppress(Unavailable):
            self._saw_namespace = self._saw_namespace or self._head(0) is not None

    def check(
        self, shard: int, topics: list[Topic], start: Start, on_wait: Callable[[], None]
    ) -> Rebuild | None:
        """Before a load: raises `Lost` if reading on would leave the shard incomplete.

        Returns None unless the shard's offsets have vanished.
        """
        self.look()
        past = self._unsent.get(shard) or self._read(shard, on_wait)
        if past is None or not past.is_of(topics):
            return None
        head, stored = self._head(shard), self._positions(shard)
        if past.imported_at > (head.imported_at if head else 0):
            self._refuse("events from `ingest` or `restore`, which Kafka cannot replay", start)
        lost = {name: at for name, at in past.beginnings.items() if name not in stored.topics}
        if not lost:
            return None
        if self._saw_namespace or start.since is None:
            self._check_replay(lost, topics, start)
        log.warning("Redis has lost what was read into this namespace. Building it from Kafka.")
        if self._saw_namespace:
            return Rebuild(past.beginnings, past.settings)
        if not shard:
            log.warning("It gets the settings that are named now, and the defaults for the rest.")
        return Rebuild({}, None)

    def agreed_beginnings(self, shard: int, topics: list[Topic]) -> Beginnings | None:
        """Where the other shards began the topics that this one has no offsets for.

        `--from now` and the earliest offset both move, so the first shard decides for all. None
        means that it has not done so yet.
        """
        unread = {topic.name for topic in topics} - self._positions(shard).topics.keys()
        if not unread:
            return {}
        if shard:
            first = self._positions(0)
            return first.beginnings if unread <= first.topics.keys() else None
        second = self._head(1)
        others = map(self._positions, range(1, second.shards if second else 0))
        return {name: at for other in others for name, at in other.beginnings.items()}

    def record(self, shard: int, origin: Origin) -> None:
        """Returns at once, and tells Kafka meanwhile."""
        self._saw_namespace = True
        if origin.topic_ids and origin != self._origins.get(shard):
            self._origins[shard] = self._unsent[shard] = origin
        sending = self._sending.get(shard)
        if shard in self._unsent and not self._refused and not (sending and sending.is_alive()):
            self._sending[shard] = threading.Thread(target=self._send, args=[shard], daemon=True)
            self._sending[shard].start()

    def leave(self, shard: int) -> None:
        """Gives the last origin a moment to reach Kafka."""
        if sending := self._sending.get(shard):
            sending.join(_PATIENCE)

    def _check_replay(self, lost: Beginnings, topics: list[Topic], start: Start) -> None:
        if dropped := lost.keys() - {topic.name for topic in topics}:
            self._refuse(f"the events of {min(dropped)}, which is no longer a --topic", start)
        with closing(Source(self._settings, Start())) as source:
            try:
                source.follow(topics, lost)
            except Gap:
                self._refuse("events whose messages Kafka no longer has", start)

    def _refuse(self, what: str, start: Start) -> None:
        loss = f"Redis has lost part of the namespace {self._settings.namespace}: {what}"
        if not start.accept_gap:
            raise Lost(
                f"{loss}. Bring them back with `streamrec restore` or `streamrec ingest`, or go on "
                "without them: run `streamrec consume` once with --accept-gap."
            )
        log.warning("%s. Going on without them.", loss)

    def _read(self, shard: int, on_wait: Callable[[], None]) -> Origin | None:
        # What another worker recorded since has to be replaced, even by the same as before.
        self._origins.pop(shard, None)
        with open_admin(self._settings) as admin, explained(self._settings, "list the topics"):
            topic = describe(admin, [self._topic]).get(self._topic)
        if topic is None:
            return None
        with closing(Source(self._settings, Start(accept_gap=True))) as source:
            source.follow([topic], {})
            while source.lag:
                on_wait()
                for record in source.read(1000, wait=0.2):
                    if record.key == b"%d" % shard:
                        with suppress(msgspec.DecodeError):
                            origin = msgspec.json.decode(record.value or b"", type=Origin)
                            self._origins[shard] = origin
        return self._origins.get(shard)

    def _send(self, shard: int) -> None:
        try:
            with Sender(self._settings, self._topic, 1, {"cleanup.policy": "compact"}) as sender:
                while origin := self._unsent.get(shard):
                    sender.send([Message(b"%d" % shard, msgspec.json.encode(origin))], _PATIENCE)
                    if self._unsent.get(shard) is origin:
                        del self._unsent[shard]
        except Unavailable:
            time.sleep(_RETRY_SECONDS)
        except StreamrecError as error:
            self._refused = True
            log.warning("%s If Redis loses data, only this process can tell what is gone.", error)

    def _head(self, shard: int) -> Head | None:
        return find_head(self._client, Keys(self._settings.namespace, shard))

    def _positions(self, shard: int) -> Positions:
        stored = read_positions(self._client, Keys(self._settings.namespace, shard))
        return msgspec.convert(stored, Positions)
