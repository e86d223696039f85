"""ARIMA(3, d, 2) on the seasonally adjusted series, fitted online."""

from collections.abc import Sequence

import numpy as np

from stream_gnm.cells.contract import GLACIAL, SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.ridge import add_sample, fade, solve_ridge
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, copy, fill, inverse

P, Q = 3, 2
REGRESSORS = P + Q
WIDTH = 8  # the regressors, the target and padding
CHOOSE_D = -1
LONGEST_GAP = 32  # of the steps that are forecast across

# The fit. Sizes are in units of the series' scale.
SPAN = 1000  # readings over which a sample fades
SOLVE_EVERY = 16  # readings
YOUNG = 64  # readings, during which it is solved at each
RIDGE = 1.0
REGRESSOR_LIMIT = 1e3  # keeps sums of squares well within float32
HUBER_THRESHOLD = 3.0  # a sample with a larger error counts for less
AR_SHRINKAGE, MA_SHRINKAGE = 0.995, 0.97  # of the roots, for as long as they are unstable
MOST_SHRINKINGS = 200

# The choice of d, by moving mean absolute error.
LOSS_RATE = 0.003
LOSS_LIMIT = 6.0  # on one error
LEVEL_MARGIN = 0.995  # differencing is the safer mistake, so d = 0 has to win by this much

MODEL = np.dtype(
    [
        ("terms", np.float64, (REGRESSORS,)),  # w, then e, newest first
        ("coefficients", np.float64, (REGRESSORS,)),  # φ, then θ
        ("level", np.float64),  # what w is measured from: the mean, or the last value
        ("loss", np.float64),
        ("gram", np.float32, (WIDTH, WIDTH)),
    ],
    align=True,
)


class Arima(VersionedCell):
    """An ARMA model of w, which is the series less its mean (d = 0) or its change (d = 1).

        w[t] = Σ φ[i] w[t - i] + Σ θ[j] e[t - j] + e[t]

    Extended least squares learns φ and θ, taking the model's own past errors for e.

    Parameters
    ----------
    ar, ma
        Up to three φ and two θ. Given any, it learns nothing, and its mean is the first value.
    d
        0 or 1. By default both run side by side, and the one with less recent error forecasts.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> model = Forecaster(cells=[Arima(ar=[0.5], d=0)], seasons=[])
    >>> for y in [10, 12, 18]:
    ...     model.learn_one(y)
    >>> [round(y, 1) for y in model.forecast(3)]
    [14.0, 12.0, 11.0]

    References
    ----------
    Hyndman and Athanasopoulos. Forecasting: Principles and Practice, "ARIMA models".
    Ljung and Söderström (1983). Theory and Practice of Recursive Identification. MIT Press.
    """

    name = "arima"
    for_any_horizon = ("models",)
    _options = ("fixed",)

    def __init__(self, ar: Sequence[float] = (), ma: Sequence[float] = (), d: int | None = None):
        if len(ar) > P or len(ma) > Q or d not in (None, 0, 1):
            raise ValueError(f"arima takes up to {P} AR and {Q} MA coefficients, and d of 0 or 1")
        padded = [*ar, *[0.0] * (P - len(ar)), *ma, *[0.0] * (Q - len(ma))]
        self.fixed = np.array(padded if len(ar) or len(ma) else [], np.float64)
        self.d = CHOOSE_D if d is None else d

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"models": np.dtype((MODEL, (2,)))}  # one for each d

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, self.fixed, self.d, state["models"], out)


@lean_kernel
def _step(
    rows: Array, outlook: Array, fixed: Array, given_d: int, all_models: Array, out: Array
) -> None:
    for i in range(len(rows)):
        row, models = rows[i], all_models[rows[i].series]
        for d in range(2):
            _update(models[d], d, row, fixed)
        d = _better_d(models) if given_d == CHOOSE_D else given_d
        _forecast(models[d], d, outlook[i, SEASONAL, 1:], out[i])


@helper
def _predict(coefficients: Array, terms: Array) -> float:
    """Σ φ[i] w[t - i] + Σ θ[j] e[t - j]."""
    total = 0.0
    for j in range(REGRESSORS):
        total += coefficients[j] * terms[j]
    return total


@helper
def _push(terms: Array, w: float, error: float) -> None:
    for j in range(REGRESSORS - 1, 0, -1):
        terms[j] = terms[j - 1]
    terms[0], terms[P] = w, error


@helper
def _cross_gap(model: Record, d: int, steps: int) -> None:
    """A step without a reading is taken to be as forecast."""
    for _ in range(steps):
        w = _predict(model.coefficients, model.terms)
        _push(model.terms, w, 0.0)
        model.level += d * w


@helper
def _update(model: Record, d: int, row: Record, fixed: Array) -> None:
    if row.seen == 1:
        model.level = row.adjusted
    _cross_gap(model, d, min(row.advance - 1, LONGEST_GAP))
    w = row.adjusted - model.level
    error = w - _predict(model.coefficients, model.terms)
    if len(fixed):
        copy(model.coefficients, fixed)
    elif row.advance == 1:
        _learn(model, row, w, error)
    _push(model.terms, w, error)
    if d == 1:
        model.level = row.adjusted
    elif not len(fixed):
        _move_mean(model, row.levels[GLACIAL])


@helper
def _move_mean(model: Record, mean: float) -> None:
    for j in range(P):
        model.terms[j] += model.level - mean
    model.level = mean


@helper
def _learn(model: Record, row: Record, w: float, error: float) -> None:
    sample, per_scale = scratch(WIDTH, np.float32), inverse(row.scale)
    fill(sample, 0.0)
    for j in range(REGRESSORS):
        sample[j] = clip(model.terms[j] * per_scale, REGRESSOR_LIMIT)
    sample[REGRESSORS] = clip(w * per_scale, REGRESSOR_LIMIT)
    loss = abs(error) * per_scale
    add_sample(model.gram, sample, HUBER_THRESHOLD / max(loss, HUBER_THRESHOLD))
    model.loss += max(1 / row.seen, LOSS_RATE) * (min(loss, LOSS_LIMIT) - model.loss)
    if row.seen < YOUNG or (row.seen + row.seed) % SOLVE_EVERY == 0:
        _solve(model)
        _stabilise(model.coefficients)
        fade(model.gram, 1 - SOLVE_EVERY / SPAN)


@helper
def _solve(model: Record) -> None:
    work, ridge = scratch((WIDTH, WIDTH), np.float32), scratch(REGRESSORS, np.float32)
    solution = scratch(REGRESSORS, np.float32)
    fill(ridge, RIDGE)
    solve_ridge(model.gram, ridge, work, solution)
    copy(model.coefficients, solution)


@helper
def _is_stable(a: float, b: float, c: float) -> bool:
    """Whether x[t] = a x[t - 1] + b x[t - 2] + c x[t - 3] dies away."""
    return a + b + c < 1 and b - a - c < 1 and c * c < 1 + b + a * c and abs(c) < 1


@helper
def _stabilise(coefficients: Array) -> None:
    """Pull the roots inside the unit circle, which makes the model stationary and invertible."""
    phi, theta = coefficients[:P], coefficients[P:]
    for _ in range(MOST_SHRINKINGS):
        if not _is_stable(phi[0], phi[1], phi[2]):
            phi[0] *= AR_SHRINKAGE
            phi[1] *= AR_SHRINKAGE**2
            phi[2] *= AR_SHRINKAGE**3
        elif not _is_stable(-theta[0], -theta[1], 0.0):
            theta[0] *= MA_SHRINKAGE
            theta[1] *= MA_SHRINKAGE**2
        else:
            return
    fill(coefficients, 0.0)


@helper
def _better_d(models: Array) -> int:
    return int(models[0].loss >= LEVEL_MARGIN * models[1].loss)


@helper
def _forecast(model: Record, d: int, profile: Array, path: Array) -> None:
    terms, level = scratch(REGRESSORS, np.float64), model.level
    copy(terms, model.terms)
    for h in range(len(path)):
        w = _predict(model.coefficients, terms)
        _push(terms, w, 0.0)
        path[h] = level + w + profile[h]
        level += d * w
