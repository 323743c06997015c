"""The command line: argument parsing and printing only.

Commands import what they need when they run, so that `--help` and lookups start quickly.
"""

import click

from streamrec.cli import (
    apply,
    catalogue,
    changes,
    check,
    demo,
    evaluate,
    inspect,
    kafka,
    lookups,
    operations,
    serve,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="streamrec")
def main() -> None:
    """A streaming recommender: Kafka in, exact state in Redis, fresh top-N lists out.

    Start with `streamrec demo`, which needs no server.
    """


for module in (
    *(demo, kafka, changes, lookups, serve, catalogue),
    *(check, evaluate, apply, inspect, operations),
):
    for command in module.COMMANDS:
        main.add_command(command)
