"""`streamrec produce` and `streamrec consume`."""

import signal
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict

import click

from streamrec.cli.options import COLUMNS, KAFKA, REDIS, Call, command
from streamrec.cli.output import note, print_json
from streamrec.cli.process import tune_for_bulk
from streamrec.errors import SettingsError
from streamrec.log_lines import log_to_standard_error


@command(KAFKA, COLUMNS)
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option(
    "--rate",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="N",
    help="Events a second. [default: as fast as possible]",
)
def produce(call: Call, logs: tuple[str, ...], rate: float | None) -> None:
    """Put logs onto a Kafka topic, as JSON keyed by user. Creates a missing topic."""
    from streamrec.events.logs import read_logs
    from streamrec.stream.produce import produce

    tune_for_bulk()
    produced = produce(call.settings, read_logs(logs, call.settings.input, notify=note), rate)
    if call.as_json:
        examples = [rejection._asdict() for rejection in produced.first_rejected]
        print_json(asdict(produced) | {"first_rejected": examples})
        return
    for rejection in produced.first_rejected:
        note(f"Rejected {rejection.position}: {rejection.reason}")
    others = _counts(asdict(produced), "removals", "rejected", "ignored")
    click.echo(f"Sent {produced.events:,} events to {call.settings.topic[0]}{others}.")
    if produced.rejected:
        note("Rejected rows were not sent. `streamrec check` groups them by reason.")


@command(KAFKA, REDIS, COLUMNS)
@click.option(
    "--from",
    "since",
    metavar="TIME",
    help="Where a new namespace starts: a date, a time or `now`. [default: the earliest offset]",
)
@click.option(
    "--until-settled", is_flag=True, help="Stop at the end offsets seen at start, settle and exit."
)
@click.option(
    "--skip-unusable", is_flag=True, help="Go on even if the first 1,000 messages are all unusable."
)
@click.option(
    "--accept-gap",
    is_flag=True,
    help="Go on although offsets expired, the topic was re-created, or Redis lost events.",
)
def consume(
    call: Call, since: str | None, until_settled: bool, skip_unusable: bool, accept_gap: bool
) -> None:
    """Read events from Kafka into Redis, and keep the models fresh.

    Start any number of these. They share the namespace's shards, extra ones stand by, and the
    shards of one that dies move to the others.
    """
    from streamrec.serving.consumer_port import reporting
    from streamrec.stream.consumer import Options
    from streamrec.stream.positions import Start
    from streamrec.stream.worker import Worker

    settings = call.settings
    start = Start(_milliseconds(since, settings.input.timezone) if since else None, accept_gap)
    options = Options(start, until_settled, skip_unusable)
    worker = Worker(settings, call.named_model_settings, options)
    log_to_standard_error(settings.log_format)
    tune_for_bulk()
    _on_stop_signal(worker.stop)
    with reporting(worker) if settings.metrics.port else nullcontext():
        worker.run()
    totals = asdict(worker.totals)
    if call.as_json:
        print_json(totals)
    else:
        click.echo(f"Consumed {totals['events']:,} events{_counts(totals, 'rejected', 'ignored')}.")


def _milliseconds(text: str, zone: str) -> int:
    from streamrec.events.limits import Unusable
    from streamrec.events.times import TimeReader

    if text.lower() == "now":
        return time.time_ns() // 1_000_000
    try:
        return TimeReader(None, zone).one(text) // 1000
    except Unusable:
        raise SettingsError(
            f"--from {text} is no time: write 2024-01-31, 2024-01-31T09:00Z, epoch seconds or now"
        ) from None


def _counts(counts: dict[str, int], *names: str) -> str:
    listed = ", ".join(f"{name}: {counts[name]:,}" for name in names if counts[name])
    return f" ({listed})" if listed else ""


def _on_stop_signal(stop: Callable[[], None]) -> None:
    """A second signal ends the process at once, which is as safe as any crash."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)


COMMANDS = [produce, consume]
