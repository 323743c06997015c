"""Commands that read and change the catalogue."""

from typing import TYPE_CHECKING

import click

from streamrec.cli.lookups import open_reader
from streamrec.cli.options import KAFKA, REDIS, Call, command
from streamrec.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from streamrec.events.entries import CatalogueChange

_BROKERS = {"kafka": KAFKA["kafka"]}
items_argument = click.argument("items", metavar="ITEM...", nargs=-1, required=True)


@command(REDIS, _BROKERS)
@click.argument("file")
@click.option("--item", metavar="COLUMN", help="Name or position of the item's id.")
@click.option("--title", metavar="COLUMN", help="Name or position of the title.")
@click.option("--categories", metavar="COLUMN", help="Name or position of the categories.")
@click.option("--hidden", metavar="COLUMN", help="Name or position of the hidden flag.")
@click.option("--split", default="|", show_default=True, help="What stands between categories.")
def load(call: Call, file: str, split: str, **columns: str | None) -> None:
    """Read titles, categories and hidden flags from a file, or with - from standard input.

    Items and columns that the file lacks stay as they are. A bad row changes nothing at all.
    """
    from streamrec.events.catalogue_files import read_catalogue

    named = {role: name for role, name in columns.items() if name}
    changes = read_catalogue(file, named, split, call.settings.input.encoding, notify=note)
    _change(call, changes, "Loaded")


@command(REDIS, _BROKERS, name="set")
@click.argument("item")
@click.option("--title", help="The new title.")
@click.option(
    "--category",
    "categories",
    multiple=True,
    metavar="NAME",
    help="Replaces the item's categories. Repeatable; an empty one clears them.",
)
def set_entry(call: Call, item: str, title: str | None, categories: tuple[str, ...]) -> None:
    """Change an item's title or categories."""
    from streamrec.events.entries import CatalogueChange

    if title is None and not categories:
        raise click.UsageError("Give --title, --category or both.")
    _change(call, [CatalogueChange(item, title, categories or None)], "Changed")


@command(REDIS, _BROKERS)
@items_argument
def hide(call: Call, items: tuple[str, ...]) -> None:
    """Keep items out of every list, from the next read on. Their events still count."""
    _set_hidden(call, items, True, "Hid")


@command(REDIS, _BROKERS)
@items_argument
def show(call: Call, items: tuple[str, ...]) -> None:
    """Let hidden items appear in lists again."""
    _set_hidden(call, items, False, "No longer hiding")


@command(REDIS)
@items_argument
def get(call: Call, items: tuple[str, ...]) -> None:
    """Print what the catalogue says about items."""
    entries = open_reader(call).catalogue(items)
    if call.as_json:
        print_json({item: entry.as_json() for item, entry in entries.items()})
        return
    rows = (
        (item, "yes" if hidden else "no", "|".join(categories), title)
        for item, (title, categories, hidden) in entries.items()
    )
    print_table([("item", "hidden", "categories", "title"), *rows])


def _set_hidden(call: Call, items: tuple[str, ...], hidden: bool, done: str) -> None:
    from streamrec.events.entries import CatalogueChange

    _change(call, [CatalogueChange(item, hidden=hidden) for item in items], done)


def _change(call: Call, changes: list["CatalogueChange"], done: str) -> None:
    from streamrec.serving.catalogue import change_catalogue
    from streamrec.store.connection import connect

    count = change_catalogue(call.settings, connect(call.settings.redis), changes)
    if call.as_json:
        print_json({"items": count})
    else:
        click.echo(f"{done} {count:,} item{'' if count == 1 else 's'}.")


catalogue = click.Group(
    "catalogue",
    [load, set_entry, hide, show, get],
    help="Titles, categories and hidden items.\n\nWith --kafka, changes outlive a loss of Redis.",
)
COMMANDS = [catalogue]
