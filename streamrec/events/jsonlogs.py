"""JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from streamrec.events.limits import MESSAGE_SIZE, Unusable
from streamrec.events.mapping import Mapper, describe
from streamrec.events.objects import ObjectReader
from streamrec.events.parsing import parse_all, parse_json
from streamrec.events.tables import Log
from streamrec.events.text import BLOCK, TextFile
from streamrec.events.validation import RawEvents

# JSON texts, and the line at which each starts.
Texts = tuple[Sequence[int], Sequence[str]]
_SAMPLE = 1_000
_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_VALUE = re.compile(r"[^\s,\[\]]")
_skip_value = json.JSONDecoder(parse_int=str).raw_decode


def looks_like_json(head: Sequence[str]) -> bool:
    return _one_a_line(head) or bool(_START.match("\n".join(head[:_SAMPLE])))


def json_log(name: str, file: TextFile, head: Sequence[str], mapper: Mapper) -> Log:
    read = _lines if _one_a_line(head) else _values
    return object_log(name, lambda: read(file), mapper)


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


def _one_a_line(head: Sequence[str]) -> bool:
    lines = [line.strip() for line in head[:_SAMPLE] if line.strip()]
    whole = sum(bool(_START.match(line)) and line[0] + line[-1] == "{}" for line in lines)
    return 2 * whole >= len(lines) > 0 and not lines[0].startswith("[")


def _lines(file: TextFile) -> Iterator[Texts]:
    start = 1
    for text in file.blocks():
        block = text.split("\n")
        filled = [at for at, line in enumerate(block) if line.strip()]
        yield [start + at for at in filled], [block[at] for at in filled]
        start += len(block)


def _values(file: TextFile) -> Iterator[Texts]:
    """The elements of an array, or objects that follow one another, however they are indented."""
    text, line = "", 1
    with file.open() as stream:
        while len(text) <= MESSAGE_SIZE and (more := stream.read(BLOCK)):
            lines, texts, text, line = _whole_values(text + more, line)
            yield lines, texts
        # Past a broken value there is no telling where the next one starts.
        if text and (stream.read(1) or not _is_cut_off(text)):
            raise Unusable(f"the JSON value that starts on line {line} is broken or too large")
    if text:
        yield [line], [text]


def _whole_values(text: str, line: int) -> tuple[list[int], list[str], str, int]:
    """The lines and texts of the values that parse, then the rest and its line."""
    lines: list[int] = []
    texts: list[str] = []
    end = 0
    while True:
        start = found.start() if (found := _VALUE.search(text, end)) else len(text)
        line += text.count("\n", end, start)
        try:
            end = _skip_value(text, start)[1]
        except (ValueError, RecursionError):
            return lines, texts, text[start:], line
        lines.append(line)
        texts.append(text[start:end])
        line += texts[-1].count("\n")


def _is_cut_off(text: str) -> bool:
    try:
        _skip_value(text.rstrip())
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or len(error.doc) - error.pos <= len("false")
    except RecursionError:
        pass
    return False
