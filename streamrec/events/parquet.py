"""Parquet logs, read by DuckDB."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from streamrec.events.jsonlogs import Texts, object_log
from streamrec.events.limits import Unusable
from streamrec.events.mapping import Mapper
from streamrec.events.tables import ROWS, Log, Table
from streamrec.events.validation import RawEvents

_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_FILE = "FROM read_parquet($path, hive_partitioning = false) AS log"
_NESTED_ROWS = 2_000


def parquet_log(name: str, path: Path, mapper: Mapper) -> Log:
    schema = next(_query(path, f"DESCRIBE SELECT * {_FILE}"))
    names = [column[0] for column in schema]
    nested = any(kind.startswith(("STRUCT", "MAP")) or kind.endswith("]") for _, kind, *_ in schema)
    if nested or mapper.preset.unwrap:
        return object_log(name, lambda: _as_json(path), mapper)
    first = next(_query(path, f"SELECT COLUMNS(*)::VARCHAR {_FILE} LIMIT 1"), [()])
    table = Table(names, mapper, first[0], {})
    # Columns go by position, so that no name from the file becomes SQL.
    selection = ", ".join(f"#{at + 1}::VARCHAR" for at in table.used)

    def chunks() -> Iterator[RawEvents]:
        start = 0
        for rows in _query(path, f"SELECT {selection} {_FILE}"):
            cells = {at: [row[n] for row in rows] for n, at in enumerate(table.used)}
            yield table.typed_rows(name, start, cells)
            start += len(rows)

    return Log(str(table), chunks)


def _as_json(path: Path) -> Iterator[Texts]:
    start = 1
    for rows in _query(path, f"SELECT to_json(struct_pack(*COLUMNS(*))) {_FILE}", _NESTED_ROWS):
        yield range(start, start + len(rows)), [row[0] for row in rows]
        start += len(rows)


def _query(path: Path, sql: str, size: int = ROWS) -> Iterator[list[Any]]:
    # An absolute path can't be taken for a URL, nor an escaped one for a pattern.
    literal = glob.escape(str(path.resolve()))
    try:
        with duckdb.connect(config=_OFFLINE) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute(sql, {"path": literal})
            while rows := connection.fetchmany(size):
                yield rows
    except duckdb.Error as error:
        raise Unusable(f"it is not readable Parquet ({str(error).splitlines()[0]})") from None
