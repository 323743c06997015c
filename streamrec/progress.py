"""Progress bars for long work. They show only on a terminal."""

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

Batch = TypeVar("Batch", bound=Sized)


def progress(what: str, total: int | None = None, unit: str = "events") -> tqdm:
    return tqdm(
        desc=what,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        disable=None,
        leave=False,
        delay=0.3,
    )


def counted(what: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Passes batches through, with a bar that counts their events."""
    with progress(what) as bar:
        for batch in batches:
            bar.update(len(batch))
            yield batch
