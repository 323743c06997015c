"""A log file as lines of text."""

import codecs
import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import chardet

from streamrec.errors import SettingsError
from streamrec.events.limits import MESSAGE_SIZE

# Characters read at a time, which bounds a batch.
BLOCK = 2**18
_SAMPLE = 4 * 2**20
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class TextFile(NamedTuple):
    """A file that can be read from its start any number of times."""

    path: Path
    encoding: str

    def open(self) -> IO[str]:
        # Bytes that don't decode matter only in an id, where the validator finds them.
        return io.TextIOWrapper(open_bytes(self.path), self.encoding, "surrogateescape")

    def blocks(self) -> Iterator[str]:
        """Whole lines, without the last line end. An overlong line is cut just past the limit."""
        with self.open() as text:
            while block := text.read(BLOCK):
                block += (rest := text.readline(MESSAGE_SIZE + 1))
                while rest and not rest.endswith("\n"):
                    rest = text.readline(BLOCK)
                yield block.removesuffix("\n")


def text_file(path: Path, encoding: str | None) -> TextFile:
    if encoding:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise SettingsError(
                f"Fix the setting input.encoding: {encoding!r} is unknown"
            ) from None
        return TextFile(path, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    with open_bytes(path) as stream:
        found = chardet.detect(
            stream.read(_SAMPLE), max_bytes=_SAMPLE, include_encodings=_ENCODINGS
        )
    # A plain start says nothing about the rest, which is most likely UTF-8.
    return TextFile(path, (found["encoding"] or "ascii").replace("ascii", "utf-8"))


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]
