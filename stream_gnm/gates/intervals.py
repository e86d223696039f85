"""Prediction intervals, calibrated online against the intervals that were really issued.

Each side of an interval is an expected error times a multiplier. The expected error is the usual
one at that horizon, times a power of each sign of trouble: large errors lately, cells that
disagree, a high level, and a time of the season that has been hard to forecast. The multiplier,
one for each knot, side and level, grows after a miss and shrinks after a hit, so that misses come
at the promised rate.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from stream_gnm.core.limits import MAX_HORIZON, MAX_KNOTS
from stream_gnm.core.rows import Block
from stream_gnm.core.types import Array, Record
from stream_gnm.gates import hardness
from stream_gnm.gates.hardness import MAIN, SHORT
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import between_knots, clip, exp2, f32, fill, inverse, log2

NORMAL_MEAN_ERROR = 0.7979  # E|x| of a standard normal
NORMAL_LIGHTNESS = 0.85  # E[√|x|]² / E|x| of a normal; heavy tails give less
BELOW, ABOVE = range(2)

# The power of each sign. A pair is for the side below and the side above.
OF_RECENT, OF_LIGHTNESS, OF_HEIGHT = (0.4, 0.1), (0.2, 0.5), (0.25, 0.1)
OF_AGITATION, OF_DISCORD = 0.2, 0.25
OF_HARDNESS, OF_SHORT_HARDNESS, OF_HARDNESS_NOW = 0.8, 0.3, -0.2

UNREST = np.dtype(
    [
        ("count", np.float64),
        ("recent", np.float64),  # mean one-step errors
        ("usual", np.float64),
        ("height", np.float64),  # mean distance from the low edge of the series
    ]
)
CALIBRATION = np.dtype(
    [
        ("count", np.float64),
        ("recent", np.float64),  # mean errors at this knot
        ("usual", np.float64),
        ("root", np.float64),  # mean square root of the error over `usual`
        ("discord", np.float64),  # mean distance of the cells from the forecast
    ]
)


def layout(knots: Array, levels: Sequence[float]) -> dict[str, np.dtype]:
    return {
        "unrest": UNREST,
        "hardness": np.dtype((hardness.TABLE, (2,))),
        "calibration": np.dtype((CALIBRATION, (len(knots),))),
        "stretch": np.dtype((np.float64, (len(knots), len(levels), 2))),  # multipliers less 1
        "issued": np.dtype((np.float64, (int(knots.sum()), 2))),
    }


def describe(levels: Sequence[float]) -> Array:
    """For each level, narrowest first: its index, its miss rate a side, its usual multiplier."""
    table = []
    for index in np.argsort(levels):
        tail = (1 - levels[index] / 100) / 2
        deviate = NormalDist().inv_cdf(1 - tail)
        # Real errors have heavier tails than a normal's.
        table.append((index, tail, deviate * (1 + 0.06 * deviate**2) / NORMAL_MEAN_ERROR))
    return np.array(table)


@helper
def _sign(ratio: float) -> float:
    """The log of a ratio that is 1 in ordinary times, kept away from minus infinity."""
    return log2(f32(min(ratio, 1e6) + 0.1))


@helper
def _score(unrest: Record, tables: Array, row: Record, error: float) -> float:
    """A one-step error in standard deviations, judged before it is learned."""
    if error != error or row.seen == 1:
        return np.nan
    hardest = max(hardness.at(tables[MAIN], 0), hardness.at(tables[SHORT], 0), 1.3) - 0.3
    noise = max(unrest.usual * hardest, 0.02 * row.scale) / NORMAL_MEAN_ERROR
    score = clip(error / noise, 1e6) if noise > 0 else np.sign(error) * 1e6
    unrest.count += 1
    size = min(abs(error), 12 * max(unrest.recent, unrest.usual, row.scale))
    unrest.recent += max(1 / unrest.count, 0.2) * (size - unrest.recent)
    unrest.usual += max(1 / unrest.count, 0.004) * (size - unrest.usual)
    return score if unrest.count > 20 else np.nan


@helper
def _learn_error(calibration: Record, row: Record, knot: int, error: float) -> float:
    """Returns the error over the usual one."""
    calibration.count += 1
    size = min(abs(error), 20 * max(calibration.recent, calibration.usual, row.spread))
    slow = max(1 / calibration.count, 1 / (1200 + 30 * knot))
    # Errors that stay several times the usual, or a fraction of it, are the new usual.
    strain = abs(_sign(calibration.recent * inverse(calibration.usual))) - 1.7
    calibration.usual += max(slow, 0.12 * strain / (4 + knot)) * (size - calibration.usual)
    calibration.recent += max(slow, 1 / (20 + 2 * knot)) * (size - calibration.recent)
    ratio = size * inverse(calibration.usual)
    calibration.root += slow * (np.sqrt(ratio) - calibration.root)
    return min(ratio, 8.0)


@helper
def _calibrate(stretch: Array, levels: Array, issued: Array, error: float, pace: float) -> None:
    for level in range(len(levels)):
        tail, usual = levels[level, 1], levels[level, 2]
        for side, beyond in enumerate((-error, error)):
            if issued[side] > 0:
                factor = 1 + stretch[level, side]
                is_miss = beyond > issued[side] * usual * factor
                factor *= 1 + pace * (is_miss - tail) / np.sqrt(4 * tail)
                stretch[level, side] = min(max(factor, 0.02), 50.0) - 1


@helper
def _expect_at_knots(
    unrest: Record, calibrations: Array, tables: Array, row: Record, knots: Array, expected: Array
) -> None:
    """Fill `expected[side, knot]` from the errors so far."""
    agitation = _sign(unrest.recent * inverse(unrest.usual)) if unrest.usual else 0.0
    # Errors just now say less if this is a hard time of the season anyway.
    excuse = OF_HARDNESS_NOW * _sign(hardness.at(tables[MAIN], -2))
    usual = 1.5 * row.scale
    for k in range(len(knots)):
        own = calibrations[k]
        # Until a horizon has errors enough, it borrows from the one before.
        share = min(1.05 * own.count / (own.count + 2 + knots[k] / 2), 1.0)
        usual *= (knots[k] / knots[k - 1]) ** 0.35 if k and share < 1 else 1.0
        usual += share * (own.usual - usual)
        recent = share * _sign(own.recent * inverse(own.usual))
        lightness = share * _sign(own.root**2 / NORMAL_LIGHTNESS)
        common = OF_AGITATION * (1 + 1.5 / knots[k]) * agitation + excuse
        for side in range(2):
            power = common + OF_RECENT[side] * recent + OF_LIGHTNESS[side] * lightness
            expected[side, k] = usual * exp2(power)


@helper
def _relate_to_usual(calibrations: Array, row: Record, knots: Array, discord: Array) -> None:
    """Divide how far the cells are from the mean by how far they usually are."""
    per_usual, path = scratch(MAX_KNOTS, np.float64), scratch(MAX_HORIZON, np.float64)
    for k in range(len(knots)):
        own = calibrations[k]
        tamed = min(discord[knots[k] - 1], 20 * (own.discord + row.scale))
        own.discord += max(1 / row.seen, 0.005) * (tamed - own.discord)
        per_usual[k] = inverse(own.discord)
    between_knots(path, knots, per_usual)
    for h in range(len(discord)):
        discord[h] *= path[h]


@helper
def _shape(
    unrest: Record, tables: Array, row: Record, mean: Array, discord: Array, shape: Array
) -> None:
    """Fill `shape[side, horizon]` with the signs that differ from one step ahead to the next."""
    hard = scratch((2, MAX_HORIZON), np.float32)
    for which in range(2):
        hardness.look_ahead(tables[which], hard[which, : len(mean)])
    unrest.height += max(1 / row.seen, 0.005) * (row.value - row.low - unrest.height)
    low, per_height = row.low, inverse(unrest.height)
    for h in range(len(mean)):
        common = f32(OF_DISCORD) * _sign(discord[h]) + f32(OF_HARDNESS) * _sign(hard[MAIN, h])
        common += f32(OF_SHORT_HARDNESS) * _sign(hard[SHORT, h])
        height = _sign(max(mean[h] - low, 0.0) * per_height)
        shape[BELOW, h] = exp2(common + f32(OF_HEIGHT[BELOW]) * height)
        shape[ABOVE, h] = exp2(common + f32(OF_HEIGHT[ABOVE]) * height)


@lean_kernel
def _bound(
    rows: Array,
    places: Array,
    knots: Array,
    levels: Array,
    forecasts: Array,
    errors: Array,
    means: Array,
    unrests: Array,
    all_tables: Array,
    all_calibrations: Array,
    stretches: Array,
    all_issued: Array,
    lower: Array,
    upper: Array,
    scores: Array,
) -> None:
    expected, widths = scratch((2, MAX_KNOTS), np.float64), scratch(MAX_KNOTS, np.float64)
    discord, shape = scratch(MAX_HORIZON, np.float64), scratch((2, MAX_HORIZON), np.float32)
    for i in range(len(rows)):
        row, mean, series = rows[i], means[i], rows[i].series
        unrest, tables, calibrations = unrests[series], all_tables[series], all_calibrations[series]
        stretch, issued = stretches[series], all_issued[series]

        hardness.follow(tables, row)
        scores[i] = _score(unrest, tables, row, errors[i, 0])
        ratios = known = 0.0
        for k in range(len(knots)):
            if errors[i, k] == errors[i, k] and knots[k] < row.seen:
                ratios += _learn_error(calibrations[k], row, knots[k], errors[i, k])
                known += 1
                pace = max(2.2 / np.sqrt(calibrations[k].count + 8), 0.07) / (10 + knots[k])
                _calibrate(stretch[k], levels, issued[places[i, k]], errors[i, k], pace)
        for which in range(2 if known else 0):
            hardness.learn(tables[which], ratios / known)

        fill(discord[: len(mean)], 0.0)
        for cell in range(len(forecasts)):
            path = forecasts[cell, i]
            for h in range(len(mean) if path[0] == path[0] else 0):
                discord[h] += abs(path[h] - mean[h])
        _relate_to_usual(calibrations, row, knots, discord[: len(mean)])
        _expect_at_knots(unrest, calibrations, tables, row, knots, expected)
        _shape(unrest, tables, row, mean, discord, shape)

        for side, edges in enumerate((lower[i], upper[i])):
            for k in range(len(knots)):
                issued[places[i, k], side] = expected[side, k] * shape[side, knots[k] - 1]
                widths[k] = 0.0
            for level in range(len(levels)):
                for k in range(len(knots)):  # each is at least as wide as the one within it
                    multiplier = levels[level, 2] * (1 + stretch[k, level, side])
                    widths[k] = max(expected[side, k] * multiplier, widths[k])
                edge = edges[int(levels[level, 0])]
                between_knots(edge, knots, widths)
                for h in range(len(mean)):
                    reach = (2 * side - 1) * max(edge[h], 0.0) * shape[side, h]
                    edge[h] = min(max(mean[h] + reach, row.floor), row.ceiling)


def bound(
    block: Block,
    state: dict[str, Array],
    levels: Array,
    forecasts: Array,
    errors: Array,
    mean: Array,
    lower: Array,
    upper: Array,
    scores: Array,
) -> None:
    """Learn from `errors[row, knot]`, and fill the intervals and the anomaly scores."""
    _bound(
        block.rows, block.places, block.knots, levels, forecasts, errors, mean,
        state["unrest"], state["hardness"], state["calibration"], state["stretch"], state["issued"],
        lower, upper, scores,
    )  # fmt: skip
