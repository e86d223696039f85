"""How far from the median each quantile lies, as a small network judges it.

At each knot the network gives, for each side, a width in usual errors at a few levels, and a power
for each of several shapes: ratios that differ from one step ahead to the next, such as the cells'
disagreement and the errors at that time of the season. It is trained on the pinball loss of Koenker
and Bassett (1978), "Regression quantiles", Econometrica 46.
"""

from typing import NamedTuple

from stream_gnm.core.rows import ECHO, SWING
from stream_gnm.core.types import Array, Record
from stream_gnm.gates import error_profiles
from stream_gnm.gates.conformal import ANCHOR_LEVELS, SHARES
from stream_gnm.gates.error_profiles import MAIN, SHORT
from stream_gnm.jit import helper
from stream_gnm.jit.layers import STRIP, log_ratio
from stream_gnm.jit.maths import TINY, exp2, f32
from stream_gnm.jit.vectors import Vector, load, store, zeros

MAIN_PROFILE, SHORT_PROFILE, SEASONAL_SWING, DISAGREEMENT, HEIGHT, HEADROOM, MOVE, FROM_ECHO = (
    range(8)
)
SHAPES = FROM_ECHO + 1
# Where each part of a side's outputs starts, after the powers of the shapes.
LOG_WIDTH, ANCHORS, SIDE = SHAPES, SHAPES + 1, STRIP // 2
OUTPUTS = 2 * SIDE
REFERENCE = 1  # the anchor whose width `LOG_WIDTH` gives; the others are relative to it


class Paths(NamedTuple):
    """Of one row."""

    median: Array
    disagreement: Array
    outlook: Array


@helper
def find_shapes(row: Record, paths: Paths, profiles: Array, shapes: Array) -> None:
    """Fill `shapes[shape, horizon]`, from DISAGREEMENT on in the series' unit."""
    median, horizon, echo = paths.median, len(paths.median), paths.outlook[ECHO]
    error_profiles.look_ahead(profiles[MAIN], shapes[MAIN_PROFILE, :horizon])
    error_profiles.look_ahead(profiles[SHORT], shapes[SHORT_PROFILE, :horizon])
    for h in range(horizon):
        shapes[SEASONAL_SWING, h] = max(paths.outlook[SWING, h + 1], 0.0)
        shapes[DISAGREEMENT, h] = paths.disagreement[h]
        shapes[HEIGHT, h] = max(median[h] - row.low, 0.0)
        shapes[HEADROOM, h] = max(row.high - median[h], 0.0)
        shapes[MOVE, h] = abs(median[h] - row.value)
        shapes[FROM_ECHO, h] = abs(median[h] - echo[h + 1])


@helper
def take_logarithms(shapes: Array, start: int, units: Vector) -> None:
    """Of one strip. A distance that is as often small as not counts only past the usual error."""
    per_unit = 1 / max(units, TINY)
    for shape in range(SHAPES):
        ratio = load(shapes[shape, start:], STRIP)
        if shape >= DISAGREEMENT:
            ratio = ratio * per_unit + f32(shape >= HEADROOM)
        store(shapes[shape, start:], log_ratio(ratio))


@helper
def reference_width(outputs: Array, shares: Array, shapes: Array, start: int, side: int) -> Vector:
    """Of one strip, in usual errors and for a normal deviate of 1."""
    power = zeros(STRIP)
    for k in range(len(shares)):
        own = outputs[k, side * SIDE :]
        at_knot = zeros(STRIP) + own[LOG_WIDTH]
        for shape in range(SHAPES):
            at_knot += own[shape] * load(shapes[shape, start:], STRIP)
        power += at_knot * load(shares[k], STRIP)
    return exp2(power)


@helper
def log_multiplier(outputs: Array, side: int, level: Array) -> float:
    """Of one knot's width, for a row of the level table, over that level's normal deviate."""
    power = 0.0
    for anchor in range(len(ANCHOR_LEVELS)):
        if anchor != REFERENCE:
            power += level[SHARES + anchor] * outputs[side * SIDE + ANCHORS + anchor]
    return power
