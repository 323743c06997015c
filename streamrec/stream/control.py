"""The control topic, where commands such as `forget` outlive a rewind of Redis.

It is compacted and has one partition. A key is a command's opaque code, and a value its cut-off.
Changes to the catalogue are kept there too.
"""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from streamrec.engine.tombstones import names_a_pair
from streamrec.errors import StreamrecError
from streamrec.settings import Settings
from streamrec.store.catalogue import Stamped
from streamrec.stream.catalogue import KEY_PREFIX, CatalogueKeeper, change_in, message_of
from streamrec.stream.clients import explained, open_admin
from streamrec.stream.patience import patiently
from streamrec.stream.positions import Start
from streamrec.stream.sender import Message, Sender
from streamrec.stream.source import Source
from streamrec.stream.topics import Topic, control_topic_name, describe

if TYPE_CHECKING:
    from streamrec.store.writer import Writer

log = logging.getLogger("streamrec")
_PATIENCE = 5.0
_RETRY_SECONDS = 30.0
_BATCH = 10_000


def publish(settings: Settings, commands: Mapping[str, int]) -> None:
    """Returns once Kafka has the commands. Creates the control topic if it is missing."""
    with _open_sender(settings) as sender:
        sender.send(_messages(commands), _PATIENCE)


def publish_catalogue(settings: Settings, changes: Sequence[Stamped]) -> None:
    """Like `publish`, for changes to the catalogue."""
    with _open_sender(settings) as sender:
        for start in range(0, len(changes), _BATCH):
            sender.send(map(message_of, changes[start : start + _BATCH]))


class Control:
    """Keeps a loaded writer and the control topic in step, each gaining what the other has."""

    def __init__(
        self,
        settings: Settings,
        writer: "Writer",
        unpublished: dict[str, int],
        on_wait: Callable[[], None],
    ) -> None:
        """`unpublished` holds the commands that the topic lacks, and is kept up to date."""
        self._settings = settings
        self._writer = writer
        self._on_wait = on_wait
        self._topic: Topic | None = None
        self._source: Source | None = None
        self._sender: Sender | None = None
        # The last value of each key, which is the one that compaction keeps.
        self._in_topic: dict[str, int] = {}
        self._unpublished = unpublished
        self._retry_at = 0.0
        # Only the first shard has a catalogue.
        self._catalogue = None if writer.shard else CatalogueKeeper(settings)

    def catch_up(self) -> None:
        """Reads the whole topic. Must come before any event, or a forgotten user would return."""
        name = control_topic_name(self._settings)
        with open_admin(self._settings) as admin, explained(self._settings, "list the topics"):
            self._topic = describe(admin, [name]).get(name)
        self._in_topic = {}
        if self._catalogue:
            self._catalogue.start_over()
        self._erase_new(self._unpublished)
        if self._topic:
            # What compaction or an operator removed is published again below.
            self._source = self._source or Source(self._settings, Start(accept_gap=True))
            self._source.follow([self._topic], {})
            commands: dict[str, int] = {}
            while self._source.lag:
                self._on_wait()
                _keep_later(commands, self._read(self._source, wait=0.2))
            self._erase_new(commands)
        lacking = _later(self._writer.tombstones, than=self._in_topic)
        # Pairs are mostly refunds and deleted rows, which the event topic itself replays.
        self._unpublished |= {code: at for code, at in lacking.items() if not names_a_pair(code)}
        self._serve_inbox()

    def step(self, topic: Topic | None) -> None:
        """Applies the commands that have come since. `topic` is the latest that Kafka showed."""
        keeper = self._catalogue
        if topic and (topic != self._topic or (keeper and keeper.has_lost_changes())):
            self.catch_up()
            self._topic = topic
        if self._source and (commands := self._read(self._source, wait=0)):
            self._erase_new(commands)
            applied = {code: self._writer.tombstones.get(code, 0) for code in commands}
            self._unpublished |= _later(applied, than=self._in_topic)
        self._serve_inbox()
        if keeper and time.monotonic() >= self._retry_at:
            keeper.send_unsent(lambda messages: self._publish(messages, "Catalogue changes"))

    def close(self) -> None:
        for client in (self._source, self._sender, self._catalogue):
            if client:
                client.close()

    def _read(self, source: Source, wait: float) -> dict[str, int]:
        commands: dict[str, int] = {}
        changes = []
        for record in source.read(_BATCH, wait):
            try:
                if record.key.startswith(KEY_PREFIX):
                    changes += [change_in(record.value)] if self._catalogue else []
                    continue
                code, cutoff = record.key.decode(), int(record.value)
                # What the engine cannot parse would stop every consumer, at every start.
                names_a_pair(code)
            except (AttributeError, TypeError, ValueError):
                log.warning("Skipped %s:%d, which is no command.", record.topic, record.offset)
                continue
            self._in_topic[code] = cutoff
            commands[code] = max(cutoff, commands.get(code, cutoff))
        if changes and (keeper := self._catalogue):
            patiently(lambda: keeper.apply(changes), self._on_wait)
        return commands

    def _erase_new(self, commands: Mapping[str, int]) -> None:
        if new := _later(commands, than=self._writer.tombstones):
            self._writer.erase(new)

    def _serve_inbox(self) -> None:
        requests = self._writer.requests()
        _keep_later(self._unpublished, _later(requests, than=self._in_topic))
        due = self._unpublished and (requests or time.monotonic() >= self._retry_at)
        if due and self._publish(_messages(self._unpublished), "Erasures"):
            self._in_topic |= self._unpublished
            self._unpublished.clear()
        if requests:
            self._writer.erase(requests)

    def _publish(self, messages: Iterable[Message], what: str) -> bool:
        try:
            self._sender = self._sender or _open_sender(self._settings)
            self._sender.send(messages, _PATIENCE)
        except StreamrecError as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            log.error(
                "%s %s are applied but NOT in the control topic, so they would be "
                "undone if Redis lost data. Trying again in %d s.",
                error,
                what,
                _RETRY_SECONDS,
            )
            return False
        return True


def _open_sender(settings: Settings) -> Sender:
    return Sender(settings, control_topic_name(settings), 1, {"cleanup.policy": "compact"})


def _messages(commands: Mapping[str, int]) -> list[Message]:
    return [Message(code.encode(), b"%d" % at) for code, at in commands.items()]


def _later(commands: Mapping[str, int], than: Mapping[str, int]) -> dict[str, int]:
    return {code: at for code, at in commands.items() if code not in than or at > than[code]}


def _keep_later(commands: dict[str, int], more: Mapping[str, int]) -> None:
    commands.update(_later(more, than=commands))
