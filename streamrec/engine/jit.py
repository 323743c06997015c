"""How kernels are compiled, and the scratch memory that they borrow."""

import threading
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamrec.models import ties

Array = NDArray[Any]

# Without the GIL, a long kernel stops neither the lease's renewal nor Kafka's I/O thread.
_KERNEL: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
kernel = numba.njit(**_KERNEL)
# For sums that may be taken in any order, which lets them use vectors.
loose_kernel = numba.njit(**_KERNEL, fastmath={"reassoc", "contract"})
# For functions that only kernels call; leaving out the wrappers shortens compilation.
helper = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)

pair_hash = helper(ties.pair_hash)
tie_rank = helper(ties.tie_rank)

_scratch = threading.local()


def scratch(name: str, size: int, dtype: DTypeLike) -> Array:
    """This thread's zeroed array of that name. A kernel that writes to it zeroes it again."""
    held = getattr(_scratch, name, None)
    if held is None or len(held) < size:
        held = np.zeros(size + size // 4 + 16, dtype)
        setattr(_scratch, name, held)
    return held[:size]


def grown(array: Array, size: int, fill: Any = 0) -> Array:
    """`array` if it has `size` rows, or else a copy with room to spare."""
    if len(array) >= size:
        return array
    larger = np.full((size + size // 4 + 16, *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger
