"""JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from streamrec.events.limits import MESSAGE_SIZE, Unusable
from streamrec.events.mapping import Mapper, describe
from streamrec.events.objects import ObjectReader, parse_all, parse_json
from streamrec.events.tables import Log
from streamrec.events.text import BLOCK, TextFile
from streamrec.events.validation import RawEvents

# JSON texts, and the line at which each starts.
Texts = tuple[Sequence[int], Sequence[str]]
_SAMPLE = 1_000
_BETWEEN = re.compile(r"[\s,\[\]]*")


def json_log(name: str, file: TextFile, head: Sequence[str], mapper: Mapper) -> Log:
    lines = [line.strip() for line in head[:_SAMPLE] if line.strip()]
    whole = [line for line in lines if line.startswith("{") and line.endswith("}")]
    one_a_line = lines[0].startswith("{") and 2 * len(whole) >= len(lines)
    return object_log(name, lambda: _lines(file) if one_a_line else _values(file), mapper)


def object_log(name: str, read: Callable[[], Iterator[Texts]], mapper: Mapper) -> Log:
    reader = ObjectReader(mapper)
    sample = islice((text for _, texts in read() for text in texts), _SAMPLE)
    parsed: list[Any] = parse_all(list(sample), parse_json)
    if not parsed or all(isinstance(each, Unusable) for each in parsed):
        raise parsed[0] if parsed else Unusable("it is empty")
    mapping = reader.settle(parsed)

    def extract(lines: Sequence[int], texts: Sequence[str]) -> RawEvents:
        objects = parse_all(texts, parse_json)
        return reader.extract(objects, lambda at: (f"{name}:{lines[at]}", texts[at]))

    return Log(describe(mapping), lambda: (extract(*texts) for texts in read()))


def _lines(file: TextFile) -> Iterator[Texts]:
    start = 1
    for block in file.blocks():
        filled = [at for at, line in enumerate(block) if line.strip()]
        yield [start + at for at in filled], [block[at].rstrip(", \t") for at in filled]
        start += len(block)


def _values(file: TextFile) -> Iterator[Texts]:
    """The elements of an array, or objects that follow one another, however they are indented."""
    skip = json.JSONDecoder(parse_int=str).raw_decode
    text, line = "", 1
    with file.open() as stream:
        while more := stream.read(BLOCK):
            text += more
            lines, texts, done = [], [], 0
            while True:
                start = _BETWEEN.match(text, done).end()  # type: ignore[union-attr]
                line += text.count("\n", done, start)
                try:
                    done = skip(text, start)[1]
                except (ValueError, RecursionError):
                    break
                lines.append(line)
                texts.append(text[start:done])
                line += texts[-1].count("\n")
            yield lines, texts
            text = text[start:]
            if len(text) > MESSAGE_SIZE:
                break
        # Past a broken value there is no telling where the next starts, unless the file was cut.
        if text and (stream.read(1) or _goes_on(text)):
            raise Unusable(f"the JSON value that starts on line {line} is broken or too large")
    if text:
        yield [line], [text]


def _goes_on(text: str) -> bool:
    return text.rstrip().endswith("]") or bool(re.search(r"\}\s*,?\s*\{", text))
