"""Commands that change what a namespace holds, without reading a topic."""

import click

from streamrec.cli.options import COLUMNS, KAFKA, REDIS, Call, command
from streamrec.cli.output import note, print_json
from streamrec.cli.process import tune_for_bulk

_BROKERS = {"kafka": KAFKA["kafka"]}


@command(REDIS, COLUMNS)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
def ingest(call: Call, logs: tuple[str, ...]) -> None:
    """Read log files into Redis, and return when it has settled.

    Readers see all of the files or none. A LOG of - is standard input.
    """
    tune_for_bulk()
    from streamrec.events.logs import read_logs
    from streamrec.progress import counted
    from streamrec.serving.status import status
    from streamrec.store import namespace
    from streamrec.store.connection import connect

    settings = call.settings
    client = connect(settings.redis)
    batches = counted("Reading", read_logs(logs, settings.input, notify=note))
    namespace.ingest(client, settings.namespace, call.named_model_settings, batches)
    held = status(client, settings.namespace)
    if call.as_json:
        print_json(held)
        return
    click.echo(
        "The namespace {namespace} holds {interactions:,} interactions of {users:,} users with "
        "{items:,} items.".format_map(held)
    )
    if held["rejected"]:
        note(f"Rows set aside: {held['rejected']:,}. `streamrec rejected` lists them.")


@command(REDIS, _BROKERS)
@click.argument("user")
def forget(call: Call, user: str) -> None:
    """Erase a user and her influence. Replaying her old events does not bring her back."""
    _take_back(call, user, None)


@command(REDIS, _BROKERS)
@click.argument("item")
@click.option("--user", metavar="USER", help="Remove only this user's interaction with the item.")
def remove(call: Call, item: str, user: str | None) -> None:
    """Erase an item, or one user's interaction with it."""
    _take_back(call, user, item)


def _take_back(call: Call, user: str | None, item: str | None) -> None:
    from streamrec.serving.erasure import erase
    from streamrec.store.connection import connect

    erase(call.settings, connect(call.settings.redis), user, item)
    if call.as_json:
        print_json({"erased": True})
    else:
        click.echo("Erased.")


COMMANDS = [ingest, forget, remove]
