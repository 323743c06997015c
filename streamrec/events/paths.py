"""Paths into nested objects, such as `properties.products.product_id`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from streamrec.events.ids import is_missing

Path = tuple[str, ...]
# The nodes from an object down to one value: one more than its path has steps.
Trail = tuple[Any, ...]
# Paths are cached, so keys that are no names must not be kept whole.
_KEY_LENGTH = 200


def parse_path(text: str) -> Path:
    """`items[].id`, `items[*].id` and `items.id` are the same; so are `items[0]` and `items.0`."""
    plain = re.sub(r"\[\*?\]", "", text.removeprefix("$."))
    return tuple(re.sub(r"\[([0-9]+)\]", r".\1", plain).split("."))


def trails(path: Path, trail: Trail) -> Iterator[Trail]:
    """Every way to the end of a path, one for each element of each list on the way."""
    while True:
        node, rest = trail[-1], path[len(trail) - 1 :]
        if isinstance(node, list) and not (rest and rest[0].isdecimal()):
            for element in node:
                yield from trails(path, (*trail[:-1], element))
            return
        if not rest:
            yield trail
            return
        if isinstance(node, dict) and rest[0] in node:
            trail = (*trail, node[rest[0]])
        elif isinstance(node, list):
            trail = (*trail, _value(node, rest[:1]))
        else:
            trail = (*trail, *[node] * (len(rest) - 1), _value(node, rest))


def first_value(paths: Sequence[Path], along: Path, trail: Trail) -> Any:
    """The value at the first path that has one, within the list elements that `trail` chose."""
    value = None
    for path in paths:
        shared = _shared_steps(path, along)
        value = _value(trail[shared], path[shared:])
        if not is_missing(value):
            break
    return value


@lru_cache(1024)
def _shared_steps(one: Path, other: Path) -> int:
    steps = 0
    while steps < min(len(one), len(other)) and one[steps] == other[steps]:
        steps += 1
    return steps


def _value(node: Any, path: Path) -> Any:
    """A list that the item's path did not go through is returned as it is."""
    for depth, step in enumerate(path):
        if isinstance(node, dict):
            if step not in node:
                return node.get(".".join(path[depth:]))
            node = node[step]
        elif not isinstance(node, list):
            return None
        elif step.isdecimal():
            node = node[int(step)] if int(step) < len(node) else None
        else:
            return node
    return node


def leaf_paths(node: Any, path: Path = ()) -> Iterator[Path]:
    """The path of every plain value. The first element of a list stands for the others."""
    while isinstance(node, list):
        node = node[0] if node else None
    if not isinstance(node, dict):
        yield path
        return
    for key, child in node.items():
        if isinstance(child, dict | list):
            yield from leaf_paths(child, (*path, key[:_KEY_LENGTH]))
        else:
            yield (*path, key[:_KEY_LENGTH])


def depth(node: Any) -> int:
    levels, level = 0, [node]
    while level := [each for each in level if isinstance(each, dict | list)]:
        levels += 1
        level = [c for each in level for c in (each.values() if isinstance(each, dict) else each)]
    return levels
