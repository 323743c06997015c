"""Commands that copy, restore or delete a whole namespace."""

import sys
from pathlib import Path
from typing import IO

import click

from streamrec.cli.options import REDIS, Call, command
from streamrec.cli.output import note, print_json
from streamrec.errors import SettingsError

_HOLDS = "{events:,} events of {users:,} users with {items:,} items"


@command(REDIS)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
def backup(call: Call, file: Path) -> None:
    """Copy a namespace to a file. A consumer may keep running.

    A FILE of - is standard output.
    """
    from streamrec.serving.exports import destination
    from streamrec.store.backup import back_up
    from streamrec.store.backup_file import refuse_other_file, write_backup
    from streamrec.store.connection import connect

    if str(file) == "-" and (call.as_json or sys.stdout.isatty()):
        raise SettingsError("A backup is binary: name a file, or pipe it on without --json")
    refuse_other_file(file)
    with destination(file) as out:
        copy = back_up(connect(call.settings.redis), call.settings.namespace)
        write_backup(copy, out.buffer)  # type: ignore[attr-defined]
    log = copy.log
    held = {"events": len(log.events().times), "users": len(log.users), "items": len(log.items)}
    if call.as_json:
        print_json(held)
    else:
        note(f"Backed up {_HOLDS.format_map(held)}.")


@command(REDIS, name="restore")
@click.argument("file", type=click.File("rb"))
@click.option("--replace", is_flag=True, help="Replace what the namespace holds.")
def run_restore(call: Call, file: IO[bytes], replace: bool) -> None:
    """Fill a namespace from a backup. --set shards=S changes its number of shards.

    Users who were forgotten in the namespace that is replaced stay forgotten.
    """
    from streamrec.serving.status import status
    from streamrec.store.backup import restore
    from streamrec.store.backup_file import read_backup
    from streamrec.store.connection import connect

    client, namespace = connect(call.settings.redis), call.settings.namespace
    copy = read_backup(file, file.name)
    restore(client, namespace, copy, call.named_model_settings, replacing=replace)
    held = status(client, namespace)
    if call.as_json:
        print_json(held)
    else:
        click.echo(f"The namespace {namespace} holds {_HOLDS.format_map(held)}.")


@command(REDIS, name="drop")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def run_drop(call: Call, yes: bool) -> None:
    """Delete a namespace from Redis. Other keys, and Kafka's topics, stay as they are."""
    from streamrec.store.connection import connect
    from streamrec.store.drop import drop, stored_shards

    client, namespace = connect(call.settings.redis), call.settings.namespace
    if not yes and stored_shards(client, namespace):
        question = f"Delete the namespace {namespace} for good (--yes skips this question)?"
        click.confirm(question, abort=True, err=True)
    deleted = drop(client, namespace)
    if call.as_json:
        print_json({"deleted": deleted})
    elif deleted:
        click.echo(f"Deleted the {deleted:,} keys of the namespace {namespace}.")
    else:
        click.echo(f"The namespace {namespace} has no keys.")


COMMANDS = [backup, run_restore, run_drop]
