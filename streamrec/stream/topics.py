"""Names, describes and creates topics."""

import difflib
import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import NoError, TopicAlreadyExistsError

from streamrec.errors import InputError, SettingsError
from streamrec.settings import Settings
from streamrec.stream.clients import explained, open_admin

_LEGAL = "A-Za-z0-9._-"


class Topic(NamedTuple):
    name: str
    # Changes when the topic is deleted and created again. Kafka before 2.8 has none.
    id: str | None
    partition_count: int

    @property
    def partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partition_count)]


def group_name(settings: Settings) -> str:
    return settings.stream.group or _namespace_name(settings.namespace)


def control_topic_name(settings: Settings) -> str:
    return _checked(
        settings.stream.control_topic or f"{_namespace_name(settings.namespace)}.control"
    )


def origins_topic_name(settings: Settings) -> str:
    return _checked(f"{control_topic_name(settings)}.origins")


def shards_topic_name(settings: Settings, shards: int) -> str:
    """Also the name of the workers' group."""
    return _checked(f"{_legal(group_name(settings))}.{shards}-shards")


def event_topic_names(settings: Settings) -> list[str]:
    if not settings.topic:
        raise SettingsError("Name the topic of events with --topic")
    return [_checked(name) for name in dict.fromkeys(settings.topic)]


def describe(admin: KafkaAdminClient, names: Iterable[str]) -> dict[str, Topic]:
    """Those of the topics that exist and that this user may see."""
    return {
        topic["name"]: Topic(topic["name"], topic.get("topic_id"), len(topic["partitions"]))
        for topic in admin.describe_topics(list(names))
        if topic["error_code"] == NoError.errno
    }


def event_topics(settings: Settings) -> list[Topic]:
    """The topics named by `--topic`, all of which must exist."""
    names = event_topic_names(settings)
    with open_admin(settings) as admin, explained(settings, "list the topics"):
        found = describe(admin, names)
        for name in names:
            if name not in found:
                close = difflib.get_close_matches(name, admin.list_topics(), n=1, cutoff=0.8)
                hint = f"did you mean {close[0]}?" if close else "`streamrec produce` creates one."
                raise InputError(
                    f"Kafka at {settings.kafka} has no topic {name} that this user may read: {hint}"
                )
    return [found[name] for name in names]


def ensure_topic(
    settings: Settings, name: str, partitions: int, configs: Mapping[str, str] | None = None
) -> None:
    """Creates the topic if it is missing, with the cluster's default replication."""
    _checked(name)
    with open_admin(settings) as admin, explained(settings, f"create the topic {name}"):
        if not describe(admin, [name]):
            with suppress(TopicAlreadyExistsError):
                admin.create_topics(
                    {name: {"num_partitions": partitions, "configs": configs or {}}}
                )
            admin.wait_for_topics([name])


def _namespace_name(namespace: str) -> str:
    return f"streamrec.{_legal(namespace)}"


def _legal(name: str) -> str:
    legal = re.sub(f"[^{_LEGAL}]", "-", name)[:200]
    if legal != name:
        # Two namespaces must never share their commands.
        legal += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
    return legal


def _checked(name: str) -> str:
    if not re.fullmatch(f"[{_LEGAL}]{{1,249}}", name) or name in (".", ".."):
        raise SettingsError(
            f"{name!r} cannot name a topic: use up to 249 letters, digits, '.', '_' and '-'"
        )
    return name
