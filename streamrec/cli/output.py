"""Printing: results on standard output, everything else on standard error."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from streamrec.log_lines import printable


def print_json(value: Any) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def note(text: str) -> None:
    click.echo(printable(text), err=True)
