"""CSV, TSV and MovieLens logs."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, pairwise

from streamrec.events.layout import Layout, find_layout, read_cells
from streamrec.events.limits import MESSAGE_SIZE, TOO_LARGE, Unusable
from streamrec.events.mapping import Mapper
from streamrec.events.tables import Log, Table
from streamrec.events.text import TextFile
from streamrec.events.validation import RawEvents

# A quote that is still open after this many lines is a stray one.
_LINES_PER_ROW = 200


def delimited_log(name: str, file: TextFile, head: Sequence[str], mapper: Mapper) -> Log:
    layout = find_layout(head, mapper)
    table = Table(layout.names, mapper, layout.first_row, layout.presumed)

    def chunks() -> Iterator[RawEvents]:
        start, done = 1, layout.skip
        for text, following in pairwise(chain(file.blocks(), [""])):
            *skipped, rest = f"{text}\n".split("\n", done)
            block = _Block(layout, rest[:-1], following)
            yield block.raw(table, name, start + len(skipped))
            start, done = start + text.count("\n") + 1, block.borrowed

    return Log(str(table), chunks)


class _Block:
    """Lines cut into cells. The last row may borrow lines from the next block."""

    def __init__(self, layout: Layout, text: str, following: str) -> None:
        self._layout, self._text, self._following = layout, text, following
        self._width = len(layout.names)
        self._count = text.count("\n") + 1
        self._unreadable: dict[int, str] = {}
        self._spans: dict[int, int] = {}
        self._origins: Sequence[int] = range(self._count)
        self.borrowed = 0
        self._cells = self._all_at_once() or self._row_by_row()

    def raw(self, table: Table, name: str, start: int) -> RawEvents:
        def locate(at: int) -> tuple[str, str]:
            return f"{name}:{start + at}", "\n".join(self._lines[at : at + self._spans.get(at, 1)])

        columns = table.columns(lambda at: self._cells[at :: self._width])
        return RawEvents(columns, self._origins, locate, self._unreadable)

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n") + self._following.split("\n", _LINES_PER_ROW)[:_LINES_PER_ROW]

    def _all_at_once(self) -> list[str] | None:
        """The fast way, for a block in which each line is one full row."""
        if len(self._text) > MESSAGE_SIZE or self._layout.separator == " ":
            return None
        unwanted = [[""] * self._width, self._layout.names]
        return self._with_quotes(unwanted) if '"' in self._text else self._without_quotes(unwanted)

    def _without_quotes(self, unwanted: list[list[str]]) -> list[str] | None:
        separator, text = self._layout.separator, f"\n{self._text}\n"
        if any(f"\n{separator.join(row)}\n" in text for row in unwanted):
            return None
        # Line ends become cells, which fall at even steps only if every row is full.
        cells = self._text.replace(separator, "\r").replace("\n", "\r\n\r").split("\r")
        ends = slice(self._width, None, self._width + 1)
        if len(cells) + 1 != self._count * ends.step or cells[ends] != ["\n"] * (self._count - 1):
            return None
        del cells[ends]
        return cells

    def _with_quotes(self, unwanted: list[list[str]]) -> list[str] | None:
        with suppress(csv.Error):
            rows = list(read_cells(self._lines[: self._count], self._layout.separator))
            full = len(rows) == self._count and set(map(len, rows)) == {self._width}
            if full and not any(row in rows for row in unwanted):
                return list(chain.from_iterable(rows))
        return None

    def _row_by_row(self) -> list[str]:
        cells: list[str] = []
        origins = []
        at = 0
        while at < self._count:
            try:
                if row := self._row(at):
                    cells += row
                    origins.append(at)
            except Unusable as problem:
                self._unreadable[at] = str(problem)
            at += self._spans.get(at, 1)
        self._origins, self.borrowed = origins, at - self._count
        return cells

    def _row(self, at: int) -> list[str] | None:
        """The row that starts at a line, or None for an empty one or a repeated header."""
        line, separator = self._lines[at], self._layout.separator
        if len(line) > MESSAGE_SIZE:
            raise Unusable(TOO_LARGE)
        row = self._quoted(at) if '"' in line or separator == " " else line.split(separator)
        if not "".join(row).strip(" \t\x1a") or row == self._layout.names:
            return None
        if len(row) == self._width:
            return row
        if not self._fits(row):
            raise Unusable(f"the row should have {self._width} fields, and has {len(row)}")
        return (row + [""] * self._width)[: self._width]

    def _fits(self, row: list[str]) -> bool:
        """Whether the row and the header differ only by empty cells at the end."""
        return not "".join(row[self._width :] + self._layout.names[len(row) :]).strip()

    def _quoted(self, at: int) -> list[str]:
        used = 0

        def lines() -> Iterator[str]:
            nonlocal used
            for used, line in enumerate(self._lines[at : at + _LINES_PER_ROW], 1):  # noqa: B007
                yield line + "\n"

        with suppress(csv.Error):
            row = next(read_cells(lines(), self._layout.separator))
            if used == 1:
                return row
            if self._fits(row):
                self._spans[at] = used
                return row
        # Exports that never quote have text such as `"Best" toy` in their cells.
        row = self._lines[at].split(self._layout.separator)
        if any(cell.startswith('"') and cell.count('"') % 2 for cell in row):
            raise Unusable("the row has a quote that is never closed")
        return row
