"""An autoregression with hundreds of lags, which hears any mix of steady rhythms.

Burg's method fits it. Between fits, a reading corrects the standing forecast by its error times
the impulse response, ŷ(h) += ψ(h) e, so only the farthest step needs the full sum.
"""

import numpy as np

from stream_gnm.cells.contract import MEMORY, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import clip, coming, copy, dot, f32, fill, mean, next_refit

MAX_ORDER = 352
LEAST_HISTORY = 24
RENEWAL = 0.25

MODEL = np.dtype(
    [
        ("order", np.int64),
        ("refit_at", np.int64),
        ("revision", np.int64),
        ("centre", np.float64),
        ("weights", np.float32, (MAX_ORDER,)),  # oldest lag first, as the history runs
    ],
    align=True,
)


@helper
def _fit(model: Record, row: Record, values: Array) -> None:
    forward, backward = scratch(MEMORY, np.float32), scratch(MEMORY, np.float32)
    weights, before = scratch(MAX_ORDER, np.float32), scratch(MAX_ORDER, np.float32)
    count, centre, size = len(values), mean(values), f32(0)
    for t in range(count):
        size += abs(values[t] - centre) / count
    for t in range(count):
        forward[t] = backward[t] = clip((values[t] - centre) / (size + 1e-30), 5.0)
    # Averaging with earlier fits reaches back further than the history does.
    renewal = RENEWAL if model.order == MAX_ORDER <= count // 4 else 1.0
    model.centre, model.order = row.anchor + row.unit * centre, min(count // 4, MAX_ORDER)
    for m in range(model.order):
        ahead, behind = forward[m + 1 : count], backward[: count - m - 1]
        cross, power = f32(0), f32(1e-6 * count)
        for t in range(len(ahead)):
            cross += ahead[t] * behind[t]
            power += ahead[t] * ahead[t] + behind[t] * behind[t]
        weights[m] = reflection = f32(2) * cross / power
        for t in range(len(ahead)):
            a, b = ahead[t], behind[t]
            ahead[t], behind[t] = a - reflection * b, b - reflection * a
        copy(before[:m], weights)
        for lag in range(m):
            weights[lag] -= reflection * before[m - 1 - lag]
    for lag in range(model.order):
        model.weights[lag] += renewal * (weights[model.order - 1 - lag] - model.weights[lag])


@helper
def _predict(weights: Array, values: Array, centre: float, path: Array, h: int) -> float:
    """The value h + 1 steps ahead, from the history and the path before it, less the centre."""
    known = max(len(weights) - h, 0)
    recent, total = values[len(values) - known :], f32(0)
    for lag in range(known):
        total += weights[lag] * (recent[lag] - centre)
    return total + dot(weights[known:], path[h - (len(weights) - known) : h])


@lean_kernel
def _step(rows: Array, past: Array, models: Array, paths: Array, out: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        prefetch(models, rows[coming(rows, i)].series)
        model, values = models[row.series], past[row.series, row.end - row.known : row.end]
        path, response = paths[row.series, 0], paths[row.series, 1]
        if len(values) < LEAST_HISTORY or row.scale == 0:
            model.refit_at = 0
            fill(out[i], np.nan)
            continue
        is_due = row.seen >= model.refit_at or model.order > len(values)
        if is_due:
            _fit(model, row, values)
            model.refit_at = next_refit(row, 0.3, 900)
        weights = model.weights[: model.order]
        centre = f32((model.centre - row.anchor) / row.unit)
        if is_due:
            for h in range(len(response)):
                lags = min(h, len(weights))
                response[h] = dot(weights[len(weights) - lags :], response[h - lags : h]) + (h == 0)
        if is_due or row.advance > 1 or row.revision != model.revision:
            first = 0
        else:
            first, error = len(path) - 1, values[-1] - centre - path[0]
            for h in range(first):
                path[h] = path[h + 1] + response[h + 1] * error
        for h in range(first, len(path)):
            path[h] = _predict(weights, values, centre, path, h)
        model.revision = row.revision
        for h in range(len(path)):
            out[i, h] = row.anchor + row.unit * (np.float64(centre) + path[h])


class LongAutoregression(VersionedCell):
    name = "long_ar"
    prior = 1.0

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": MODEL, "paths": np.dtype((np.float32, (2, knots[-1])))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.past, state["model"], state["paths"], out)
