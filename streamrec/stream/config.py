"""What kafka-python is told: our defaults, the user's `stream.client` settings, and fixed ones."""

import difflib
import re
from pathlib import Path
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamrec.errors import SettingsError
from streamrec.settings import Settings

_LIBRARY_DEFAULTS = (
    KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
)
_DEFAULTS = {
    "client_id": "streamrec",
    "bootstrap_timeout_ms": 3000,
    "reconnect_backoff_max_ms": 1000,
    "retry_backoff_ms": 50,
    "metrics_enabled": False,
    "isolation_level": "read_committed",
    # A fetch is unpacked whole, so these bound memory and how far one partition can run ahead.
    "max_partition_fetch_bytes": 512 << 10,
    "fetch_max_bytes": 4 << 20,
    # A sender flushes when it has nothing more to add, so lingering delays no message.
    "linger_ms": 100,
    "batch_size": 64 << 10,
    "max_block_ms": 10_000,
    # How soon a dead worker's shards move. By default brokers allow no less than 6 s.
    "session_timeout_ms": 6000,
    "heartbeat_interval_ms": 500,
}
# The promises rest on these.
_FIXED = {
    "acks": "all",
    "allow_auto_create_topics": False,
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "group_id": None,
    "group_instance_id": None,
    "transactional_id": None,
    "key_serializer": None,
    "value_serializer": None,
    "key_deserializer": None,
    "value_deserializer": None,
}
_INSTEAD = {
    "bootstrap_servers": "use --kafka",
    "group_id": "use stream.group",
    "auto_offset_reset": "use --from or --accept-gap",
}
_NUMBERS_WITHOUT_DEFAULT = ("receive_buffer_bytes", "send_buffer_bytes")


def client_config(settings: Settings, client: Any) -> dict[str, Any]:
    """The keyword arguments for one of kafka-python's three client classes."""
    named = dict(_checked(name, value) for name, value in settings.stream.client.items())
    config = _DEFAULTS | named | _FIXED | {"bootstrap_servers": _brokers(settings.kafka)}
    return {name: value for name, value in config.items() if name in client.DEFAULT_CONFIG}


def without_secrets(text: str, settings: Settings) -> str:
    for name, value in settings.stream.client.items():
        if value and re.search("password|proxy", name, re.IGNORECASE):
            text = text.replace(str(value), "***")
    return text


def _brokers(text: str) -> list[str]:
    brokers = text.replace(",", " ").split()
    if not brokers:
        raise SettingsError("Name the Kafka brokers with --kafka HOST:PORT")
    if "@" in text:
        raise SettingsError(
            "--kafka takes no credentials: set stream.client.sasl_plain_username "
            "and stream.client.sasl_plain_password"
        )
    return brokers


def _checked(written: str, value: Any) -> tuple[str, Any]:
    # Kafka's own docs write these names with dots.
    name = written.replace(".", "_")
    if name in _FIXED or name in _INSTEAD:
        advice = _INSTEAD.get(name, "streamrec sets it, so leave it out")
        raise SettingsError(f"stream.client.{written} cannot be changed: {advice}")
    if name not in _LIBRARY_DEFAULTS:
        close = difflib.get_close_matches(name, _LIBRARY_DEFAULTS, n=1)
        hint = f"did you mean {close[0]}?" if close else "see the docs of its KafkaConsumer"
        raise SettingsError(f"kafka-python has no setting {written!r} (stream.client): {hint}")
    try:
        return name, _typed(name, value)
    except (ValueError, TypeError) as error:
        raise SettingsError(f"Fix the setting stream.client.{written}: {error}") from None


def _typed(name: str, value: Any) -> Any:
    """Variables and --set give text, so the type comes from the library's own default."""
    default = _LIBRARY_DEFAULTS[name]
    if name == "api_version":
        return tuple(map(int, re.findall(r"\d+", str(value)))) or None
    if name in ("security_protocol", "sasl_mechanism"):
        return str(value).upper()
    if name.endswith("file") and not Path(value).is_file():
        raise ValueError(f"there is no file {value}")
    if name in _NUMBERS_WITHOUT_DEFAULT:
        return msgspec.convert(value, int, strict=False)
    if isinstance(default, bool | int | float):
        return msgspec.convert(value, type(default), strict=False)
    if name.startswith("sasl_plain_") or name == "ssl_password":
        return str(value)
    return value
