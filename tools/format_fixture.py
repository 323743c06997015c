"""Writes the stored namespace that the tests open: `python -m tools.format_fixture`.

Run it for a new format only. Once a format is released, its fixture stays as it is.
"""

import json
from pathlib import Path

from streamrec.models.weights import STARTING_WEIGHTS
from streamrec.store.backup import back_up
from streamrec.store.backup_file import write_backup
from streamrec.store.connection import connect
from streamrec.store.head import FORMAT, read_settings
from streamrec.store.namespace import owning_all
from tests.cases import SCORED_MODELS
from tests.reference import Reference, batch_of
from tests.store import support
from tools import servers

FOLDER = Path(__file__).parents[1] / "tests" / "store" / f"format_{FORMAT}"
NAMESPACE = "shop"
POSITIONS = {"topics": {"events": {"id": None, "offsets": [20, 30]}}}


def readable(value):
    """Bytes as text where they are text, and else in hexadecimal."""
    if isinstance(value, dict):
        return {field.decode(): readable(each) for field, each in value.items()}
    if isinstance(value, list):
        return list(map(readable, value))
    text = value.decode("ascii", "replace")
    return text if text.isascii() and text.isprintable() else f"hex:{value.hex()}"


def write_lines(name, rows):
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    (FOLDER / name).write_text("".join(lines))


def fill(client):
    """Partly streamed, so that it has appended values too."""
    pinned = {"blend.weights": STARTING_WEIGHTS}
    support.fill(client, NAMESPACE, events=support.EVENTS[:100], shards=2, **pinned)
    with owning_all(client, NAMESPACE, {}) as writers:
        for writer in writers:
            writer.load()
            writer.write(batch_of(support.EVENTS[100:]), POSITIONS)
            writer.settle()


def main():
    FOLDER.mkdir(exist_ok=True)
    with servers.Redis() as server:
        client = connect(server.url)
        fill(client)
        keys = support.dump(client, NAMESPACE).items()
        write_lines("keys.jsonl", ([key.decode(), kind, readable(v)] for key, (kind, v) in keys))
        with (FOLDER / "shop.backup").open("wb") as out:
            write_backup(back_up(client, NAMESPACE), out)
        settings = read_settings(client, support.generation_of(client, NAMESPACE))
    write_lines("events.jsonl", sorted(set(support.REMAINING)))
    right = Reference(support.REMAINING, settings)
    write_lines(
        "scores.jsonl",
        (
            [user, model, {i: float(f"{s:.7g}") for i, s in getattr(right, model)(user).items()}]
            for user in right.users
            for model in (*SCORED_MODELS, "blend")
        ),
    )


if __name__ == "__main__":
    main()
