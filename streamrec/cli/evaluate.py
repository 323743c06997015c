"""Commands that measure models on a log. They need no server."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options import COLUMNS, Call, command
from streamrec.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from streamrec.evaluation.results import Evaluation
    from streamrec.evaluation.tables import Table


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


_RATING = {
    "input.rating": click.Option(
        ["--rating", "rating_column"], metavar="COLUMN", help="Name or position of the rating."
    )
}


def _protocol(default: str) -> Callable[[Any], Any]:
    """The options that say what is held out, and what counts as a hit."""
    options = [
        click.option(
            "--split",
            metavar="NAME",
            help=f"random, leave-one-out, leave-last-out or time. [default: {default}]",
        ),
        click.option("--holdout", default=0.2, show_default=True, help="Share that is held out."),
        click.option("--seed", default=0, type=click.IntRange(0, 2**32 - 1), help="[default: 0]"),
        click.option(
            "--at",
            metavar="TIME",
            help="Where a time split is. [default: where most users have 15 before and 5 after]",
        ),
        click.option("--relevant-from", type=float, help="The lowest rating that is a hit."),
        click.option("--graded", is_flag=True, help="A higher rating gains more."),
    ]
    return lambda function: reduce(lambda made, option: option(made), options[::-1], function)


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


@command(COLUMNS, _RATING)
@click.argument("logs", metavar="[LOG]...", nargs=-1)
@_MODELS
@_CUTOFFS
@_protocol("random")
@click.option("--train", metavar="LOG", help="The training part, instead of a LOG to split.")
@click.option("--test", metavar="LOG", help="The test part that goes with --train.")
@_REPORT
def evaluate(call: Call, logs: tuple[str, ...], report: Path | None, **options: Any) -> None:
    """Measure models offline, as papers do: train once, then one list for each test user."""
    from streamrec.evaluation import offline

    result = offline.evaluate(logs or None, settings=call.settings, notify=note, **options)
    _show(call, result, report)


@command(COLUMNS, _RATING)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option(
    "--model",
    metavar="NAME[:OPTION=VALUE,...]",
    help="The model to tune; its options stay fixed. [default: the default model]",
)
@click.option("-n", default=10, show_default=True, help="The cut-off of the NDCG to raise.")
@click.option("--budget", default="60s", show_default=True, help="Time to search, such as 10m.")
@click.option("--trials", type=click.IntRange(1), help="Stop after this many, if time is left.")
@_protocol("none: predict next events, as in replay")
@click.option(
    "-o",
    "--output",
    default="streamrec.toml",
    show_default=True,
    type=_OUTPUT,
    callback=_in_a_folder,
    help="The config to write. One that exists keeps its other settings.",
)
def tune(
    call: Call, logs: tuple[str, ...], model: str | None, output: Path, **options: Any
) -> None:
    """Search for better settings on a log, and write them as a config."""
    from streamrec.evaluation import tables, tuning
    from streamrec.models.registry import DEFAULT_MODEL

    # An output that cannot take the result is refused before the search.
    tuning.read_config(output)
    tuned = tuning.tune(
        logs, model or DEFAULT_MODEL, settings=call.settings, notify=note, **options
    )
    if tuned.settings:
        tuned.write_config(output)
    if call.as_json:
        print_json(tuned.as_json() | {"config": str(output) if tuned.settings else None})
        return
    click.echo(f"The best of {tuned.trials:,} trials is --model {tuned.model}")
    _print(tables.tuned(tuned.as_json()))
    if tuned.settings:
        note(f"Wrote {output}. Give it to ingest, consume or apply as --config {output}")


def _print(table: "Table") -> None:
    click.echo(f"\n{table.title}")
    print_table([table.header, *table.rows], indent="  ")


def _show(call: Call, result: "Evaluation", report: Path | None) -> None:
    from streamrec.evaluation import tables

    found = result.as_json()
    if call.as_json:
        print_json(found)
    else:
        click.echo(tables.summary(found))
        for table in tables.tables(found):
            _print(table)
    if report:
        result.write_report(report)
        note(f"Wrote the report to {report}.")


COMMANDS = [replay, evaluate, tune]
