"""An autoregression with hundreds of lags, which follows any mix of steady rhythms."""

import numpy as np

from stream_gnm.cells.contract import MEMORY, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.schedule import next_refit
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import TINY, clip, coming, copy, dot, f32, fill, mean

MAX_ORDER = 352
VALUES_PER_LAG = 4  # the order is at most the history's length over this
LEAST_HISTORY = 24
REFIT_GROWTH, LONGEST_WAIT = 0.3, 900  # the wait for a refit, as a share of the age and in readings
RENEWAL = 0.25  # a new fit's share in the mean of fits, which so reaches further than the history
OUTLIER_LIMIT = 5.0  # in mean absolute deviations
NOISE_FLOOR = 1e-6  # power added to each value, so that a pure tone gives a stable model

FORECAST, IMPULSE_RESPONSE = range(2)  # the paths that a series keeps

MODEL = np.dtype(
    [
        ("order", np.int64),
        ("refit_at", np.int64),
        ("revision", np.int64),  # of the history that the kept forecast was made from
        ("centre", np.float64),
        ("weights", np.float32, (MAX_ORDER,)),  # oldest lag first, as the history runs
    ],
    align=True,
)


class LongAutoregression(VersionedCell):
    """y[t] - mean = Σ φ[i] (y[t - i] - mean) + e[t], of up to 352 lags, by Burg's method.

    Between fits, a reading corrects the standing forecast by its error times the impulse response,
    ŷ(h) += ψ(h) e, so only the farthest step needs the full sum.

    Examples
    --------
    Two tides, of periods that are not whole:

    >>> from stream_gnm import Forecaster
    >>> t = np.arange(1020)
    >>> tide = np.sin(2 * np.pi * t / 12.42) + np.sin(2 * np.pi * t / 25.82)
    >>> model = Forecaster(cells=[LongAutoregression()], seasons=[])
    >>> for y in tide[:1000]:
    ...     model.learn_one(y)
    >>> np.allclose(model.forecast(20), tide[1000:], atol=0.05)
    True

    References
    ----------
    Burg (1975). Maximum Entropy Spectral Analysis. Thesis, Stanford University.
    Brockwell and Davis (2016). Introduction to Time Series and Forecasting. Springer.
    """

    name = "long_ar"
    for_any_horizon = ("model",)

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": MODEL, "paths": np.dtype((np.float32, (2, knots[-1])))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.past, state["model"], state["paths"], out)


@lean_kernel
def _step(rows: Array, past: Array, models: Array, paths: Array, out: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        prefetch(models, rows[coming(rows, i)].series)
        model, values = models[row.series], past[row.series, row.end - row.known : row.end]
        path, response = paths[row.series, FORECAST], paths[row.series, IMPULSE_RESPONSE]
        if len(values) < LEAST_HISTORY or row.scale == 0:
            model.refit_at = 0
            fill(out[i], np.nan)
            continue

        is_due = row.seen >= model.refit_at or model.order > len(values)
        if is_due:
            _fit(model, row, values)
            _fill_impulse_response(model.weights[: model.order], response)
            model.refit_at = next_refit(row, REFIT_GROWTH, LONGEST_WAIT)
        weights, centre = model.weights[: model.order], f32((model.centre - row.anchor) / row.unit)

        first_unknown = 0
        if not is_due and row.advance == 1 and row.revision == model.revision:
            _correct(path, response, values[-1] - centre - path[0])
            first_unknown = len(path) - 1
        for h in range(first_unknown, len(path)):
            path[h] = _predict(weights, values, centre, path, h)
        model.revision = row.revision
        for h in range(len(path)):
            out[i, h] = row.anchor + row.unit * (np.float64(centre) + path[h])


@helper
def _fit(model: Record, row: Record, values: Array) -> None:
    forward, backward = scratch(MEMORY, np.float32), scratch(MEMORY, np.float32)
    phi, count, centre = scratch(MAX_ORDER, np.float32), len(values), mean(values)
    deviation = _mean_absolute_deviation(values, centre) + TINY
    for t in range(count):
        forward[t] = backward[t] = clip((values[t] - centre) / deviation, OUTLIER_LIMIT)
    order = min(count // VALUES_PER_LAG, MAX_ORDER)
    for m in range(order):
        f, b = forward[m + 1 : count], backward[: count - m - 1]
        reflection = _reflection(f, b, count)
        _update_errors(f, b, reflection)
        _levinson_step(phi, m, reflection)

    renewal = RENEWAL if model.order == order == MAX_ORDER else 1.0
    model.centre, model.order = row.anchor + row.unit * centre, order
    for lag in range(order):
        model.weights[lag] += renewal * (phi[order - 1 - lag] - model.weights[lag])


@helper
def _mean_absolute_deviation(values: Array, centre: float) -> float:
    deviation = f32(0)
    for t in range(len(values)):
        deviation += abs(values[t] - centre) / len(values)
    return deviation


@helper
def _reflection(forward: Array, backward: Array, count: int) -> float:
    """Burg's k = 2 Σ f b / Σ (f² + b²), from the forward and backward prediction errors."""
    cross, power = f32(0), f32(NOISE_FLOOR * count)
    for t in range(len(forward)):
        cross += forward[t] * backward[t]
        power += forward[t] * forward[t] + backward[t] * backward[t]
    return f32(2) * cross / power


@helper
def _update_errors(forward: Array, backward: Array, reflection: float) -> None:
    """Take the errors up one order: f ← f - k b, and b ← b - k f."""
    for t in range(len(forward)):
        f, b = forward[t], backward[t]
        forward[t], backward[t] = f - reflection * b, b - reflection * f


@helper
def _levinson_step(phi: Array, m: int, reflection: float) -> None:
    """Take φ from order m to m + 1: φ[i] ← φ[i] - k φ[m - 1 - i], and φ[m] = k."""
    before = scratch(MAX_ORDER, np.float32)
    copy(before[:m], phi)
    for lag in range(m):
        phi[lag] -= reflection * before[np.uint64(m - 1 - lag)]  # unsigned, so that it vectorises
    phi[m] = reflection


@helper
def _fill_impulse_response(weights: Array, response: Array) -> None:
    """ψ(0) = 1, and ψ(h) = Σ φ[i] ψ(h - i)."""
    for h in range(len(response)):
        lags = min(h, len(weights))
        response[h] = dot(weights[len(weights) - lags :], response[h - lags : h]) + (h == 0)


@helper
def _correct(path: Array, response: Array, error: float) -> None:
    """Move the forecast on by a step, which leaves its last value to be filled in."""
    for h in range(len(path) - 1):
        path[h] = path[h + 1] + response[h + 1] * error


@helper
def _predict(weights: Array, values: Array, centre: float, path: Array, h: int) -> float:
    """The value h + 1 steps ahead, from the history and the path before it, less the centre."""
    known = max(len(weights) - h, 0)
    recent, total = values[len(values) - known :], f32(0)
    for lag in range(known):
        total += weights[lag] * (recent[lag] - centre)
    return total + dot(weights[known:], path[h - (len(weights) - known) : h])
