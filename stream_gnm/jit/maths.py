"""Small pieces of arithmetic that kernels share."""

from typing import Any

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.vectors import Vector, exponent, floor, mantissa, power_of_two, single

f32: Any = np.float32  # keeps a kernel's arithmetic in single precision; a float to a type checker
STORABLE = 1e12  # the largest size whose sums of squares are safe in float32
TINY = 1e-30  # added to a size that may be 0 before dividing by it


@helper
def clip(value: Vector, limit: float) -> Vector:
    return min(max(value, -limit), limit)


@helper
def bounded(row: Record, value: float) -> float:
    return min(max(value, row.floor), row.ceiling)


@helper
def longest_period(row: Record) -> float:
    """0 for a series with no season."""
    return max(row.periods[0], row.periods[1], row.periods[2])


@helper
def storable(value: float) -> float:
    return clip(value, STORABLE)


@helper
def inverse(scale: float) -> float:
    """1 / scale, or 0 for a series that has not moved yet."""
    return 1.0 / scale if scale > 0 else 0.0


@helper
def fill(target: Array, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@helper
def copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@helper
def push(lags: Array, newest: float) -> None:
    """Put a value at the front of an array that runs from newest to oldest."""
    for i in range(len(lags) - 1, 0, -1):
        lags[i] = lags[i - 1]
    lags[0] = newest


@helper
def dot(left: Array, right: Array) -> float:
    total = f32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def mean(values: Array) -> float:
    total = f32(0)
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@helper
def add_scaled(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@helper
def tanh(x: float) -> float:
    """A Padé approximant, within 1e-4, that vectorises where the library's call does not."""
    x = min(max(x, f32(-4.97)), f32(4.97))
    square = x * x
    above = f32(135135) + square * (f32(17325) + square * (f32(378) + square))
    below = f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28)))
    return x * above / below


@helper
def log2(x: Vector) -> Vector:
    """Within 2e-3 for a positive float32 or a vector of them, from its bits."""
    m = mantissa(x) - f32(1)
    return exponent(x) + m * (f32(1.4235) + m * (f32(-0.5878) + m * f32(0.1643)))


@helper
def exp2(x: Vector) -> Vector:
    """Within 2e-4, and likewise."""
    limited = clip(single(x), f32(100))
    whole = floor(limited)
    m = limited - whole
    return power_of_two(whole) * (f32(1) + m * (f32(0.6951) + m * (f32(0.2276) + m * f32(0.0773))))


@helper
def scramble(seed: int) -> int:
    """The next of a stream of pseudo-random numbers below 2**31."""
    mixed = (seed ^ (seed >> 15)) * 0x2C1B3C6D + 0x297A2D39
    return (mixed ^ (mixed >> 29)) & 0x7FFFFFFF


@helper
def coming(rows: Array, i: int) -> int:
    """The row after row i, whose state is worth fetching early."""
    return min(i + 1, len(rows) - 1)


@helper
def between_knots(path: Array, knots: Array, at_knots: Array) -> None:
    """Fill a path over every horizon by straight lines between its values at the knots."""
    path[0] = at_knots[0]
    for k in range(1, len(knots)):
        stretch = path[knots[k - 1] : knots[k]]
        start, slope = at_knots[k - 1], (at_knots[k] - at_knots[k - 1]) / len(stretch)
        for h in range(len(stretch)):
            stretch[h] = start + slope * (h + 1)
