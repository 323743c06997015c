"""What one server process works with."""

import logging
import threading
import time
from contextlib import suppress

import msgspec
import redis

from streamrec.errors import Unavailable
from streamrec.serving.http.events import EventIntake
from streamrec.serving.http.gathering import Gathering
from streamrec.serving.http.shapes import Recommend
from streamrec.serving.metrics import ServerMetrics
from streamrec.serving.reader import Reader
from streamrec.serving.results import Recommendations
from streamrec.settings import Settings
from streamrec.store.connection import Client, call, connect
from streamrec.store.direct import DirectReads
from streamrec.store.keys import Keys

log = logging.getLogger("streamrec")
_PROBE_SECONDS = 0.2
_UNREACHABLE = (redis.ConnectionError, redis.TimeoutError)


class Service:
    def __init__(self, settings: Settings, client: Client | None = None) -> None:
        self.settings = settings
        self.client = client or connect(settings.redis, settings.http.redis_timeout)
        # An erasure without a consumer loads the whole namespace, and a lookup's timeout won't do.
        self.patient_client = client or connect(settings.redis)
        self.reader = Reader(client or DirectReads(self.client), settings.namespace)
        self.outage = Outage(self.client, settings.namespace)
        self.events = EventIntake(settings)
        self.metrics = ServerMetrics(self.client, settings.namespace)
        self.lists = Gathering(self._recommend_many)

    def _recommend_many(self, asked: Recommend, users: list[str]) -> list[Recommendations]:
        keywords = msgspec.structs.asdict(asked)
        del keywords["user"], keywords["items"]
        with self.outage:
            return self.reader.recommend_many(users, **keywords)


class Outage:
    """Goes around work that needs Redis, and refuses it at once while Redis is known to be lost."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._head = client, Keys(namespace).head
        self._message = ""

    def __enter__(self) -> None:
        if message := self._message:
            raise Unavailable(message)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error and isinstance(error.__cause__, _UNREACHABLE) and not self._message:
            self._message = str(error)
            log.error("%s. Answering 503 until it is back.", error)
            threading.Thread(target=self._await_redis, name="redis-probe", daemon=True).start()

    def _await_redis(self) -> None:
        while self._message:
            time.sleep(_PROBE_SECONDS)
            with suppress(Unavailable):
                call(self._client, "GET", self._head)
                self._message = ""
        log.info("Redis is back.")
