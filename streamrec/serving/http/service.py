"""What one server process works with."""

import logging
import threading
import time
from contextlib import suppress

import redis

from streamrec.errors import Unavailable
from streamrec.serving.http.events import EventIntake
from streamrec.serving.metrics import ServerMetrics
from streamrec.serving.reader import Reader
from streamrec.settings import Settings
from streamrec.store.connection import Client, call, connect

log = logging.getLogger("streamrec")
_PROBE_SECONDS = 0.2


class Service:
    def __init__(self, settings: Settings, client: Client | None = None) -> None:
        self.settings = settings
        self.client = client or connect(settings.redis, settings.http.redis_timeout)
        # An erasure without a consumer loads the whole namespace, and a lookup's timeout won't do.
        self.patient_client = client or connect(settings.redis)
        self.reader = Reader(self.client, settings.namespace)
        self.outage = Outage(self.client)
        self.events = EventIntake(settings)
        self.metrics = ServerMetrics(self.client, settings.namespace)


class Outage:
    """Once Redis has failed to answer, requests fail at once, and only a thread waits for it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._message = ""

    def refuse_during(self) -> None:
        if message := self._message:
            raise Unavailable(message)

    def notice(self, error: Unavailable) -> None:
        unreachable = isinstance(error.__cause__, redis.ConnectionError | redis.TimeoutError)
        if unreachable and not self._message:
            self._message = str(error)
            log.error("%s. Answering 503 until it is back.", error)
            threading.Thread(target=self._await_redis, name="redis-probe", daemon=True).start()

    def _await_redis(self) -> None:
        while self._message:
            time.sleep(_PROBE_SECONDS)
            with suppress(Unavailable):
                call(self._client, "PING")
                self._message = ""
        log.info("Redis is back.")
