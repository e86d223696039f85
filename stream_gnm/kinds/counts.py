"""Counts: whole numbers, never negative, that go both up and down."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper

LEAST_MOVES = 4  # each way; every reading on record that is no count asks for as many more

COUNT = np.dtype([("rises", np.int64), ("falls", np.int64), ("misfits", np.int64)])


@helper
def follow(count: Record, before: float, value: float) -> bool:
    """Take one more reading, and say whether the series is a count."""
    if value < 0 or value != np.floor(value):
        count.rises, count.falls, count.misfits = 0, 0, count.misfits + 1
    else:
        count.rises, count.falls = count.rises + (value > before), count.falls + (value < before)
    return min(count.rises, count.falls) >= LEAST_MOVES * (1 + count.misfits)


@helper
def make_whole(path: Array) -> None:
    """To the nearest, so a bound lets in every count that it did before."""
    for h in range(len(path)):
        path[h] = np.rint(max(path[h], 0.0))
