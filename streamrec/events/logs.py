"""Log files and data frames, as batches of events."""

import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from streamrec.errors import InputError
from streamrec.events.batch import EventBatch
from streamrec.events.delimited import delimited_log
from streamrec.events.jsonlogs import json_log, looks_like_json
from streamrec.events.limits import Unusable
from streamrec.events.mapping import Mapper
from streamrec.events.settings import InputSettings
from streamrec.events.survey import date_order, number_spelling
from streamrec.events.tables import ROWS, Log, Table
from streamrec.events.text import open_bytes, text_file
from streamrec.events.times import TimeReader
from streamrec.events.validation import RawEvents, validate

_OTHER_FORMATS = {
    b"PK\3\4": "a zip archive or a spreadsheet: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet: save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it, or pipe it to -",
    b"\xfd7zX": "compressed with xz: unpack it, or pipe it to -",
    b"BZh9": "compressed with bzip2: unpack it, or pipe it to -",
}
# Batches without an event wait for one, so that a log that is all unusable yields nothing.
_HELD_BATCHES = 3


def read_logs(
    paths: Sequence[str | Path],
    settings: InputSettings,
    *,
    ratings: bool = False,
    notify: Callable[[str], None] = lambda _: None,
) -> Iterator[EventBatch]:
    """Batches of bounded size, in file order. `-` is standard input.

    `notify` is told each file's mapping. Every file is mapped before the first batch.
    """
    mapper = Mapper(settings, ratings)
    with ExitStack() as copies:
        logs = []
        for path in paths:
            name = name_of(path)
            with reading(name):
                log = open_log(path, copies, settings.encoding, mapper)
            notify(f"{name}: {log.description}")
            logs.append((name, log))
        for name, log in logs:
            with reading(name):
                yield from _batches(log, settings, mapper)


def read_frame(
    frame: Any, settings: InputSettings, *, ratings: bool = False
) -> Iterator[EventBatch]:
    """Like `read_logs`, for a pandas or Polars frame."""
    mapper = Mapper(settings, ratings)
    labels = list(frame.columns)

    def cells(at: int, start: int, stop: int) -> list[Any]:
        by_position = (
            frame.iloc[start:stop, at] if hasattr(frame, "iloc") else frame[start:stop, at]
        )
        return by_position.to_list()

    def chunks() -> Iterator[RawEvents]:
        for start in range(0, len(frame), ROWS):
            used = {at: cells(at, start, start + ROWS) for at in table.used}
            yield table.typed_rows("frame", start, used)

    with reading("the frame"):
        first = [cell for at in range(len(labels)) for cell in cells(at, 0, 1)]
        table = Table([str(label) for label in labels], mapper, first, {})
        yield from _batches(Log(str(table), chunks), settings, mapper)


def name_of(path: str | Path) -> str:
    return "stdin" if str(path) == "-" else str(path)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever makes a file unreadable into an error that names it."""
    try:
        yield
    except Unusable as problem:
        raise InputError(f"Cannot read {name}: {problem}") from None
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', '') or error}") from None


def _rereadable(path: str | Path, copies: ExitStack) -> Path:
    """A pipe is copied to disk, because dates may need a second pass."""
    if str(path) != "-" and Path(path).is_file():
        return Path(path)
    source = sys.stdin.buffer if str(path) == "-" else copies.enter_context(open(path, "rb"))  # noqa: SIM115
    copy = copies.enter_context(NamedTemporaryFile(prefix="streamrec-"))  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.flush()
    return Path(copy.name)


def open_log(source: str | Path, copies: ExitStack, encoding: str | None, mapper: Mapper) -> Log:
    """A file of any format, which can be read for as long as `copies` is open."""
    name, path = name_of(source), _rereadable(source, copies)
    with open_bytes(path) as stream:
        magic = stream.read(4)
    if magic in _OTHER_FORMATS:
        raise Unusable(f"it is {_OTHER_FORMATS[magic]}")
    if magic == b"PAR1":
        from streamrec.events.parquet import parquet_log

        return parquet_log(name, path, mapper)
    file = text_file(path, encoding)
    head = next(file.blocks(), "").split("\n")
    log = (json_log if looks_like_json(head) else delimited_log)(name, file, head, mapper)
    remark = "" if file.encoding.lower().startswith("utf-8") else f"; read as {file.encoding}"
    return Log(log.description + remark, log.chunks)


def _batches(log: Log, settings: InputSettings, mapper: Mapper) -> Iterator[EventBatch]:
    chunks = (raw for raw in log.chunks() if raw.origins or raw.unreadable or raw.ignored)
    first = next(chunks, None)
    if first is None:
        raise Unusable("it has no rows")
    spelling = settings.time_format or number_spelling(first)
    reader = TimeReader(spelling, settings.timezone, cache(lambda: date_order(log.chunks())))
    batches = (validate(raw, mapper, reader) for raw in chain([first], chunks))
    held: list[EventBatch] = []
    cause = None
    for batch in batches:
        if len(batch) or batch.removals:
            yield from chain(held, [batch], batches)
            return
        cause = cause or _cause(batch, first)
        held.append(batch)
        if len(held) > _HELD_BATCHES:
            yield held.pop(0)
    raise Unusable(f"no row is usable with {log.description}: {cause}")


def _cause(batch: EventBatch, raw: RawEvents) -> str:
    if len(batch.rejected) <= batch.ignored:
        kinds = Counter(str(kind)[:40] for kind in raw.columns.get("type", ()))
        found = ", ".join(kind for kind, _ in kinds.most_common(10))
        return f"input.events lists none of its event types ({found})"
    reason = Counter(each.reason for each in batch.rejected).most_common(1)[0][0]
    example = next(each for each in batch.rejected if each.reason == reason)
    return f"{reason}, as in {example.position}: {example.content[:120]!r}"
