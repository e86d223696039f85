"""Multipliers that make intervals miss at the promised rate.

Each grows after a miss and shrinks after a hit. That is the feedback of Gibbs and Candès (2021),
"Adaptive conformal inference under distribution shift", applied to the width and not to the level,
as in the quantile tracking of Angelopoulos, Candès and Tibshirani (2023), "Conformal PID control
for time series prediction".
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from stream_gnm.core.arrays import linear_shares
from stream_gnm.core.types import Array
from stream_gnm.jit import helper
from stream_gnm.jit.maths import clip

NORMAL_MEAN_ERROR = 0.7979  # E|x| of a standard normal
ANCHOR_LEVELS = (50.0, 80.0, 95.0, 99.0)  # whose widths the network gives
GREATEST_STRETCH = 5.0  # doublings
FIRST_PACE, LASTING_PACE, PACE_KNOTS = 0.75, 0.05, 10
# The columns of a level table.
INDEX, TAIL, SCALE, SHARES = range(4)


def tail(level: float) -> float:
    return (1 - level / 100) / 2


def deviate(level: float) -> float:
    return NormalDist().inv_cdf(1 - tail(level))


def level_shares(new: Sequence[float], old: Sequence[float]) -> Array:
    """For each new level, its share of each old one, which lie around it; both narrowest first."""
    wanted, known = ([deviate(level) for level in sorted(levels)] for levels in (new, old))
    return linear_shares(wanted, known)


def level_table(levels: Sequence[float]) -> Array:
    """For each level, narrowest first: its index, its miss rate a side, and how to find its width.

    That is a normal deviate times the shares of each anchor's width over its own deviate.
    """
    order, shares = np.argsort(levels), level_shares(levels, ANCHOR_LEVELS)
    return np.column_stack([[(i, tail(levels[i]), deviate(levels[i])) for i in order], shares])


@helper
def pace_at(knot: int, count: float) -> float:
    """How fast the multipliers of a knot move, after `count` errors."""
    return max(FIRST_PACE / np.sqrt(count + PACE_KNOTS), LASTING_PACE) / (PACE_KNOTS + knot)


@helper
def calibrate(stretch: Array, levels: Array, issued: Array, error: float, pace: float) -> None:
    """Judge the widths that were issued for each level and side. `stretch` is in doublings."""
    for level in range(len(levels)):
        miss_rate = levels[level, TAIL]
        for side, beyond in enumerate((-error, error)):
            step = pace * ((beyond > issued[level, side]) - miss_rate) / np.sqrt(miss_rate)
            stretch[level, side] = clip(stretch[level, side] + step, GREATEST_STRETCH)
