"""What the networks of the gate and of the intervals are told of a series at one knot.

Every input is free of the series' unit. Signed ones are squashed, and ratios become logarithms.
"""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.rows import CONTEXT, HINTS, LONG_MEDIAN
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY
from stream_gnm.core.weights import Weights
from stream_gnm.gates.errors import LASTING, NEWEST, RECENT, SPANS, rate
from stream_gnm.jit import helper
from stream_gnm.jit.layers import STRIP, in_strips, log_ratio, squash
from stream_gnm.jit.maths import inverse
from stream_gnm.jit.vectors import load, store

SIGNED, RATIOS = STRIP, 24
INPUTS = SIGNED + RATIOS
# A network's own inputs come last of each sort.
OWN_SIGNED, OWN_RATIOS = SIGNED - 2, INPUTS - 3
FARTHEST_KNOT, GREATEST_AGE = 64, 2 * MEMORY  # in steps; training has seen little beyond
MIDDLING = 8  # by which counts are divided, to centre their logarithms
SLOW_STEP = 6 * DAY

MOTION = np.dtype(
    [
        ("value", np.float64),
        ("time", np.int64),
        ("is_slow", np.bool_),  # a step is about a week or more
        ("still", np.float64),  # the recent share of steps with no change
        ("standing", np.float64),  # steps since the last change
        ("push", np.float64),  # the recent share at a new high, less that at a new low
    ],
    align=True,
)


class Situation(NamedTuple):
    row: Record
    context: Array  # the features that cells are given
    motion: Record
    errors: Array  # by knot
    knots: Array


def perceptron_layers(weights: Weights, network: str, outputs: int) -> tuple[Array, ...]:
    sizes = (STRIP, INPUTS), (STRIP, STRIP), (outputs, STRIP)
    return tuple(
        in_strips(weights.matrix(f"{network}.layer{number}", rows, columns + 1))
        for number, (rows, columns) in enumerate(sizes)
    )


@helper
def follow(motion: Record, row: Record) -> None:
    is_still, pace = row.value == motion.value, 1 / min(row.seen, SPANS[RECENT])
    at_edge = int(row.value >= row.high) - int(row.value <= row.low)
    motion.push += pace * ((0 if is_still else at_edge) - motion.push)
    motion.still += pace * (is_still - motion.still)
    motion.is_slow = row.seen > 1 and row.time - motion.time > SLOW_STEP * row.advance
    motion.time = row.time
    motion.value, motion.standing = row.value, motion.standing + 1 if is_still else 0


@helper
def _signed(situation: Situation, k: int, inputs: Array) -> None:
    row, errors, nearest = situation.row, situation.errors[k], situation.errors[0]
    knot, per_unit = situation.knots[k], inverse(errors.unit)
    for j in range(CONTEXT + HINTS):
        inputs[j] = situation.context[j]
    inputs[20], inputs[21] = situation.motion.push, situation.motion.still
    inputs[22] = errors.last * per_unit
    inputs[23] = nearest.last * inverse(nearest.unit)
    inputs[24] = errors.recent_bias * per_unit
    inputs[25] = errors.bias * inverse(errors.sizes[LASTING])
    # The bias as a t statistic, which tells a skewed series from one that once jumped.
    inputs[26] = errors.bias * np.sqrt(inverse(errors.square * rate(errors, LASTING, knot) * knot))
    inputs[27] = (row.adjusted - row.levels[LONG_MEDIAN]) * per_unit
    inputs[28] = knot * inverse(row.lag)
    inputs[29] = row.value <= row.floor


@helper
def _ratios(situation: Situation, k: int, ratios: Array) -> None:
    row, errors, nearest = situation.row, situation.errors[k], situation.errors[0]
    knot, per_unit, per_nearest = situation.knots[k], inverse(errors.unit), inverse(nearest.unit)
    per_lasting, no_record = inverse(errors.sizes[LASTING]), errors.count == 0
    ratios[0] = min(knot, FARTHEST_KNOT) / MIDDLING
    ratios[1] = min(row.seen, GREATEST_AGE) / MIDDLING**2
    ratios[2] = min(errors.count, GREATEST_AGE) / (knot * MIDDLING)
    ratios[3] = errors.sizes[NEWEST] * per_unit + no_record
    ratios[4] = errors.sizes[RECENT] * per_unit + no_record
    ratios[5] = errors.sizes[LASTING] * per_unit + no_record
    ratios[6] = errors.square * per_lasting**2 + no_record
    ratios[7] = errors.root**2 * per_lasting + no_record
    ratios[8], ratios[9] = errors.peaks[0] * per_unit, errors.peaks[1] * per_unit
    ratios[10], ratios[11] = row.spread * per_unit, row.scale * per_unit
    ratios[12] = nearest.unit * per_unit
    ratios[13] = nearest.sizes[NEWEST] * per_nearest
    ratios[14] = nearest.sizes[RECENT] * per_nearest
    ratios[15] = nearest.sizes[LASTING] * per_nearest
    ratios[16], ratios[17] = (row.value - row.low) * per_unit, (row.high - row.value) * per_unit
    ratios[18] = 1 + situation.motion.standing
    ratios[19] = situation.errors[max(k - 1, 0)].sizes[RECENT] * per_unit
    ratios[20] = MIDDLING if situation.motion.is_slow else 1


@helper
def describe(situation: Situation, k: int, inputs: Array) -> None:
    """Fill the inputs at knot k, of which the caller has set its own, unscaled."""
    _signed(situation, k, inputs)
    _ratios(situation, k, inputs[SIGNED:])
    store(inputs, squash(load(inputs, SIGNED)))
    store(inputs[SIGNED:], log_ratio(load(inputs[SIGNED:], RATIOS)) / 2)
