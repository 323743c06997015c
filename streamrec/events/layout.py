"""How a delimited file is laid out: its separator, its header and where the rows start."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streamrec.events.limits import Unusable
from streamrec.events.mapping import Mapper
from streamrec.events.times import looks_like_time

# In order of preference, where several fit.
SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_SAMPLE_LINES = 100
_SAMPLE_WIDTH = 50_000
Rows = dict[int, list[str]]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    # How many lines come before the rows.
    skip: int
    first_row: list[str]


def read_cells(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == "::":
        return (line.split(separator) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def find_layout(lines: Sequence[str], mapper: Mapper) -> Layout:
    filled = ((at, line[:_SAMPLE_WIDTH]) for at, line in enumerate(lines) if line.strip(" \t,;|"))
    sample = dict(pair for pair, _ in zip(filled, range(_SAMPLE_LINES), strict=False))
    if not sample:
        raise Unusable("it is empty")
    splits = {separator: _split(sample, separator) for separator in SEPARATORS}
    scores = {
        (separator, at): mapper.recognises(cells)
        for separator, rows in splits.items()
        for at, cells in rows.items()
    }
    # Padding aside, a title has fewer cells than the header, and so names fewer roles.
    separator, at = max(scores, key=lambda key: scores[key] * (key[0] != " " or scores[key] > 2))
    if scores[separator, at] > 1 and len(splits[separator][at]) > 1:
        return _under_header(splits[separator], separator, at)
    return _by_shape(splits)


def _split(sample: dict[int, str], separator: str) -> Rows:
    rows = {}
    for at, line in sample.items():
        try:
            rows[at] = [cell.strip() for cell in next(read_cells([line], separator))]
        except csv.Error:
            rows[at] = line.split(separator)
    return rows


def _by_shape(splits: dict[str, Rows]) -> Layout:
    """For unknown column names or none: the separator that cuts most lines into equal parts."""
    shapes = {}
    for separator, rows in splits.items():
        widths = Counter(len(cells) for cells in rows.values() if len(cells) > 1)
        if widths and not (separator == " " and shapes):
            shapes[separator] = widths.most_common(1)[0]
    if not shapes:
        raise Unusable("it is not CSV, TSV, JSON or Parquet: its first lines have no separator")
    separator = max(shapes, key=lambda each: (shapes[each][1], shapes[each][0] > 2))
    rows = {at: row for at, row in splits[separator].items() if len(row) == shapes[separator][0]}
    start = next((at for at, row in rows.items() if _is_data(row)), None)
    above = [at for at, row in rows.items() if (start is None or at < start) and _is_names(row)]
    if above:
        return _under_header(rows, separator, above[0 if start is None else -1])
    first = next(iter(rows.values())) if start is None else rows[start]
    return Layout(separator, _unnamed_columns(first, separator), 0, first)


def _under_header(rows: Rows, separator: str, header: int) -> Layout:
    first = next((row for at, row in rows.items() if at > header), [])
    return Layout(separator, rows[header], header + 1, first)


def _is_data(row: list[str]) -> bool:
    return sum(map(bool, row)) > 2 and any(
        cell[:1].isdigit() or looks_like_time(cell) for cell in row
    )


def _is_names(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and not any(cell[:1].isdigit() for cell in row)


def _unnamed_columns(row: list[str], separator: str) -> list[str]:
    """Names that show a column's position and first value, and its role in the usual layouts."""
    timed = separator == "::" or looks_like_time(row[-1])
    rated = len(row) == 4 and row[2].replace(".", "", 1).isdigit() and len(row[2]) <= 4
    roles = ["column"] * len(row)
    if timed and (rated or len(row) == 3):
        roles = ["user", "item", *["rating"] * rated, "time"]
    return [
        f"{role} (column {at}: {cell[:24]})" if role != "column" else f"column {at} ({cell[:24]})"
        for at, (role, cell) in enumerate(zip(roles, row, strict=True), 1)
    ]
