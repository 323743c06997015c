"""Opens kafka-python's clients, and turns their failures into one line."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    AuthorizationError,
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    RequestTimedOutError,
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


def open_member(settings: Settings, group: str, assignor: type) -> KafkaConsumer:
    """A consumer in a group, whose offsets mean nothing."""
    return _open(
        KafkaConsumer,
        settings,
        group_id=group,
        partition_assignment_strategy=[assignor],
        auto_offset_reset="latest",
    )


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


def _open(client: Any, settings: Settings, **fixed: Any) -> Any:
    def network(**config: Any) -> KafkaNetClient:
        # A client that fails to connect would leave its thread and sockets behind.
        return unless_opened.enter_context(closing(_network(**config)))

    config = client_config(settings, client) | fixed | {"kafka_client": network}
    with _ConnectionErrors() as errors, ExitStack() as unless_opened:
        try:
            opened = client(**config)
        except RetriableError as error:
            raise Unavailable(
                f"Cannot connect to Kafka at {settings.kafka} "
                f"({_one_line(errors.cause or error, settings)}). Start it, or fix --kafka "
                "or the TLS settings, user and password in stream.client."
            ) from None
        except (KafkaError, ValueError, TypeError) as error:
            raise SettingsError(
                f"Fix --kafka or the settings in stream.client: {_one_line(error, settings)}"
            ) from None
        unless_opened.pop_all()
    return opened


def _one_line(error: BaseException, settings: Settings) -> str:
    return " ".join(without_secrets(str(error), settings).split())[:200]


def _network(**config: Any) -> KafkaNetClient:
    network = KafkaNetClient(**config)
    # kafka-python 3.0 does not pass this setting on, and would bring a deleted topic back.
    network.cluster.config["allow_auto_create_topics"] = False
    return network


class _Producer(KafkaProducer):
    """Can be closed while Kafka is down: `close` flushes first, and a timeout would end it."""

    def flush(self, timeout: float | None = None) -> None:
        with suppress(KafkaTimeoutError):
            super().flush(timeout)


class _ConnectionErrors(logging.Handler):
    """A failed first connection raises only a timeout; the cause, such as a wrong password, is
    in kafka-python's log."""

    cause: BaseException | None = None
    _logger = logging.getLogger("kafka.net.manager")

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            # A refused login often shows as no more than a closed socket.
            vague = self.cause and isinstance(argument, KafkaConnectionError)
            if isinstance(argument, Exception) and not (
                vague or isinstance(argument, KafkaTimeoutError | RequestTimedOutError)
            ):
                self.cause = argument

    def __enter__(self) -> "_ConnectionErrors":
        self._logger.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._logger.removeHandler(self)
