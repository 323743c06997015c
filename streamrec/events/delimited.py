"""CSV, TSV and MovieLens logs."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat

from streamrec.events.layout import Layout, find_layout, read_cells
from streamrec.events.limits import MESSAGE_SIZE, Unusable
from streamrec.events.mapping import Mapper
from streamrec.events.objects import TOO_LARGE
from streamrec.events.tables import Log, Table
from streamrec.events.text import TextFile
from streamrec.events.validation import RawEvents

# A quote that is still open after this many lines is a stray one.
_LINES_PER_ROW = 200


def delimited_log(name: str, file: TextFile, head: Sequence[str], mapper: Mapper) -> Log:
    layout = find_layout(head, mapper)
    table = Table(layout.names, mapper, layout.first_row)

    def chunks() -> Iterator[RawEvents]:
        blocks = file.blocks()
        lines, start = next(blocks)[layout.skip :], layout.skip + 1
        while True:
            following = next(blocks, None)
            block = _Block(layout, lines, following or [])
            yield block.raw(table, name, start)
            if following is None:
                return
            lines, start = following[block.borrowed :], start + len(lines) + block.borrowed

    return Log(str(table), chunks)


class _Block:
    """Lines cut into cells. The last row may borrow lines from the next block."""

    def __init__(self, layout: Layout, lines: list[str], following: list[str]) -> None:
        self._layout = layout
        self._width = len(layout.names)
        self._lines = lines + following[:_LINES_PER_ROW]
        self._unreadable: dict[int, str] = {}
        self._spans: dict[int, int] = {}
        self.borrowed = 0
        self._origins: Sequence[int] = range(len(lines))
        self._cells = self._plain(lines) or self._row_by_row(len(lines))

    def raw(self, table: Table, name: str, start: int) -> RawEvents:
        lines, spans = self._lines, self._spans

        def locate(at: int) -> tuple[str, str]:
            return f"{name}:{start + at}", "\n".join(lines[at : at + spans.get(at, 1)])

        columns = table.columns(lambda at: self._cells[at :: self._width])
        return RawEvents(columns, self._origins, locate, self._unreadable)

    def _plain(self, lines: list[str]) -> list[str] | None:
        """The fast way, for full rows without quotes."""
        separator = self._layout.separator
        if set(map(str.count, lines, repeat(separator))) != {self._width - 1}:
            return None
        text = "\n".join(lines)
        blank = separator * (self._width - 1)
        if '"' in text or blank in lines or len(text) > MESSAGE_SIZE or separator == " ":
            return None
        return text.replace(separator, "\n").split("\n")

    def _row_by_row(self, count: int) -> list[str]:
        cells: list[str] = []
        origins = []
        at = 0
        while at < count:
            try:
                if row := self._row(at):
                    cells += row
                    origins.append(at)
            except Unusable as problem:
                self._unreadable[at] = str(problem)
            at += self._spans.get(at, 1)
        self._origins, self.borrowed = origins, at - count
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
            raise Unusable(f"the row has {len(row)} fields where {self._width} are expected")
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
