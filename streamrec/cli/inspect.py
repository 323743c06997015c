"""Commands that describe a namespace or the settings."""

import functools
from typing import Any

import click

from streamrec.cli.options import REDIS, Call, command
from streamrec.cli.output import note, print_json, print_table


@command(REDIS, name="status")
def show_status(call: Call) -> None:
    """Show what a namespace holds, and how fresh it is."""
    from streamrec.serving.status import status
    from streamrec.settings import flatten
    from streamrec.store.connection import connect

    held = status(connect(call.settings.redis), call.settings.namespace)
    if call.as_json:
        print_json(held)
    else:
        print_table((name, _shown(value)) for name, value in flatten(_in_brief(held)).items())


@command(REDIS, name="rejected")
@click.option("-n", default=20, show_default=True, type=click.IntRange(1), help="How many.")
def list_rejected(call: Call, n: int) -> None:
    """List the rows and messages that were set aside, newest first."""
    from streamrec.store.connection import connect
    from streamrec.store.head import read_head
    from streamrec.store.keys import Keys
    from streamrec.store.rejected import read_rejected

    client, keys = connect(call.settings.redis), Keys(call.settings.namespace)
    total, entries = read_head(client, keys).rejected, read_rejected(client, keys, n)
    if call.as_json:
        print_json({"total": total, "rejected": [entry._asdict() for entry in entries]})
    else:
        print_table((entry.position, entry.reason, entry.content) for entry in entries)
        note(f"{len(entries):,} shown, of {total:,} set aside in all.")


@command(REDIS, name="verify")
@click.option("--repair", is_flag=True, help="Rebuild what differs. Exits with 1 if data is lost.")
def run_verify(call: Call, repair: bool) -> None:
    """Recompute everything from the stored events, and compare. Exits with 1 on a difference."""
    from streamrec.store.connection import connect
    from streamrec.store.verify import verify

    if repair:
        return _repair(call)
    verdict = verify(connect(call.settings.redis), call.settings.namespace)
    if call.as_json:
        print_json({"ok": not verdict.differences, **vars(verdict)})
    elif verdict.differences:
        print_table((what, f"{count:,} differ") for what, count in verdict.differences.items())
        note("`streamrec verify --repair` rebuilds them from the stored events.")
    elif verdict.settled:
        click.echo("Facts and derived state are exact.")
    else:
        click.echo("Facts are exact. Derived state has not settled, so it was not compared.")
    if verdict.differences:
        raise click.exceptions.Exit(1)


def _repair(call: Call) -> None:
    from streamrec.store.connection import connect
    from streamrec.store.repair import repair

    done = repair(connect(call.settings.redis), call.settings.namespace, call.named_model_settings)
    if call.as_json:
        print_json({"ok": not done.lost, **vars(done)})
    elif done.repaired:
        rows = [(what, f"{count:,} differed") for what, count in done.repaired.items()]
        print_table(rows + [(what, f"{count:,} LOST") for what, count in done.lost.items()])
        click.echo("Rebuilt from what was left." if done.lost else "Rebuilt. Nothing was lost.")
    else:
        click.echo("Nothing needed repair.")
    if done.lost:
        note("To get back what was lost, restore a backup, or ingest the events again.")
        raise click.exceptions.Exit(1)


def _in_brief(held: dict[str, Any]) -> dict[str, Any]:
    """A line for each shard and each signal, and only the settings that are not the defaults."""
    import msgspec

    from streamrec.models.settings import ModelSettings
    from streamrec.settings import flatten

    defaults, weights = flatten(msgspec.to_builtins(ModelSettings())), held["weights"]
    shards = {
        str(n): ", ".join(f"{name} {_shown(value)}" for name, value in shard.items())
        for n, shard in enumerate(held["shards"])
    }
    signals = {
        signal: ", ".join(
            f"{name.partition('.')[2]} {weight:g}".lstrip()
            for name, weight in weights.items()
            if name.partition(".")[0] == signal
        )
        for signal in (name.partition(".")[0] for name in weights)
    }
    settings = {n: v for n, v in flatten(held["settings"]).items() if defaults.get(n, v) != v}
    return held | {"shards": shards, "weights": signals, "settings": settings}


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value in (None, "") else f"{value:,}" if isinstance(value, int) else str(value)


@command(name="settings")
def list_settings(call: Call) -> None:
    """List every setting with its default."""
    from streamrec.settings import Settings, declared

    defaults = Settings()
    rows = [
        {
            "name": name,
            "default": functools.reduce(getattr, name.split("."), defaults),
            "meaning": field.type.extra_json_schema["description"],
        }
        for name, field in declared()
    ]
    if call.as_json:
        print_json(rows)
    else:
        print_table([row["name"], _as_typed(row["default"]), row["meaning"]] for row in rows)


def _as_typed(default: object) -> str:
    return "" if default in (None, (), [], {}) else str(default).replace("False", "false")


COMMANDS = [show_status, list_rejected, run_verify, list_settings]
