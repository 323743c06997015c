"""What logs with columns share: CSV, Parquet and data frames."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from streamrec.events.ids import is_missing
from streamrec.events.mapping import Mapper
from streamrec.events.validation import RawEvents

ROWS = 50_000
_CLOCK = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9.]+)? ?([AaPp][Mm])?")
Column = Callable[[int], Sequence[Any]]


class Log(NamedTuple):
    """An opened log: the mapping in words, and a way to read it from its start."""

    description: str
    chunks: Callable[[], Iterator[RawEvents]]


class Table:
    """The columns that were chosen from a header."""

    def __init__(
        self,
        names: Sequence[str],
        mapper: Mapper,
        first_row: Sequence[Any],
        presumed: dict[str, int],
    ) -> None:
        self._names = names
        self._chosen = mapper.for_columns(names, presumed)
        self._date = self._date_column(first_row)
        self.used = sorted(
            {at for places in self._chosen.values() for at in places} | {*self._date}
        )

    def __str__(self) -> str:
        names = {
            role: "|".join(self._names[at] for at in ats) for role, ats in self._chosen.items()
        }
        names["time"] = " + ".join([*(self._names[at] for at in self._date), names["time"]])
        return ", ".join(f"{role} = {name}" for role, name in names.items())

    def columns(self, column: Column) -> dict[str, Sequence[Any]]:
        columns = {role: _coalesced(list(map(column, ats))) for role, ats in self._chosen.items()}
        for at in self._date:
            pairs = zip(column(at), columns["time"], strict=True)
            columns["time"] = [f"{day} {clock}" for day, clock in pairs]
        return columns

    def typed_rows(self, name: str, start: int, cells: dict[int, list[Any]]) -> RawEvents:
        """For inputs that have no lines, where a position counts rows from 1."""

        def locate(row: int) -> tuple[str, str]:
            text = ", ".join(f"{self._names[at]}={cells[at][row]}" for at in self.used)
            return f"{name}:{start + row + 1}", text

        columns = self.columns(cells.__getitem__)
        return RawEvents(columns, range(len(columns["user"])), locate)

    def _date_column(self, row: Sequence[Any]) -> list[int]:
        """Where the day is, if the time column holds only the time of day."""
        at = self._chosen["time"][0]
        if at >= len(row) or not _CLOCK.fullmatch(str(row[at]).strip()):
            return []
        days = [at for at, name in enumerate(self._names) if re.search("(?i)date|^day$", name)]
        return days if len(days) == 1 else []


def _coalesced(choices: list[Sequence[Any]]) -> Sequence[Any]:
    values = choices[0]
    for spare in choices[1:]:
        values = [b if is_missing(a) else a for a, b in zip(values, spare, strict=True)]
    return values
