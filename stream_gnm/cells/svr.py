"""Online support vector regression on recent adjusted values, with a model for each knot."""

import numpy as np

from stream_gnm.cells.contract import FAST, GLACIAL, MAX_KNOTS, SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.readout import FEATURES, READOUT, correct, issue, revealed_error
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import between_knots, clip, exp2, f32, fill, inverse, push

# Sizes are in spreads throughout.
LAGS = 6
SUPPORTS = 24  # the remaining features are linear
INPUT_LIMIT = 4.0
SHARPNESS = 3.0  # the RBF halves at this inverse squared distance in the newest value
RELEVANCE = 0.3  # of each value to that distance, beside the next newer one
LINEAR_SHARE = 0.3
LINEAR_LIMIT = 3.0

PLACING_READINGS = 2 * SUPPORTS  # during which each support is put at an input of its own
WINS_DECAY = 0.9997

EPSILON = 0.1
STEP_SHARE = 0.8  # of the error beyond ε that one step corrects
# The cap on a step falls as STEP_CAP / √(errors seen + STEP_CAP_DELAY).
STEP_CAP, STEP_CAP_DELAY, LEAST_STEP_CAP = 4, 50, 0.02

MODEL = np.dtype(
    [
        ("lags", np.float64, (LAGS,)),  # newest first
        ("supports", np.float32, (LAGS, SUPPORTS)),
        ("wins", np.float32, (SUPPORTS,)),  # a fading count of the inputs that each was nearest
    ]
)


class Svr(VersionedCell):
    """Regression on the last six values x, with an RBF kernel plus a linear one.

        ŷ(h) = fast level + profile[t + h] + spread (Σ w[j] 2^(-|x - support[j]|²) + v · x)

    A fixed budget of support vectors spreads itself over the inputs that the series visits, as in
    online k-means. The weights take passive-aggressive steps on the ε-insensitive loss: an error
    inside the tube teaches nothing, and a larger one teaches no more than a capped step.

    Examples
    --------
    It learns the logistic map, which no linear model can:

    >>> from stream_gnm import Forecaster
    >>> model, y = Forecaster(cells=[Svr()], seasons=[]), 0.3
    >>> for _ in range(2000):
    ...     model.learn_one(y)
    ...     y = 3.9 * y * (1 - y)
    >>> abs(model.forecast(1)[0] - y) < 0.1
    True

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer (2006). Online passive-aggressive algorithms.
    Journal of Machine Learning Research 7.
    """

    name = "svr"
    for_any_horizon = ("model",)
    by_knot = ("readouts",)

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": MODEL, "readouts": np.dtype((READOUT, (len(knots),)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, block.knots, state["model"], state["readouts"], out)


@lean_kernel
def _step(
    rows: Array, outlook: Array, knots: Array, models: Array, readouts: Array, out: Array
) -> None:
    x, distances = scratch(LAGS, np.float32), scratch(SUPPORTS, np.float32)
    features, at_knots = scratch(FEATURES, np.float32), scratch(MAX_KNOTS, np.float64)
    for i in range(len(rows)):
        row, model, profile, path = rows[i], models[rows[i].series], outlook[i, SEASONAL], out[i]
        for _ in range(LAGS if row.seen == 1 else min(row.advance, LAGS)):
            push(model.lags, row.adjusted)
        _measure_distances(model, row, x, distances)
        _fill_features(model, row, distances, features)
        _move_nearest_support(model, row, x, distances)

        for k in range(len(knots)):
            readout, baseline = readouts[row.series, k], row.levels[FAST] + profile[knots[k]]
            _learn(readout, row)
            at_knots[k] = row.spread * issue(readout, row, knots[k], features, baseline)
        between_knots(path, knots, at_knots)
        for h in range(len(path)):
            path[h] += row.levels[FAST] + profile[h + 1]


@helper
def _measure_distances(model: Record, row: Record, x: Array, distances: Array) -> None:
    """Fill in the input x, and its squared distance from each support."""
    per_spread, relevance = inverse(row.spread), f32(SHARPNESS)
    fill(distances, 0.0)
    for lag in range(LAGS):
        x[lag] = clip((model.lags[lag] - row.levels[GLACIAL]) * per_spread, INPUT_LIMIT)
        for j in range(SUPPORTS):
            distances[j] += relevance * (x[lag] - model.supports[lag, j]) ** 2
        relevance *= f32(RELEVANCE)


@helper
def _linear_feature(difference: float, row: Record) -> float:
    return LINEAR_SHARE * clip(difference * inverse(row.spread), LINEAR_LIMIT)


@helper
def _fill_features(model: Record, row: Record, distances: Array, features: Array) -> None:
    """The RBF at each support, then the lags, the level and a constant."""
    for j in range(SUPPORTS):
        features[j] = exp2(-distances[j])
    for lag in range(LAGS):
        features[SUPPORTS + lag] = _linear_feature(model.lags[lag] - row.levels[FAST], row)
    features[-2] = _linear_feature(row.levels[FAST] - row.levels[GLACIAL], row)
    features[-1] = LINEAR_SHARE


@helper
def _move_nearest_support(model: Record, row: Record, x: Array, distances: Array) -> None:
    """A step of k-means, in which a support that often wins counts as further off."""
    winner = row.seen % SUPPORTS
    if row.seen <= PLACING_READINGS:
        model.wins[winner] = 0.0
    else:
        for j in range(SUPPORTS):
            if distances[j] * model.wins[j] < distances[winner] * model.wins[winner]:
                winner = j
    for j in range(SUPPORTS):
        model.wins[j] *= f32(WINS_DECAY)
    model.wins[winner] += 1
    for lag in range(LAGS):
        away = x[lag] - model.supports[lag, winner]
        model.supports[lag, winner] += away / max(model.wins[winner], 1)


@helper
def _learn(readout: Record, row: Record) -> None:
    error = revealed_error(readout, row)
    if abs(error) > EPSILON:
        cap = max(STEP_CAP / np.sqrt(readout.lessons + STEP_CAP_DELAY), LEAST_STEP_CAP)
        correct(readout, clip(STEP_SHARE * (error - np.sign(error) * EPSILON), cap))
