"""Every user's list as JSON Lines or CSV."""

import csv
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from streamrec.errors import StreamrecError
from streamrec.progress import progress
from streamrec.serving.results import Recommendations

Lists = Iterable[tuple[str, Recommendations]]
# A spreadsheet runs a cell that starts like a formula. A plain negative number is none.
_FORMULA = re.compile(r"[=+@\uff1d\uff0b\uff0d\uff20]|-(?![0-9]+\Z)")


@contextmanager
def destination(path: Path) -> Iterator[IO[str]]:
    """`-` is standard output. A file is replaced only if all goes well."""
    if str(path) == "-":
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        yield sys.stdout
        return
    # A pipe or a device is written in place.
    special = path.exists() and not path.is_file()
    target = path.resolve()
    draft = path if special else target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("w", encoding="utf-8", newline="") as out:
            yield out
            if not special:
                out.flush()
                os.fsync(out.fileno())
        if not special:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise StreamrecError(f"Cannot write {path}: {error.strerror}") from None
    finally:
        if not special:
            draft.unlink(missing_ok=True)


def with_progress(lists: Lists) -> Lists:
    with progress("Exporting", unit="users") as bar:
        for pair in lists:
            bar.update()
            yield pair


def write_json_lines(lists: Lists, out: IO[str]) -> None:
    """A line for each user."""
    for user, listed in lists:
        out.write(msgspec.json.encode({"user": user, **listed.as_json()}).decode() + "\n")


def write_csv(lists: Lists, out: IO[str], first_rank: int = 1) -> None:
    """A row for each item of each list."""
    # Ids are always quoted, so that none falls apart where `;` or a tab is taken as the separator.
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    out.write("user,rank,item,score,source\n")
    for user, listed in lists:
        writer.writerows(
            (_inert(user), rank, _inert(item), score, source)
            for rank, (item, score, source) in enumerate(listed, first_rank)
        )


def _inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text
