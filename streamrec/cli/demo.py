"""`streamrec demo`."""

import time
from typing import TYPE_CHECKING

import click

from streamrec.cli.options import COLUMNS, Call, command
from streamrec.cli.output import note, print_json, print_table, printable

if TYPE_CHECKING:
    from streamrec.serving.demo.story import Scene


@command(COLUMNS)
@click.argument("log", required=False)
def demo(call: Call, log: str | None) -> None:
    """Watch a user's list change as she acts. Needs no server.

    Streams a generated shop's log, or your own LOG, through the real engine into a Redis that
    lives in this process.
    """
    from streamrec.serving.demo.story import on_first_compilation

    with on_first_compilation(
        lambda: note("Compiling the engine's kernels. This happens once, and takes a while...")
    ):
        _tell_story(call, log)


def _tell_story(call: Call, log: str | None) -> None:
    from streamrec.events.batch import SECOND
    from streamrec.serving.demo import story
    from streamrec.serving.demo.memory import redis_in_memory
    from streamrec.serving.demo.shop import Shop
    from streamrec.serving.reader import Reader
    from streamrec.serving.status import status
    from streamrec.store.writer import Writer

    if log:
        from streamrec.events.logs import read_logs

        plot = story.plot_of(
            story.in_time_order(read_logs([log], call.settings.input, notify=note))
        )
    else:
        past = Shop().history(end=int(time.time()) * SECOND)
        plot = story.Plot(past, "you", ["tent", "camp stove", "espresso machine"])
    client = redis_in_memory()
    with Writer(client, story.NAMESPACE, call.named_model_settings) as writer:
        story.stream(writer, plot.past)
        held = status(client, story.NAMESPACE)
        scenes = list(story.play(writer, Reader(client, story.NAMESPACE), plot))
    if call.as_json:
        steps = [{"acted_on": scene.item, **scene.listed.as_json()} for scene in scenes]
        counts = {name: held[name] for name in ("events", "users", "items", "rejected")}
        print_json({**counts, "user": plot.user, "steps": steps})
        return
    click.echo(
        "Streamed {events:,} events of {users:,} users and {items:,} items.".format_map(held)
    )
    if held["rejected"]:
        note(f"Rows set aside: {held['rejected']:,}. `streamrec check` groups them by reason.")
    _print_scenes(f"User {plot.user}" if log else "A new customer", scenes)
    click.echo("\nNext: `streamrec demo --serve` for the live console, or `streamrec demo LOG`.")


def _print_scenes(who: str, scenes: "list[Scene]") -> None:
    before = {entry.item for entry in scenes[0].listed}
    for item, listed, seconds in scenes:
        heading = f"{who} starts with this list:"
        if item is not None:
            heading = f'She picks "{item}". {seconds * 1000:.0f} ms later her list is:'
        click.secho(f"\n{printable(heading)}", bold=True)
        print_table(
            (
                (f"{place}.", entry.item, entry.source, "" if entry.item in before else "new")
                for place, entry in enumerate(listed, 1)
            ),
            indent="  ",
        )
        before = {entry.item for entry in listed}


COMMANDS = [demo]
