"""What is remembered of a forecast's errors at each knot: moving means over several spans."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import clip

NEWEST, RECENT, USUAL, LASTING = range(4)
# Errors far ahead overlap, so each memory spans so many steps, and so many more a step of horizon.
SPANS, SPANS_A_STEP = (3, 10, 100, 1200), (0, 2, 6, 25)
LARGEST_SIZE = 20.0  # times the usual; a larger error counts as no more in a mean of sizes
GROWTH = 1.7  # of the error from one knot to the next, until that has a record of its own

ERRORS = np.dtype(
    [
        ("count", np.float64),
        ("unit", np.float64),  # the usual size, in which the networks see everything
        ("last", np.float64),
        ("sizes", np.float64, (len(SPANS),)),  # mean absolute errors
        ("recent_bias", np.float64),
        ("bias", np.float64),  # this and the rest are lasting
        ("square", np.float64),
        ("root", np.float64),  # mean square root of the size
        ("peaks", np.float64, (2,)),  # the largest below and above, fading
    ]
)


@helper
def rate(errors: Record, memory: int, knot: int) -> float:
    """That of one memory, which is a plain mean until it has spanned its steps."""
    return 1 / min(errors.count, SPANS[memory] + SPANS_A_STEP[memory] * knot)


@helper
def largest_error(row: Record) -> float:
    """Only a wild forecast misses by more, and that must not poison a lasting mean."""
    return 2 * (row.high - row.low)


@helper
def learn(errors: Record, row: Record, knot: int, error: float) -> None:
    error = clip(error, largest_error(row))
    errors.count, errors.last = errors.count + 1, error
    size = min(abs(error), LARGEST_SIZE * max(errors.sizes[RECENT], errors.unit, row.spread))
    for memory in range(len(SPANS)):
        errors.sizes[memory] += rate(errors, memory, knot) * (size - errors.sizes[memory])
    errors.recent_bias += rate(errors, RECENT, knot) * (error - errors.recent_bias)
    lasting = rate(errors, LASTING, knot)
    errors.bias += lasting * (error - errors.bias)
    errors.square += lasting * (error * error - errors.square)
    errors.root += lasting * (np.sqrt(size) - errors.root)
    fading = 1 - 1 / SPANS[LASTING]
    for side, beyond in enumerate((-error, error)):
        errors.peaks[side] = max(beyond, fading * errors.peaks[side])


@helper
def find_units(by_knot: Array, row: Record, knots: Array) -> None:
    """Each knot's usual error, shrunk towards that of the knot before while it has seen few."""
    prior = row.scale
    for k in range(len(knots)):
        errors = by_knot[k]
        errors.unit = prior + (errors.sizes[USUAL] - prior) * errors.count / (
            errors.count + knots[k]
        )
        prior = GROWTH * errors.unit
