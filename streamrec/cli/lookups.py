"""Commands that print a list."""

from typing import TYPE_CHECKING

import click

from streamrec.cli.options import REDIS, Call, command
from streamrec.cli.output import print_json, print_table

if TYPE_CHECKING:
    from streamrec import Reader, Recommendations

count_option = click.option("-n", default=10, show_default=True, help="How many items.")
model_option = click.option("--model", metavar="NAME", help="The model; see docs/models.md.")


@command(REDIS)
@click.argument("user")
@count_option
@model_option
def recommend(call: Call, user: str, n: int, model: str | None) -> None:
    """Print a user's best unseen items."""
    _print(call, _reader(call).recommend(user, n, **({"model": model} if model else {})))


@command(REDIS)
@click.argument("item")
@count_option
@model_option
def similar(call: Call, item: str, n: int, model: str | None) -> None:
    """Print the items that go best with an item."""
    _print(call, _reader(call).similar(item, n, **({"model": model} if model else {})))


def _reader(call: Call) -> "Reader":
    from streamrec import Reader

    return Reader(call.settings.redis, call.settings.namespace)


def _print(call: Call, listed: "Recommendations") -> None:
    if call.as_json:
        print_json(listed.as_json())
    else:
        print_table([("item", "score", "source"), *((i, f"{s:.6g}", by) for i, s, by in listed)])


COMMANDS = [recommend, similar]
