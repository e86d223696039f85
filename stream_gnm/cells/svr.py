"""Support vector regression on recent adjusted values, with a model for each knot.

The kernel is RBF plus linear. A fixed budget of support vectors spreads itself over the inputs
that the series visits, as in online k-means. The weights follow the ε-insensitive loss: an error
inside the tube teaches nothing, and a larger one teaches no more than a capped step.
"""

import numpy as np

from stream_gnm.cells.contract import FAST, GLACIAL, MAX_KNOTS, SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.readout import FEATURES, READOUT, correct, issue, revealed_error
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import between_knots, clip, exp2, f32, fill, inverse, push

LAGS = 6
SUPPORTS = 24  # the remaining features are linear
EPSILON = 0.1  # in spreads
SHARPNESS = 3.0  # the RBF halves at this inverse squared distance in the newest value
RELEVANCE = 0.3  # of each value to that distance, beside the next newer one
LINEAR_SHARE = 0.3

MODEL = np.dtype(
    [
        ("lags", np.float64, (LAGS,)),
        ("supports", np.float32, (LAGS, SUPPORTS)),
        ("wins", np.float32, (SUPPORTS,)),  # a fading count of the inputs that each was nearest
    ]
)


@helper
def _kernel_features(model: Record, row: Record, features: Array) -> None:
    x, distances = scratch(LAGS, np.float32), scratch(SUPPORTS, np.float32)
    per_spread, level = inverse(row.spread), row.levels[FAST]
    fill(distances, 0.0)
    relevance = f32(SHARPNESS)
    for lag in range(LAGS):
        x[lag] = clip((model.lags[lag] - row.levels[GLACIAL]) * per_spread, 4.0)
        features[SUPPORTS + lag] = LINEAR_SHARE * clip((model.lags[lag] - level) * per_spread, 3.0)
        for j in range(SUPPORTS):
            distances[j] += relevance * (x[lag] - model.supports[lag, j]) ** 2
        relevance *= f32(RELEVANCE)
    features[-2] = LINEAR_SHARE * clip((level - row.levels[GLACIAL]) * per_spread, 3.0)
    features[-1] = LINEAR_SHARE
    for j in range(SUPPORTS):
        features[j] = exp2(-distances[j])

    winner = row.seen % SUPPORTS  # each starts at an input of its own
    if row.seen <= 2 * SUPPORTS:
        model.wins[winner] = 0.0
    else:
        for j in range(SUPPORTS):
            if distances[j] * model.wins[j] < distances[winner] * model.wins[winner]:
                winner = j
    for j in range(SUPPORTS):
        model.wins[j] *= f32(0.9997)
    model.wins[winner] += 1
    for lag in range(LAGS):
        model.supports[lag, winner] += (x[lag] - model.supports[lag, winner]) / max(
            model.wins[winner], 1
        )


@lean_kernel
def _step(
    rows: Array, outlook: Array, knots: Array, models: Array, readouts: Array, out: Array
) -> None:
    features, at_knots = scratch(FEATURES, np.float32), scratch(MAX_KNOTS, np.float64)
    for i in range(len(rows)):
        row, seasonal, path = rows[i], outlook[i, SEASONAL], out[i]
        model = models[row.series]
        for _ in range(LAGS if row.seen == 1 else min(row.advance, LAGS)):
            push(model.lags, row.adjusted)
        _kernel_features(model, row, features)
        for k in range(len(knots)):
            readout = readouts[row.series, k]
            error = revealed_error(readout, row)
            if abs(error) > EPSILON:
                cap = max(4 / np.sqrt(readout.lessons + 50), 0.02)
                correct(readout, clip(0.8 * (error - np.sign(error) * EPSILON), cap))
            baseline = row.levels[FAST] + seasonal[knots[k]]
            at_knots[k] = row.spread * issue(readout, row, knots[k], features, baseline, row.spread)
        between_knots(path, knots, at_knots)
        for h in range(len(path)):
            path[h] += row.levels[FAST] + seasonal[h + 1]


class Svr(VersionedCell):
    name = "svr"
    prior = -2.0

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": MODEL, "readouts": np.dtype((READOUT, (len(knots),)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, block.knots, state["model"], state["readouts"], out)
