"""The similar-day method of load forecasting, for the cycles of any season."""

import numpy as np

from stream_gnm.cells.contract import MAX_HORIZON, MAX_KNOTS, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.regression import plausible_range
from stream_gnm.cells.ridge import add_sample, fade, solve_ridge
from stream_gnm.cells.schedule import has_changed
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import TINY, between_knots, coming, copy, dot, exp2, f32, fill, log2

CYCLES = 56
STAND_IN_PERIOD = 7.0  # for a series with no season

# A cycle is judged by its distance from the series, lately and in the long run.
RECENT_CYCLES, LASTING_CYCLES = 0.15, 8
OF_RECENT, OF_LASTING = 1.25, 4.0  # the powers of those distances in a weight
LEVEL_SHARE = 0.7  # of a difference in level that the distances forgive
LEAST_SHARE = 0.2  # of its usual size; keeps a lucky match or a height near 0 from counting unduly
LEAST_WEIGHT = 0.015  # a cycle with less is not read
LEAST_DISTANCE = f32(TINY**0.5)  # keeps what fades from reaching the slow, denormal floats

# The regression on gaps between the series and the cycles: now, over a few steps and over a cycle.
GAPS = 3
WIDTH = GAPS + 1
GAP_RATE = 0.25
SPAN, SOLVE_EVERY = 1500, 16  # readings
RIDGE = 2.0  # times the target's variance, for each step ahead

STRIP = 32  # steps that are averaged at once
_PATH = MAX_HORIZON + 1

# Sizes are in the history's units throughout.
MODEL = np.dtype(
    [
        ("period", np.float64),  # these two as they were when it started, at `since`
        ("unit", np.float64),
        ("since", np.int64),
        ("mean", np.float32),  # the cycles' weighted mean, over a few steps and over a cycle
        ("level", np.float32),
        *((name, np.float32, (CYCLES,)) for name in ("gaps", "level_gaps", "recent", "lasting")),
    ]
)
REGRESSION = np.dtype([("gram", np.float32, (WIDTH, WIDTH)), ("coefficients", np.float32, (GAPS,))])


class Cycles(VersionedCell):
    """A weighted mean of earlier cycles, raised or lowered by how the present one is running.

        m(h) = Σ w[c] y[t + h - c period] / Σ w[c]        w[c] = 1 / (recent^1.25 lasting^4)
        ŷ(h) = m(h) + height(m(h)) b(h) · gaps / height(m(0))

    A cycle's recent distance picks out the days that began like this one, and its lasting distance
    finds the same day of the week. Gaps scale with the height above 0, as a cloudy day or a busy
    one does. Least squares learns b at each knot, so a skewed load is forecast by its mean.

    Examples
    --------
    Days of two kinds come in no order, and their first hours tell them apart:

    >>> from stream_gnm import Forecaster
    >>> days = np.array([[1, 5, 9, 9, 8, 2], [1, 1, 2, 4, 2, 1]])
    >>> model = Forecaster(cells=[Cycles()], seasons=[6])
    >>> for y in [*days[np.random.default_rng(0).integers(2, size=60)].flat, 1, 5, 9]:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(3)]
    [9, 8, 2]

    References
    ----------
    Weron (2006). Modeling and Forecasting Electricity Loads and Prices. Wiley.
    """

    name = "cycles"
    by_knot = ("regressions",)

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {
            "model": MODEL,
            "regressions": np.dtype((REGRESSION, (len(knots),))),
            "samples": np.dtype((np.float32, (int(knots.sum()), WIDTH))),  # a delay line
        }

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        delay_line = block.knots, block.places, block.matured, state["samples"]
        _step(block.rows, block.past, delay_line, state["model"], state["regressions"], out)


@lean_kernel
def _step(
    rows: Array, past: Array, delay_line: tuple, models: Array, regressions: Array, out: Array
) -> None:
    knots, places, matured, samples = delay_line
    weights, gaps = scratch(CYCLES, np.float32), scratch(GAPS, np.float32)
    mean, rises = scratch(_PATH, np.float32)[: out.shape[1] + 1], scratch(MAX_KNOTS, np.float64)
    for i in range(len(rows)):
        row, model, path = rows[i], models[rows[i].series], out[i]
        values = past[row.series, row.end - row.known : row.end]
        if rows[coming(rows, i)].series != row.series:
            _prefetch(rows[i + 1], past, models, regressions)
        count = _cycles_in_reach(model, row, regressions[row.series])
        if count == 0:
            fill(path, row.value)
            continue
        _compare(model, row, values, count, weights)
        _average(values, model.period, weights, mean)
        base = _measure_gaps(model, row, values[-1], mean[0], weights, gaps)

        for k in range(len(knots)):
            regression, sample = regressions[row.series, k], samples[row.series, places[i, k]]
            age = row.position - knots[k] - model.since
            if matured[i, k] and age >= 0:
                _learn(regression, sample, values[-1], knots[k], age)
            rises[k], sample[GAPS] = dot(gaps, regression.coefficients), mean[knots[k]]
            for j in range(GAPS):
                sample[j] = gaps[j] * _height(mean[knots[k]], base)
        between_knots(path, knots, rises)
        lowest, highest = plausible_range(row, len(path))
        for h in range(len(path)):
            value = row.anchor + row.unit * (mean[h + 1] + path[h] * _height(mean[h + 1], base))
            path[h] = min(max(value, lowest), highest)


@helper
def _prefetch(row: Record, past: Array, models: Array, regressions: Array) -> None:
    prefetch(models, row.series)
    prefetch(regressions, row.series)
    period, history = row.periods[0] or STAND_IN_PERIOD, past[row.series]
    for c in range(min(int(row.known / period), CYCLES)):
        prefetch(history, row.end - _lag(period, c))


@helper
def _cycles_in_reach(model: Record, row: Record, regressions: Array) -> int:
    """How many the history holds. The model starts again if they are not those that it knew."""
    period = row.periods[0] or STAND_IN_PERIOD
    count = min(int((row.known - 2) / period), CYCLES) if row.scale > 0 else 0
    if count <= 0 or has_changed(model.period, period) or row.unit != model.unit:
        model.unit, model.since = row.unit, row.position + (count <= 0)
        for k in range(len(regressions)):
            fade(regressions[k].gram, 0.0)
    model.period = period
    return max(count, 0)


@helper
def _lag(period: float, cycle: int) -> np.uint32:
    return np.uint32(f32(np.int32(cycle + 1)) * f32(period) + f32(0.5))


@helper
def _compare(model: Record, row: Record, values: Array, count: int, weights: Array) -> None:
    """Bring each cycle's gaps and distances up to the newest value, and weigh it.

    The loops run over every cycle, in reach or not, because those of a fixed length are faster.
    """
    differences, compared = scratch(CYCLES, np.float32), scratch(CYCLES, np.float32)
    period, newest = f32(model.period), np.uint32(len(values) - 1)
    fill(differences, 0.0)
    for c in range(count):
        differences[c] = values[newest] - values[np.uint32(newest - _lag(period, c))]
    for c in range(CYCLES):
        in_reach = f32(newest) - f32(np.int32(c + 1)) * period
        compared[c] = max(min(f32(row.position - model.since + 1), in_reach), f32(1))
    level_rate, lasting_rate = f32(1) / period, f32(1 / LASTING_CYCLES) / period
    recent_rate = f32(1 / max(RECENT_CYCLES * period, 2))
    for c in range(CYCLES):
        youth, difference = f32(1) / compared[c], differences[c] + LEAST_DISTANCE
        model.gaps[c] += max(youth, f32(GAP_RATE)) * (difference - model.gaps[c])
        model.level_gaps[c] += max(youth, level_rate) * (difference - model.level_gaps[c])
        distance = abs(difference - f32(LEVEL_SHARE) * model.level_gaps[c]) + LEAST_DISTANCE
        model.recent[c] += max(youth, recent_rate) * (distance * distance - model.recent[c])
        model.lasting[c] += max(youth, lasting_rate) * (distance - model.lasting[c])
        recent = model.recent[c] + f32(LEAST_SHARE) * model.lasting[c] * model.lasting[c]
        weights[c] = -f32(OF_RECENT) * log2(recent) - f32(OF_LASTING) * log2(model.lasting[c])
    _weigh(period, compared, count, weights)


@helper
def _weigh(period: float, compared: Array, count: int, weights: Array) -> None:
    """Turn log2 weights into shares. A cycle with a short record counts much as the newest does."""
    newest, total, kept = weights[0], f32(0), f32(0)
    for c in range(CYCLES):
        weight = exp2((weights[c] - newest) * compared[c] / (compared[c] + period))
        weights[c] = weight if np.int32(c) < np.int32(count) else f32(0)
        total += weights[c]
    for c in range(CYCLES):
        weights[c] = weights[c] if weights[c] > f32(LEAST_WEIGHT) * total else f32(0)
        kept += weights[c]
    for c in range(CYCLES):
        weights[c] /= kept


@helper
def _average(values: Array, period: float, weights: Array, mean: Array) -> None:
    """m(h), from the present phase on. Listing the cycles first spares a branch for each."""
    chosen, sums, count = scratch(CYCLES, np.uint32), scratch(STRIP, np.float32), 0
    for c in range(CYCLES):
        chosen[count] = c
        count += weights[c] > 0
    for first in range(0, len(mean), STRIP):
        fill(sums, 0.0)
        for c in chosen[:count]:
            lag, weight = np.int64(_lag(period, c)), weights[c]
            start = len(values) - 1 - lag + first
            if start + STRIP <= len(values):
                for j in range(STRIP):
                    sums[j] += weight * values[np.uint64(start + j)]
                continue
            start -= max(first - 1, 0) // lag * lag
            for j in range(min(STRIP, len(mean) - first)):  # it runs into the present, so repeats
                sums[j] += weight * values[np.uint64(start)]
                start += 1 if start < len(values) - 1 else 1 - lag
        copy(mean[first : first + STRIP], sums)


@helper
def _height(value: float, base: tuple[float, float]) -> float:
    zero, least = base
    return max(value - zero, f32(0)) + least


@helper
def _measure_gaps(
    model: Record, row: Record, value: float, mean: float, weights: Array, gaps: Array
) -> tuple[float, float]:
    """Fill in the gaps as shares of their heights, and return what heights are measured from."""
    youth = 1 / (row.position - model.since + 1)
    model.mean += max(youth, GAP_RATE) * (mean - model.mean)
    model.level += max(youth, 1 / model.period) * (mean - model.level)
    zero = (min(row.low, 0.0) - row.anchor) / row.unit
    base = f32(zero), f32(LEAST_SHARE * (max(model.level - zero, 0) + row.spread / row.unit))
    gaps[0] = (value - mean) / _height(model.mean, base)
    gaps[1] = dot(weights, model.gaps) / _height(model.mean, base)
    gaps[2] = dot(weights, model.level_gaps) / _height(model.level, base)
    return base


@helper
def _learn(regression: Record, sample: Array, value: float, knot: int, age: int) -> None:
    """A sample waits with m(h) in the place of its target, which is what m(h) missed."""
    sample[GAPS] = value - sample[GAPS]
    add_sample(regression.gram, sample, 1.0)
    if age < SOLVE_EVERY or age % SOLVE_EVERY == 0:
        work, ridge = scratch((WIDTH, WIDTH), np.float32), scratch(GAPS, np.float32)
        variance = regression.gram[GAPS, GAPS] / min(age + 1, SPAN)
        fill(ridge, RIDGE * (1 + knot) * variance + TINY)
        solve_ridge(regression.gram, ridge, work, regression.coefficients)
        fade(regression.gram, 1 - SOLVE_EVERY / SPAN)
