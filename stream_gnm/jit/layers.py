"""The layers of small neural networks, in single precision."""

import numpy as np

from stream_gnm.core.types import Array
from stream_gnm.jit import helper, scratch
from stream_gnm.jit.maths import clip, f32, log2
from stream_gnm.jit.vectors import Vector, load, single, store, zeros

STRIP = 32  # outputs summed at once, which fit in a processor's vector registers
INPUT_LIMIT = 4  # `squash` keeps an input within this
LEAST_RATIO, GREATEST_RATIO = 1 / 64, 1024.0


def in_strips(matrix: Array) -> Array:
    """(outputs, sources + 1), the last column a bias, as (strips, sources + 1, STRIP)."""
    return np.ascontiguousarray(matrix.reshape(-1, STRIP, matrix.shape[1]).swapaxes(1, 2), f32)


@helper
def add_rows(start: Vector, factors: Array, rows: Array, count: int) -> Vector:
    """Add the first `count` rows, a multiple of 4, each times its factor."""
    a, b, c, d = start, zeros(start), zeros(start), zeros(start)  # so that no sum waits for another
    for i in range(0, count, 4):
        a += factors[i] * load(rows[i], start)
        b += factors[i + 1] * load(rows[i + 1], start)
        c += factors[i + 2] * load(rows[i + 2], start)
        d += factors[i + 3] * load(rows[i + 3], start)
    return (a + b) + (c + d)


@helper
def _strip(weights: Array, sources: Array) -> Vector:
    return add_rows(load(weights[len(sources)], STRIP), sources, weights, len(sources))


@helper
def affine(strips: Array, sources: Array, result: Array) -> None:
    """W sources + b, with W and b stored as `in_strips` does."""
    for strip in range(len(strips)):
        store(result[strip * STRIP :], _strip(strips[strip], sources))


@helper
def perceptron(layers: tuple, sources: Array, result: Array) -> None:
    """Two hidden layers, each a strip of rectified units, and a linear one."""
    (first, second, last), hidden = layers, scratch(STRIP, np.float32)
    store(hidden, max(_strip(first[0], sources), 0))
    store(hidden, max(_strip(second[0], hidden), 0) + load(hidden, STRIP))
    affine(last, hidden, result)


@helper
def squash(x: Vector) -> Vector:
    limited = clip(single(x), f32(GREATEST_RATIO))
    return limited / (f32(1) + f32(1 / INPUT_LIMIT) * abs(limited))


@helper
def log_ratio(ratio: Vector) -> Vector:
    """The logarithm of a ratio that may be 0 or huge."""
    return log2(min(abs(ratio), GREATEST_RATIO) + LEAST_RATIO)
