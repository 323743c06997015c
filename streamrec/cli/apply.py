"""The command that changes a namespace's settings."""

import click

from streamrec.cli.options import REDIS, Call, command
from streamrec.cli.output import print_json
from streamrec.errors import SettingsError


@command(REDIS)
def apply(call: Call) -> None:
    """Give a namespace the model settings of --config or --set, from what Redis holds.

    Readers keep the old lists until the new ones are complete. Where a consumer is running,
    restart it with the config instead.
    """
    from streamrec.store.connection import connect
    from streamrec.store.head import read_head
    from streamrec.store.keys import Keys
    from streamrec.store.namespace import owning_all

    namespace, named = call.settings.namespace, call.named_model_settings
    if not named:
        raise SettingsError("No model setting was named: add --config FILE or --set NAME=VALUE")
    client = connect(call.settings.redis)
    # This also refuses a mistyped namespace, which loading would create.
    before = read_head(client, Keys(namespace)).generation
    with owning_all(client, namespace, named) as writers:
        for writer in writers:
            writer.load()
            writer.unload()
    changed = read_head(client, Keys(namespace)).generation != before
    if call.as_json:
        print_json({"changed": changed})
    else:
        click.echo(f"The namespace {namespace} {'now' if changed else 'already'} has the settings.")


COMMANDS = [apply]
