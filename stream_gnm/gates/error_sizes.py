"""How large an error to expect, on each side and at each horizon.

It is the usual error at that horizon, times a power of each of several ratios that are 1 in
ordinary times: recent errors, disagreement among the cells, the height of the forecast, and the
errors at that time of the season.
"""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_HORIZON, MAX_KNOTS
from stream_gnm.core.types import Array, Record
from stream_gnm.gates import error_profiles
from stream_gnm.gates.conformal import NORMAL_MEAN_ERROR
from stream_gnm.gates.error_profiles import MAIN, SHORT
from stream_gnm.jit import helper, scratch
from stream_gnm.jit.maths import between_knots, clip, exp2, f32, fill, inverse, log2

NORMAL_LIGHTNESS = 0.85  # E[√|x|]² / E|x| of a normal; heavy tails give less
BELOW, ABOVE = range(2)

# The power of each ratio. A pair is for the side below and the side above.
OF_RECENT, OF_LIGHTNESS, OF_HEIGHT = (0.4, 0.1), (0.2, 0.5), (0.25, 0.1)
OF_VOLATILITY, OF_DISAGREEMENT = 0.2, 0.25
OF_MAIN_PROFILE, OF_SHORT_PROFILE, OF_PROFILE_NOW = 0.8, 0.3, -0.2

VOLATILITY = np.dtype(
    [
        ("count", np.float64),
        ("recent", np.float64),  # mean one-step errors
        ("usual", np.float64),
        ("height", np.float64),  # mean distance from the low edge of the series
    ]
)
AT_KNOT = np.dtype(
    [
        ("count", np.float64),
        ("recent", np.float64),  # mean errors at this knot
        ("usual", np.float64),
        ("root", np.float64),  # mean square root of the error over `usual`
        ("disagreement", np.float64),  # mean distance of the cells from the forecast
    ]
)


class ErrorSizes(NamedTuple):
    """What one series keeps of its errors."""

    volatility: Record
    at_knots: Array
    profiles: Array


@helper
def _log_ratio(ratio: float) -> float:
    """Kept away from minus infinity."""
    return log2(f32(min(ratio, 1e6) + 0.1))


@helper
def anomaly_score(sizes: ErrorSizes, row: Record, error: float) -> float:
    """A one-step error in standard deviations, judged before it is learned."""
    if error != error or row.seen == 1:
        return np.nan
    volatility, profiles = sizes.volatility, sizes.profiles
    at_this_time = (
        max(error_profiles.at(profiles[MAIN], 0), error_profiles.at(profiles[SHORT], 0), 1.3) - 0.3
    )
    noise = max(volatility.usual * at_this_time, 0.02 * row.scale) / NORMAL_MEAN_ERROR
    score = clip(error / noise, 1e6) if noise > 0 else np.sign(error) * 1e6
    _learn_volatility(volatility, row, error)
    return score if volatility.count > 20 else np.nan


@helper
def _learn_volatility(volatility: Record, row: Record, error: float) -> None:
    volatility.count += 1
    size = min(abs(error), 12 * max(volatility.recent, volatility.usual, row.scale))
    volatility.recent += max(1 / volatility.count, 0.2) * (size - volatility.recent)
    volatility.usual += max(1 / volatility.count, 0.004) * (size - volatility.usual)


@helper
def learn(at_knot: Record, row: Record, knot: int, error: float) -> float:
    """Returns the error over the usual one."""
    at_knot.count += 1
    size = min(abs(error), 20 * max(at_knot.recent, at_knot.usual, row.spread))
    slow = max(1 / at_knot.count, 1 / (1200 + 30 * knot))
    # Errors that stay several times the usual, or a fraction of it, are the new usual.
    departure = abs(_log_ratio(at_knot.recent * inverse(at_knot.usual))) - 1.7
    at_knot.usual += max(slow, 0.12 * departure / (4 + knot)) * (size - at_knot.usual)
    at_knot.recent += max(slow, 1 / (20 + 2 * knot)) * (size - at_knot.recent)
    ratio = size * inverse(at_knot.usual)
    at_knot.root += slow * (np.sqrt(ratio) - at_knot.root)
    return min(ratio, 8.0)


@helper
def expect_at_knots(sizes: ErrorSizes, row: Record, knots: Array, expected: Array) -> None:
    """Fill `expected[side, knot]` from the errors so far."""
    one_step = sizes.volatility
    volatility = _log_ratio(one_step.recent * inverse(one_step.usual)) if one_step.usual else 0.0
    # Errors just now say less if they are usually large at this time of the season.
    discount = OF_PROFILE_NOW * _log_ratio(error_profiles.at(sizes.profiles[MAIN], -2))
    usual = 1.5 * row.scale
    for k in range(len(knots)):
        own = sizes.at_knots[k]
        # Until a horizon has errors enough, it borrows from the one before.
        share = min(1.05 * own.count / (own.count + 2 + knots[k] / 2), 1.0)
        usual *= (knots[k] / knots[k - 1]) ** 0.35 if k and share < 1 else 1.0
        usual += share * (own.usual - usual)
        recent = share * _log_ratio(own.recent * inverse(own.usual))
        lightness = share * _log_ratio(own.root**2 / NORMAL_LIGHTNESS)
        common = OF_VOLATILITY * (1 + 1.5 / knots[k]) * volatility + discount
        for side in range(2):
            power = common + OF_RECENT[side] * recent + OF_LIGHTNESS[side] * lightness
            expected[side, k] = usual * exp2(power)


@helper
def measure_disagreement(forecasts: Array, i: int, mean: Array, disagreement: Array) -> None:
    """Add up how far from the mean the cells that are ready for row `i` are."""
    fill(disagreement, 0.0)
    for cell in range(len(forecasts)):
        path = forecasts[cell, i]
        for h in range(len(mean) if path[0] == path[0] else 0):
            disagreement[h] += abs(path[h] - mean[h])


@helper
def relate_to_usual(at_knots: Array, row: Record, knots: Array, disagreement: Array) -> None:
    """Divide how far the cells are from the mean by how far they usually are."""
    per_usual, path = scratch(MAX_KNOTS, np.float64), scratch(MAX_HORIZON, np.float64)
    for k in range(len(knots)):
        own = at_knots[k]
        tamed = min(disagreement[knots[k] - 1], 20 * (own.disagreement + row.scale))
        own.disagreement += max(1 / row.seen, 0.005) * (tamed - own.disagreement)
        per_usual[k] = inverse(own.disagreement)
    between_knots(path, knots, per_usual)
    for h in range(len(disagreement)):
        disagreement[h] *= path[h]


@helper
def shape_over_horizon(
    sizes: ErrorSizes, row: Record, mean: Array, disagreement: Array, shape: Array
) -> None:
    """Fill `shape[side, horizon]` with the ratios that differ from one step ahead to the next."""
    seasonal, volatility = scratch((2, MAX_HORIZON), np.float32), sizes.volatility
    for which in range(2):
        error_profiles.look_ahead(sizes.profiles[which], seasonal[which, : len(mean)])
    volatility.height += max(1 / row.seen, 0.005) * (row.value - row.low - volatility.height)
    low, per_height = row.low, inverse(volatility.height)
    for h in range(len(mean)):
        common = f32(OF_DISAGREEMENT) * _log_ratio(disagreement[h])
        common += f32(OF_MAIN_PROFILE) * _log_ratio(seasonal[MAIN, h])
        common += f32(OF_SHORT_PROFILE) * _log_ratio(seasonal[SHORT, h])
        height = _log_ratio(max(mean[h] - low, 0.0) * per_height)
        shape[BELOW, h] = exp2(common + f32(OF_HEIGHT[BELOW]) * height)
        shape[ABOVE, h] = exp2(common + f32(OF_HEIGHT[ABOVE]) * height)
