"""Commands that measure models on a log. They need no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options import COLUMNS, Call, command
from streamrec.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from streamrec.evaluation.results import Evaluation


def _in_a_folder(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Refuses before the work, not after it."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"the folder {path.parent} does not exist")
    return path


_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_MODELS = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME[:OPTION=VALUE,...]",
    help="A model or a baseline, such as pknn or itemknn:k=100. Repeatable. "
    "[default: every production model]",
)
_CUTOFFS = click.option(
    "-n", multiple=True, type=int, default=[10], help="Length of lists. Repeatable. [default: 10]"
)
_REPORT = click.option(
    "--report", type=_OUTPUT, callback=_in_a_folder, help="Also write one HTML page."
)


@command(COLUMNS)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@_MODELS
@_CUTOFFS
@click.option(
    "--score-last", default=0.2, show_default=True, help="Share of the log that is scored."
)
@click.option(
    "--refresh-every",
    multiple=True,
    metavar="EVENTS|DURATION",
    help="How stale all but the user's own history may be, such as 1, 500 or 1d. Repeat it to "
    "compare. [default: auto, about 200 refreshes and more where they are cheap]",
)
@click.option(
    "--refit-every",
    default="auto",
    metavar="EVENTS|DURATION",
    help="The same for baselines. [default: auto, about 10 fits]",
)
@click.option("--jobs", type=click.IntRange(1, 64), help="Processes. [default: up to 4 cores]")
@_REPORT
def replay(
    call: Call,
    logs: tuple[str, ...],
    refresh_every: tuple[str, ...],
    report: Path | None,
    **options: Any,
) -> None:
    """Measure how well models predict each next event of a log, as if it were live."""
    from streamrec.evaluation import replaying

    # A report shows what staleness costs, for which it needs several intervals.
    intervals = refresh_every or (("auto", "10x", "100x") if report else "auto")
    result = replaying.replay(
        logs, refresh_every=intervals, settings=call.settings, notify=note, **options
    )
    _show(call, result, report)


def _show(call: Call, result: "Evaluation", report: Path | None) -> None:
    from streamrec.evaluation import tables

    found = result.as_json()
    if call.as_json:
        print_json(found)
    else:
        click.echo(tables.summary(found))
        for table in tables.tables(found):
            click.echo(f"\n{table.title}")
            print_table([table.header, *table.rows], indent="  ")
    if report:
        result.write_report(report)
        note(f"Wrote the report to {report}.")


COMMANDS = [replay]
