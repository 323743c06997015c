"""The backup file: one gzip stream, whose checksum covers it all. docs/backup.md has the layout."""

import gzip
import re
import zlib
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from streamrec.engine.ids import Ids
from streamrec.engine.log import Events, Log
from streamrec.engine.tombstones import Tombstones, tombstone_code
from streamrec.errors import InputError
from streamrec.store.backup import Backup
from streamrec.store.catalogue import Record
from streamrec.store.snapshot import Notes

VERSION = 1
_COLUMNS = list(map(np.dtype, ("<u4", "<u4", "<i8")))  # users, items, times
_UNREADABLE = OSError, EOFError, zlib.error


class _Contents(msgspec.Struct):
    events: int
    notes: Notes
    catalogue: dict[str, Record]
    users: list[str]
    items: list[str]


def write_backup(backup: Backup, out: IO[bytes]) -> None:
    log, events = backup.log, backup.log.events()
    contents = _Contents(
        len(events.times), backup.notes, backup.catalogue, log.users.names, log.items.names
    )
    with gzip.GzipFile(filename="", mode="wb", compresslevel=1, fileobj=out) as packed:
        packed.write(b"streamrec backup %d\n" % VERSION)
        packed.write(msgspec.json.encode(contents) + b"\n")
        for column, dtype in zip(events, _COLUMNS, strict=True):
            packed.write(column.astype(dtype).tobytes())


def read_backup(source: IO[bytes], name: str) -> Backup:
    """Reads and checks the whole file."""
    try:
        with gzip.GzipFile(fileobj=source, mode="rb") as packed:
            version = _version(packed)
            if version is None:
                raise InputError(f"{name} is not a backup: name a file from `streamrec backup`")
            if version != VERSION:
                raise InputError(
                    f"{name} is a backup of format {version}, and this release reads "
                    f"format {VERSION}: upgrade streamrec"
                )
            line, columns = packed.readline(), packed.read()
        return _decoded(msgspec.json.decode(line, type=_Contents), columns)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{name} holds something that this release does not know ({error}): upgrade streamrec"
        ) from None
    except (*_UNREADABLE, ValueError, OverflowError, msgspec.DecodeError) as error:
        raise InputError(f"{name} is damaged ({error}): use another copy") from None


def refuse_other_file(path: Path) -> None:
    """A backup replaces an earlier backup, but not a log that was named by mistake."""
    if path.is_file() and path.stat().st_size:
        try:
            with gzip.GzipFile(path) as packed:
                if _version(packed) is not None:
                    return
        except _UNREADABLE:
            pass
        raise InputError(f"{path} exists and is not a backup: name another file, or delete it")


def _version(packed: gzip.GzipFile) -> int | None:
    try:
        found = re.fullmatch(rb"streamrec backup (\d+)\n", packed.readline(40))
    except gzip.BadGzipFile:
        return None
    return int(found[1]) if found else None


def _decoded(contents: _Contents, data: bytes) -> Backup:
    count, notes = contents.events, contents.notes
    ends = np.cumsum([0, *(dtype.itemsize * count for dtype in _COLUMNS)])
    if ends[-1] != len(data):
        raise ValueError(f"it does not hold the {count:,} events that it announces")
    columns = zip(_COLUMNS, ends, strict=False)
    events = Events(*(np.frombuffer(data, t, count, at).astype(np.int64) for t, at in columns))
    log = Log(Ids("user", contents.users), Ids("item", contents.items), [events])
    for ids, numbers in ((log.users, events.users), (log.items, events.items)):
        if len(ids) != len(ids.names) or numbers.max(initial=-1) >= len(ids):
            raise ValueError(f"its {ids.role} ids do not match its events")
    # Both raise ValueError for text that is no key or code.
    tombstone_code(notes.key, "user", None)
    Tombstones(notes.key, notes.tombstones)
    return Backup(notes, log, contents.catalogue)
