"""Progress bars for long work. They show only on a terminal."""

from tqdm import tqdm


def progress(what: str, total: int | None = None, unit: str = "events") -> tqdm:
    return tqdm(
        desc=what, total=total, unit=f" {unit}", unit_scale=True, disable=None, leave=False, delay=0.3
    )
