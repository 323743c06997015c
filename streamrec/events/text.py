"""A log file as lines of text."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from charset_normalizer import from_bytes

from streamrec.errors import SettingsError
from streamrec.events.limits import MESSAGE_SIZE, Unusable

# Characters read at a time, which bounds a batch.
BLOCK = 2**20
_SAMPLE = 4 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


class TextFile(NamedTuple):
    """A file that can be read from its start any number of times."""

    path: Path
    encoding: str

    def open(self) -> IO[str]:
        # Bytes that don't decode matter only in an id, where the validator finds them.
        text = io.TextIOWrapper(open_bytes(self.path), self.encoding, "surrogateescape")
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text

    def blocks(self) -> Iterator[list[str]]:
        """Lines without their ends. One past the size limit is cut, and still past it."""
        with self.open() as text:
            while block := text.read(BLOCK):
                block += (rest := text.readline(MESSAGE_SIZE + 1))
                while rest and not rest.endswith("\n"):
                    rest = text.readline(BLOCK)
                yield block.removesuffix("\n").split("\n")


def text_file(path: Path, encoding: str | None) -> TextFile:
    if encoding:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise SettingsError(
                f"Fix the setting input.encoding: {encoding!r} is unknown"
            ) from None
        return TextFile(path, encoding)
    with open_bytes(path) as stream:
        sample = stream.read(_SAMPLE) + stream.readline(MESSAGE_SIZE)
    # A sample that ends at a line's end must not end inside a UTF-16 character.
    sample = sample.removesuffix(b"\n") if len(sample) % 2 else sample
    match = from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None:
        raise Unusable("it is not UTF-8, UTF-16 or Windows-1252 text: set input.encoding")
    return TextFile(path, match.encoding)


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]
