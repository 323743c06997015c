"""The credible bound γ that ranks an item's neighbours, as the odds γ / (1 − γ).

One exact bound costs about 1 µs, too much for every pair. The odds are the ratio of the Beta
distribution's parameters times a factor that changes slowly, so the factor is interpolated on a
grid, and the exact bound is computed only where the estimate is too close to call.
"""

from typing import NamedTuple

import numba
import numpy as np
from llvmlite import binding
from numba.extending import get_cython_function_address
from scipy import special

from streamrec.engine.jit import Array
from streamrec.models.settings import PknnSettings

# The grid has every whole number below this, and beyond it steps of one sixteenth.
_DENSE = 32

# Calling SciPy by symbol, not by address, lets Numba cache the kernels that use it.
binding.add_symbol(
    "streamrec_betaincinv",
    get_cython_function_address("scipy.special.cython_special", "__pyx_fuse_0betaincinv"),
)
_betaincinv = numba.types.ExternalFunction(
    "streamrec_betaincinv", numba.float64(numba.float64, numba.float64, numba.float64, numba.intc)
)


class Grid(NamedTuple):
    """Estimates for up to `len(place) - 1` hits and misses, within a relative `error`."""

    place: Array
    factors: Array
    ceiling: Array  # by hits: odds never exceed this over (misses + b)
    a: float
    b: float
    q: float
    error: float


def make_grid(settings: PknnSettings, most_users: int) -> Grid:
    steps = list(range(_DENSE + 1))
    while steps[-2] <= most_users:
        steps.append(steps[-1] + steps[-1] // 16)
    nodes = np.array(steps)
    place = np.interp(np.arange(nodes[-2] + 1), nodes, np.arange(len(nodes)))
    factors = _factors(settings, nodes)
    # Interpolation is worst midway between nodes. Every third of those points shows how bad.
    middles = ((nodes[:-2] + nodes[1:-1]) // 2)[::3]
    low, share = place[middles].astype(np.int64), place[middles] % 1
    across = factors[:, low] * (1 - share) + factors[:, low + 1] * share
    estimates = across[low] * (1 - share[:, None]) + across[low + 1] * share[:, None]
    error = 3 * np.abs(estimates / _factors(settings, middles) - 1).max() + 1e-12
    highest = np.maximum(factors[:-1], factors[1:]).max(axis=1)
    ceiling = (np.arange(len(place)) + settings.a) * highest[place.astype(np.int64)] * (1 + error)
    return Grid(place, factors, ceiling, *map(float, (settings.a, settings.b1, settings.q, error)))


def _factors(settings: PknnSettings, counts: Array) -> Array:
    a, b = counts[:, None] + settings.a, counts + settings.b1
    bounds = special.betaincinv(a, b, settings.q)
    return bounds / (1 - bounds) * b / a


@numba.njit(inline="always")
def estimate(grid: Grid, hits: int, misses: int) -> float:
    x, y = grid.place[hits], grid.place[misses]
    row, column = np.uint32(x), np.uint32(y)
    x, y = x - row, y - column
    low = grid.factors[row, column] * (1 - y) + grid.factors[row, column + 1] * y
    high = grid.factors[row + 1, column] * (1 - y) + grid.factors[row + 1, column + 1] * y
    return (hits + grid.a) / (misses + grid.b) * (low * (1 - x) + high * x)


@numba.njit(inline="always")
def sharpened(odds: float, hits: int, misses: int, rival: float, priors: tuple) -> float:
    """The exact odds if the estimate `odds` is too close to `rival` to say which is higher."""
    a, b, q, error = priors
    if abs(odds - rival) > 3 * error * rival or max(hits, misses) <= _DENSE:
        return odds
    bound = _betaincinv(hits + a, misses + b, q, 0)
    return bound / (1 - bound)
