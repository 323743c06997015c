"""Commands that print lists."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options import REDIS, Call, command
from streamrec.cli.output import note, print_json, print_table, printable

if TYPE_CHECKING:
    from streamrec import Reader, Recommendations

model_option = click.option("--model", metavar="NAME", help="The model; see docs/models.md.")
seen_by_option = click.option("--user", metavar="USER", help="Leave out what this user has seen.")
_LIST_OPTIONS = [
    click.option("-n", default=10, show_default=True, help="How many items."),
    click.option("--offset", default=0, metavar="N", help="Skip the N best, for paging."),
    click.option("--category", metavar="NAME", help="Only the items of this category."),
    click.option("--exclude", multiple=True, metavar="ITEM", help="Never this item. Repeatable."),
    click.option(
        "--candidate", "candidates", multiple=True, metavar="ITEM", help="Only these. Repeatable."
    ),
    click.option("--include-seen", is_flag=True, help="Also what the user has had."),
]


def list_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_LIST_OPTIONS):
        function = option(function)
    return function


@command(REDIS)
@click.argument("user", required=False)
@click.option(
    "--item",
    "items",
    multiple=True,
    metavar="ITEM",
    help="An item just seen or in the basket. Repeatable, oldest first.",
)
@model_option
@list_options
def recommend(call: Call, user: str | None, **asked: Any) -> None:
    """Print the best unseen items for a user, for a basket of items, or for both."""
    if user is None and not asked["items"]:
        raise click.UsageError("Name a USER, or give a basket with --item.")
    reader = open_reader(call)
    _print(call, reader, reader.recommend(user, **_given(asked)))


@command(REDIS)
@click.argument("item")
@model_option
@seen_by_option
@list_options
def similar(call: Call, item: str, **asked: Any) -> None:
    """Print the items that go best with an item."""
    reader = open_reader(call)
    _print(call, reader, reader.similar(item, **_given(asked)))


@command(REDIS)
@click.argument("user")
@click.argument("item")
@model_option
def explain(call: Call, **asked: Any) -> None:
    """Print the parts that an item's score for a user adds up from."""
    why = open_reader(call).explain(**_given(asked))
    if call.as_json:
        print_json(why.as_json())
        return
    rows = [(f"{p.score:.6g}", p.signal, p.because_of or "", p.text) for p in why.parts]
    print_table(
        [("score", "signal", "because of", ""), *rows, (f"{why.score:.6g}", "in all", "", "")]
    )


@command(REDIS)
@seen_by_option
@list_options
def trending(call: Call, **asked: Any) -> None:
    """Print the items that are most in demand now."""
    reader = open_reader(call)
    _print(call, reader, reader.trending(**_given(asked)))


@command(REDIS)
@click.argument("user")
@click.option("-n", type=int, help="How many items.  [default: all]")
def history(call: Call, user: str, n: int | None) -> None:
    """Print a user's items, newest first."""
    items = open_reader(call).history(user, n)
    if call.as_json:
        print_json({"items": items})
    elif items:
        click.echo("\n".join(map(printable, items)))


@command(REDIS)
@click.argument("users", metavar="[USER]...", nargs=-1)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="A file, which is replaced only once the export is whole.  [default: standard output]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    help="[default: csv for a file named .csv, else jsonl]",
)
@model_option
@list_options
def export(call: Call, users: tuple[str], output: Path, form: str | None, **asked: Any) -> None:
    """Write every user's list, or those of the users named, as JSON Lines or CSV."""
    from streamrec.serving import exports

    form = form or ("csv" if output.suffix.lower() == ".csv" else "jsonl")
    if call.as_json and form == "csv":
        raise click.UsageError("--json writes JSON Lines, so it cannot go with CSV.")
    reader, asked = open_reader(call), _given(asked)
    if users:
        lists: exports.Lists = zip(users, reader.recommend_many(users, **asked), strict=True)
    else:
        lists = exports.with_progress(reader.export(**asked))
    with exports.destination(output) as out:
        if form == "csv":
            exports.write_csv(lists, out, first_rank=asked["offset"] + 1)
        else:
            exports.write_json_lines(lists, out)
    if str(output) != "-":
        note(f"Wrote {output}.")


def open_reader(call: Call) -> "Reader":
    # Modules hold no garbage, and searching them now and at exit is a fifth of a lookup's time.
    gc.disable()
    from streamrec import Reader

    gc.freeze()
    gc.enable()
    return Reader(call.settings.redis, call.settings.namespace)


def _given(asked: dict[str, Any]) -> dict[str, Any]:
    """Options that were left out keep the reader's defaults."""
    return {name: value for name, value in asked.items() if value not in (None, ())}


def _print(call: Call, reader: "Reader", listed: "Recommendations") -> None:
    if call.as_json:
        print_json(listed.as_json())
        return
    titles = {item: entry.title for item, entry in reader.catalogue(r.item for r in listed).items()}
    header = "item", "score", "source", "title" if any(titles.values()) else ""
    print_table([header, *((i, f"{score:.6g}", by, titles.get(i, "")) for i, score, by in listed)])


COMMANDS = [recommend, similar, explain, trending, history, export]
