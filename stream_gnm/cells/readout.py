"""A linear read-out for each knot, which a series learns online from a vector of features.

A knot follows one forecast at a time until its target arrives, so memory does not grow with the
horizon, and the long horizons, whose errors overlap anyway, learn from every h-th step.
"""

import numpy as np

from stream_gnm.cells.contract import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import add_scaled, copy, dot, f32

FEATURES = 32

READOUT = np.dtype(
    [
        ("weights", np.float32, (FEATURES,)),
        ("features", np.float32, (FEATURES,)),  # of the forecast being followed
        ("forecast", np.float64),
        ("size", np.float64),  # the unit that the read-out worked in
        ("due", np.int64),
        ("lessons", np.int64),
    ],
    align=True,
)


@helper
def revealed_error(readout: Record, row: Record) -> float:
    """The error of the forecast being followed, in its own unit, or NaN if it is not due."""
    if readout.due != row.position or readout.size == 0:
        return np.nan
    readout.lessons += 1
    return (row.value - readout.forecast) / readout.size


@helper
def correct(readout: Record, change: float) -> None:
    """Take the smallest step that would have moved the forecast by `change`."""
    length = dot(readout.features, readout.features) + 1e-3
    add_scaled(readout.weights, f32(change / length), readout.features)


@helper
def issue(
    readout: Record, row: Record, knot: int, features: Array, baseline: float, size: float
) -> float:
    """What the read-out adds to a baseline, in units of `size`. A free knot follows the sum."""
    addition = dot(readout.weights, features)
    if row.position >= readout.due:
        copy(readout.features, features)
        readout.forecast, readout.size = baseline + size * addition, size
        readout.due = row.position + knot
    return addition
