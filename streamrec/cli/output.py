"""Printing: results on standard output, everything else on standard error."""

from collections.abc import Iterable, Sequence
from typing import Any

import click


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


def printable(value: object) -> str:
    """Ids come from strangers, so control characters must not reach the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
