"""Multipliers that make intervals miss at the promised rate.

Each grows after a miss and shrinks after a hit. That is the feedback of Gibbs and Candès (2021),
"Adaptive conformal inference under distribution shift", applied to the width and not to the level,
as in the quantile tracking of Angelopoulos, Candès and Tibshirani (2023), "Conformal PID control
for time series prediction".
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from stream_gnm.core.types import Array
from stream_gnm.jit import helper

NORMAL_MEAN_ERROR = 0.7979  # E|x| of a standard normal
HEAVY_TAILS = 0.06  # by how much real errors' tails outgrow a normal's
LEAST_FACTOR, GREATEST_FACTOR = 0.02, 50.0
INDEX, TAIL, MULTIPLIER = range(3)


def _tail(level: float) -> float:
    return (1 - level / 100) / 2


def _deviate(level: float) -> float:
    return NormalDist().inv_cdf(1 - _tail(level))


def level_table(levels: Sequence[float]) -> Array:
    """For each level, narrowest first: its index, its miss rate a side, its usual multiplier."""
    table = []
    for index in np.argsort(levels):
        deviate = _deviate(levels[index])
        multiplier = deviate * (1 + HEAVY_TAILS * deviate**2) / NORMAL_MEAN_ERROR
        table.append((index, _tail(levels[index]), multiplier))
    return np.array(table)


def level_shares(new: Sequence[float], old: Sequence[float]) -> Array:
    """For each new level, its share of each old one, which lie around it; both narrowest first."""
    wanted, known = ([_deviate(level) for level in sorted(levels)] for levels in (new, old))
    return np.stack([np.interp(wanted, known, one) for one in np.eye(len(old))], axis=1)


@helper
def pace_at(knot: int, count: float) -> float:
    """How fast the multipliers of a knot move, after `count` errors."""
    return max(2.2 / np.sqrt(count + 8), 0.07) / (10 + knot)


@helper
def calibrate(stretch: Array, levels: Array, issued: Array, error: float, pace: float) -> None:
    """Judge the expected errors that were issued for each side. A factor is 1 + `stretch`."""
    for level in range(len(levels)):
        tail, multiplier = levels[level, TAIL], levels[level, MULTIPLIER]
        for side, beyond in enumerate((-error, error)):
            if issued[side] > 0:
                factor = 1 + stretch[level, side]
                is_miss = beyond > issued[side] * multiplier * factor
                factor *= 1 + pace * (is_miss - tail) / np.sqrt(4 * tail)
                stretch[level, side] = min(max(factor, LEAST_FACTOR), GREATEST_FACTOR) - 1
