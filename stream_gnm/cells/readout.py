"""A linear read-out for each knot, which a series learns online from a vector of features.

A knot follows one forecast at a time until its target arrives, so memory does not grow with the
horizon, and the long horizons, whose errors overlap anyway, learn from every h-th step.
"""

import numpy as np

from stream_gnm.cells.contract import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import add_scaled, copy, dot, f32

FEATURES = 32
LEAST_SQUARED_NORM = 1e-3  # keeps the step finite where the features are all near 0

READOUT = np.dtype(
    [
        ("weights", np.float32, (FEATURES,)),
        ("features", np.float32, (FEATURES,)),  # of the forecast being followed
        ("forecast", np.float64),
        ("size", np.float64),  # the series' spread when that was issued
        ("due", np.int64),  # the position of its target
        ("lessons", np.int64),  # errors revealed so far
    ],
    align=True,
)


@helper
def revealed_error(readout: Record, row: Record) -> float:
    """The error of the forecast being followed, in spreads, or NaN if it is not due."""
    if readout.due != row.position or readout.size == 0:
        return np.nan
    readout.lessons += 1
    return (row.value - readout.forecast) / readout.size


@helper
def correct(readout: Record, change: float) -> None:
    """w ← w + change x / |x|², the smallest step that would have moved the forecast so far."""
    squared_norm = dot(readout.features, readout.features) + LEAST_SQUARED_NORM
    add_scaled(readout.weights, f32(change / squared_norm), readout.features)


@helper
def issue(readout: Record, row: Record, knot: int, features: Array, baseline: float) -> float:
    """w · x, which is added to a baseline, in spreads. A free knot follows the sum."""
    addition = dot(readout.weights, features)
    if row.position >= readout.due:
        copy(readout.features, features)
        readout.forecast, readout.size = baseline + row.spread * addition, row.spread
        readout.due = row.position + knot
    return addition
