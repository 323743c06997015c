"""`streamrec demo`."""

import time
from typing import TYPE_CHECKING

import click

from streamrec.cli.options import COLUMNS, Call, command
from streamrec.cli.output import note, print_json, print_table
from streamrec.cli.serve import ADDRESS
from streamrec.log_lines import log_to_standard_error, printable

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch
    from streamrec.serving.demo.story import Scene


@command(ADDRESS, COLUMNS)
@click.argument("log", required=False)
@click.option("--serve", is_flag=True, help="Keep the stream flowing, and serve the console.")
def demo(call: Call, log: str | None, serve: bool) -> None:
    """Watch a user's list change as she acts. Needs no server.

    Streams a generated shop's log, or your own LOG, through the real engine into a Redis that
    lives in this process.
    """
    from streamrec.serving.demo.story import on_first_compilation

    with on_first_compilation(
        lambda: note("Compiling the engine's kernels. Only the first run waits for this...")
    ):
        (_serve if serve else _tell_story)(call, log)


def _serve(call: Call, log: str | None) -> None:
    from streamrec.serving.demo import site
    from streamrec.serving.http.server import listen, url_of

    def announce() -> None:
        if call.as_json:
            print_json({"url": url_of(listener)})
        else:
            click.echo(f"The stream is flowing. Open {url_of(listener)} to shop; Ctrl-C stops it.")

    log_to_standard_error(call.settings.log_format)
    with listen(call.settings.http) as listener:
        scenery = site.log_scenery(_read(call, log)) if log else site.shop_scenery()
        site.serve(call.settings, call.named_model_settings, scenery, listener, announce)


def _tell_story(call: Call, log: str | None) -> None:
    from streamrec.events.batch import SECOND
    from streamrec.serving.demo import story
    from streamrec.serving.demo.shop import Shop

    if log:
        plot = story.plot_of(_read(call, log))
    else:
        past = Shop().history(end=int(time.time()) * SECOND)
        plot = story.Plot(past, "you", ["tent", "camp stove", "espresso machine"])
    held, scenes = story.tell(plot, call.named_model_settings)
    if call.as_json:
        steps = [{"acted_on": scene.item, **scene.listed.as_json()} for scene in scenes]
        counts = {name: held[name] for name in ("events", "users", "items", "rejected")}
        print_json({**counts, "user": plot.user, "steps": steps})
        return
    click.echo("Streamed {events:,} events of {users:,} users, {items:,} items.".format_map(held))
    if held["rejected"]:
        note(f"Rows set aside: {held['rejected']:,}. `streamrec check` groups them by reason.")
    _print_scenes(f"User {plot.user}" if log else "A new customer", scenes)
    click.echo("\nNext: `streamrec demo --serve` for the live console, or `streamrec demo LOG`.")


def _read(call: Call, log: str) -> "EventBatch":
    from streamrec.events.logs import read_logs
    from streamrec.progress import counted
    from streamrec.serving.demo.story import in_time_order

    events = in_time_order(counted("Reading", read_logs([log], call.settings.input, notify=note)))
    note(f"Learning {len(events):,} events...")
    return events


def _print_scenes(who: str, scenes: "list[Scene]") -> None:
    for item, listed, reasons, seconds in scenes:
        heading = f"{who} starts with this list:"
        if item is not None:
            heading = f'She picks "{item}". {seconds * 1000:.0f} ms later her list is:'
        click.secho(f"\n{printable(heading)}", bold=True)
        rows = enumerate(zip(listed, reasons, strict=True), 1)
        print_table(((f"{n}.", entry.item, why) for n, (entry, why) in rows), indent="  ")


COMMANDS = [demo]
