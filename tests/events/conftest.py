import json
from types import SimpleNamespace

import pytest

from streamrec.events.logs import read_logs
from streamrec.events.messages import MessageDecoder
from streamrec.events.settings import InputSettings

RECORD_SECONDS = 1_600_000_000


def joined(batches):
    """Batches as one outcome, with times in seconds."""
    outcome = SimpleNamespace(events=[], removals=[], rejected=[], ignored=0)
    for batch in batches:
        outcome.events += zip(batch.users, batch.items, (batch.times / 1e6).tolist(), strict=True)
        outcome.removals += [(user, item, until / 1e6) for user, item, until in batch.removals]
        outcome.rejected += batch.rejected
        outcome.ignored += batch.ignored
    return outcome


@pytest.fixture
def outcome():
    return joined


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a file named `log` that holds the text or bytes."""
    monkeypatch.chdir(tmp_path)

    def run(content, **settings):
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        return joined(read_logs(["log"], InputSettings(**settings)))

    return run


@pytest.fixture
def decode():
    """Decodes messages given as bytes, None or objects. Records are dated 1,600,000,000 s."""

    def run(*messages, **settings):
        records = [
            SimpleNamespace(
                topic="shop",
                partition=2,
                offset=offset,
                timestamp=RECORD_SECONDS * 1000,
                value=each
                if each is None or isinstance(each, bytes)
                else json.dumps(each).encode(),
            )
            for offset, each in enumerate(messages)
        ]
        return joined([MessageDecoder(InputSettings(**settings)).decode(records)])

    return run
