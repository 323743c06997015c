"""`streamrec check`: how a log or a topic would be read."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options import COLUMNS, KAFKA, Call, command
from streamrec.cli.output import note, print_json, print_table, printable
from streamrec.errors import InputError, SettingsError

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch

_MESSAGES = 1_000


@command(KAFKA, COLUMNS)
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@click.option(
    "-n", "shown", type=click.IntRange(0), default=10, help="Events to show. [default: 10]"
)
def check(call: Call, logs: tuple[str, ...], shown: int) -> None:
    """Show how a log or a topic would be read. Writes nothing.

    Reads all of a log, or a topic's first 1,000 messages.
    """
    from streamrec.events.preview import preview

    mappings: list[str] = []
    report = preview(_batches(call, logs, shown, mappings), shown)
    if call.as_json:
        print_json({"mapping": mappings, **report})
    else:
        _print(report, mappings)
    if not (report["counts"]["events"] or report["counts"]["removals"]):
        raise InputError(
            "No message gives an event: name the fields with --user, --item and --time, "
            "or set input.preset or input.events"
        )


def _batches(
    call: Call, logs: tuple[str, ...], shown: int, mappings: list[str]
) -> Iterable["EventBatch"]:
    if logs:
        from streamrec.events.logs import read_logs

        return read_logs(logs, call.settings.input, notify=mappings.append)
    if not (call.settings.kafka and call.settings.topic):
        raise SettingsError("Name a log, or a topic with --kafka HOST:PORT --topic TOPIC")
    from streamrec.stream.messages import RecordDecoder
    from streamrec.stream.source import peek

    decoder = RecordDecoder(call.settings.input)
    records = peek(call.settings, max(shown, _MESSAGES))
    if not records:
        raise InputError(f"There is no message in {', '.join(call.settings.topic)} yet")
    mappings += decoder.describe(records)
    return [decoder.decode(records)]


def _print(report: dict[str, Any], mappings: list[str]) -> None:
    for mapping in mappings:
        note(mapping)
    for title, rows in (("", report["events"]), ("Removals", report["removals"])):
        if rows:
            if title:
                click.echo(f"\n{title}:")
            print_table([list(rows[0]), *(list(row.values()) for row in rows)])
    for group in report["rejected"]:
        click.echo("\n" + printable(f"Rejected {group['count']:,}: {group['reason']}"))
        click.echo(printable(f"  {group['position']}  {group['content'][:200]}"))
    counts = ", ".join(f"{count:,} {name}" for name, count in report["counts"].items())
    span = f"; from {report['first']} to {report['last']}" if report["first"] else ""
    click.echo(f"\n{counts}{span}")


COMMANDS = [check]
