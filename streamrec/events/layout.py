"""How a delimited file is laid out: its separator, its header and where the rows start."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from streamrec.events.limits import Unusable
from streamrec.events.mapping import Mapper
from streamrec.events.times import looks_like_time

# In order of preference, where several fit.
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_SAMPLE_LINES = 100
_SAMPLE_WIDTH = 50_000
Rows = dict[int, list[str]]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    # How many lines come before the rows.
    skip: int
    first_row: list[str]
    # Without a header, the roles that the usual layouts give to columns.
    presumed: dict[str, int]


def read_cells(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == "::":
        return (line.split(separator) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def find_layout(lines: Sequence[str], mapper: Mapper) -> Layout:
    filled = ((at, line[:_SAMPLE_WIDTH]) for at, line in enumerate(lines) if line.strip(" \t,;|"))
    sample = dict(islice(filled, _SAMPLE_LINES))
    if not sample:
        raise Unusable("it is empty")
    splits = {separator: _split(sample, separator) for separator in _SEPARATORS}
    headers = sorted(_headers(splits, mapper), key=lambda header: -header[0])
    for _, separator, at in headers:
        if not any(map(looks_like_time, splits[separator][at])):
            return _under_header(splits[separator], separator, at)
    return _by_shape(splits)


def _headers(splits: dict[str, Rows], mapper: Mapper) -> Iterator[tuple[int, str, int]]:
    """Lines that name several roles, and how many."""
    for separator, rows in splits.items():
        # Any title has spaces in it, so those need more proof.
        least = 3 if separator == " " else 2
        for at, cells in rows.items():
            if len(cells) >= least and (roles := mapper.recognises(cells)) >= least:
                yield roles, separator, at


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
    shapes: dict[str, tuple[int, int]] = {}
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
    names = [f"column {at} ({cell[:24]})" for at, cell in enumerate(first, 1)]
    return Layout(separator, names, 0, first, _usual_layout(first, separator))


def _under_header(rows: Rows, separator: str, header: int) -> Layout:
    first = next((row for at, row in rows.items() if at > header), [])
    return Layout(separator, rows[header], header + 1, first, {})


def _is_data(row: list[str]) -> bool:
    return sum(map(bool, row)) > 2 and any(
        cell[:1].isdigit() or looks_like_time(cell) for cell in row
    )


def _is_names(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and not any(cell[:1].isdigit() for cell in row)


def _usual_layout(row: list[str], separator: str) -> dict[str, int]:
    """User, item and time; or as MovieLens has it, with a rating before the time."""
    if separator != "::" and not looks_like_time(row[-1]):
        return {}
    if len(row) == 4 and re.fullmatch("[0-9]{1,2}([.,][0-9]+)?", row[2]):
        return {"user": 0, "item": 1, "rating": 2, "time": 3}
    return {"user": 0, "item": 1, "time": 2} if len(row) == 3 else {}
