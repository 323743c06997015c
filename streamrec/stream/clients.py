"""Opens kafka-python's clients, and turns their failures into one line."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    AuthorizationError,
    KafkaError,
    KafkaTimeoutError,
    RetriableError,
    UnknownBrokerIdError,
)
from kafka.net.compat import KafkaNetClient

from streamrec.errors import SettingsError, StreamrecError, Unavailable
from streamrec.settings import Settings
from streamrec.stream.config import client_config, without_secrets


class KafkaRefused(StreamrecError):
    """Kafka answered with an error that trying again will not cure."""


def open_admin(settings: Settings) -> KafkaAdminClient:
    return _open(KafkaAdminClient, settings)


def open_consumer(settings: Settings) -> KafkaConsumer:
    return _open(KafkaConsumer, settings)


def open_producer(settings: Settings) -> KafkaProducer:
    return _open(_Producer, settings)


@contextmanager
def explained(settings: Settings, action: str) -> Iterator[None]:
    """Raises `Unavailable` for a failure that may pass, and `KafkaRefused` for the others."""
    try:
        yield
    except KafkaError as error:
        kind: type[StreamrecError] = KafkaRefused
        cause, advice = _one_line(error, settings), "See the broker's log."
        # A partition without a leader names the broker -1.
        if isinstance(error, RetriableError | UnknownBrokerIdError):
            kind = Unavailable
            advice = "Check that the brokers are up, at the addresses that they advertise."
        elif isinstance(error, AuthorizationError):
            cause, advice = type(error).__name__, "Grant this Kafka user the right."
        raise kind(f"Cannot {action} on Kafka at {settings.kafka} ({cause}). {advice}") from None


def _open(client: Any, settings: Settings) -> Any:
    config = client_config(settings, client) | {"kafka_client": _Network}
    with _ConnectionErrors() as errors:
        try:
            return client(**config)
        except RetriableError as error:
            raise Unavailable(
                f"Cannot connect to Kafka at {settings.kafka} "
                f"({_one_line(errors.last or error, settings)}). Start it, or fix --kafka "
                "and the TLS or SASL settings in stream.client."
            ) from None
        except (KafkaError, ValueError, TypeError) as error:
            raise SettingsError(
                f"Fix --kafka or the settings in stream.client: {_one_line(error, settings)}"
            ) from None


def _one_line(error: BaseException, settings: Settings) -> str:
    return " ".join(without_secrets(str(error), settings).split())[:200]


class _Network(KafkaNetClient):
    """kafka-python 3.0 drops `allow_auto_create_topics`, and would revive a deleted topic."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.cluster.config["allow_auto_create_topics"] = False


class _Producer(KafkaProducer):
    """Can be closed while Kafka is down: `close` flushes first, and a timeout would end it."""

    def flush(self, timeout: float | None = None) -> None:
        with suppress(KafkaTimeoutError):
            super().flush(timeout)


class _ConnectionErrors(logging.Handler):
    """A failed first connection raises only a timeout; the cause, such as a wrong password, is
    in kafka-python's log."""

    last: BaseException | None = None
    _logger = logging.getLogger("kafka.net.manager")

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, Exception) and not isinstance(argument, KafkaTimeoutError):
                self.last = argument

    def __enter__(self) -> "_ConnectionErrors":
        self._logger.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._logger.removeHandler(self)
