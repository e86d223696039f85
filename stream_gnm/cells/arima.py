"""ARIMA(3, d, 2) on the seasonally adjusted series, with d = 0 and d = 1 run side by side.

    w(t) = Σ φ(i) w(t - i) + Σ θ(j) e(t - j) + e(t)

w is the series less its mean (d = 0) or its change (d = 1). Extended least squares learns φ and θ,
taking each model's own past errors for e. The d with the smaller recent error forecasts.
"""

from collections.abc import Sequence

import numpy as np

from stream_gnm.cells.contract import GLACIAL, SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import add_outer, clip, copy, fill, inverse, solve_ridge

P, Q = 3, 2
TERMS = P + Q
WIDTH = 8  # the terms, the target and padding
MEMORY_STEPS = 1000
LONGEST_GAP = 32  # of the steps that are forecast across

MODEL = np.dtype(
    [
        ("terms", np.float64, (TERMS,)),  # w, then e, newest first
        ("coefficients", np.float64, (TERMS,)),  # φ, then θ
        ("level", np.float64),  # what w is measured from: the mean, or the last value
        ("loss", np.float64),
        ("gram", np.float32, (WIDTH, WIDTH)),
    ],
    align=True,
)


@helper
def _predict(coefficients: Array, terms: Array) -> float:
    total = 0.0
    for j in range(TERMS):
        total += coefficients[j] * terms[j]
    return total


@helper
def _take_step(terms: Array, w: float, error: float) -> None:
    for j in range(TERMS - 1, 0, -1):
        terms[j] = terms[j - 1]
    terms[0], terms[P] = w, error


@helper
def _is_stable(a: float, b: float, c: float) -> bool:
    """Whether x(t) = a x(t-1) + b x(t-2) + c x(t-3) dies away."""
    return a + b + c < 1 and b - a - c < 1 and c * c < 1 + b + a * c and abs(c) < 1


@helper
def _solve(model: Record) -> None:
    work, ridge = scratch((WIDTH, WIDTH), np.float32), scratch(TERMS, np.float32)
    solution = scratch(TERMS, np.float32)
    fill(ridge, 1.0)
    solve_ridge(model.gram, ridge, work, solution)
    copy(model.coefficients, solution)
    phi, theta = model.coefficients[:P], model.coefficients[P:]
    for _ in range(200):  # pull the roots inside the unit circle
        if not _is_stable(phi[0], phi[1], phi[2]):
            phi[0], phi[1], phi[2] = phi[0] * 0.995, phi[1] * 0.995**2, phi[2] * 0.995**3
        elif not _is_stable(-theta[0], -theta[1], 0.0):
            theta[0], theta[1] = theta[0] * 0.97, theta[1] * 0.97**2
        else:
            return
    fill(model.coefficients, 0.0)


@helper
def _learn(model: Record, row: Record, w: float, error: float) -> None:
    sample, per_scale = scratch(WIDTH, np.float32), inverse(row.scale)
    fill(sample, 0.0)
    for j in range(TERMS):
        sample[j] = clip(model.terms[j] * per_scale, 1e3)
    sample[TERMS] = clip(w * per_scale, 1e3)
    miss = abs(error) * per_scale
    add_outer(model.gram, sample, 3 / max(miss, 3.0))
    model.loss += max(1 / row.seen, 0.003) * (min(miss, 6.0) - model.loss)
    if row.seen < 64 or (row.seen + row.seed) % 16 == 0:
        _solve(model)
        for j in range(WIDTH):
            for k in range(WIDTH):
                model.gram[j, k] *= 1 - 16 / MEMORY_STEPS


@lean_kernel
def _step(
    rows: Array, outlook: Array, fixed: Array, fixed_d: int, pairs: Array, out: Array
) -> None:
    terms = scratch(TERMS, np.float64)
    for i in range(len(rows)):
        row, pair = rows[i], pairs[rows[i].series]
        for d in range(2):
            model = pair[d]
            if row.seen == 1:
                model.level = row.adjusted
            for _ in range(min(row.advance - 1, LONGEST_GAP)):
                w = _predict(model.coefficients, model.terms)
                _take_step(model.terms, w, 0.0)
                model.level += d * w
            w = row.adjusted - model.level
            error = w - _predict(model.coefficients, model.terms)
            if len(fixed):
                copy(model.coefficients, fixed)
            elif row.advance == 1:
                _learn(model, row, w, error)
            _take_step(model.terms, w, error)
            if d == 1:
                model.level = row.adjusted
            elif not len(fixed):
                for j in range(P):
                    model.terms[j] += model.level - row.levels[GLACIAL]
                model.level = row.levels[GLACIAL]

        # Differencing is the safer mistake, so the level model has to win.
        d = int(pair[0].loss >= 0.995 * pair[1].loss) if fixed_d < 0 else fixed_d
        model, level = pair[d], pair[d].level
        copy(terms, model.terms)
        for h in range(out.shape[1]):
            w = _predict(model.coefficients, terms)
            _take_step(terms, w, 0.0)
            out[i, h] = level + w + outlook[i, SEASONAL, h + 1]
            level += d * w


class Arima(VersionedCell):
    """Fits itself, unless `ar` or `ma` fix the coefficients; the mean is then the first value."""

    name = "arima"
    prior = -1.0
    _options = ("fixed",)

    def __init__(self, ar: Sequence[float] = (), ma: Sequence[float] = (), d: int | None = None):
        if len(ar) > P or len(ma) > Q or d not in (None, 0, 1):
            raise ValueError(f"arima takes up to {P} AR and {Q} MA coefficients, and d of 0 or 1")
        padded = [*ar, *[0.0] * (P - len(ar)), *ma, *[0.0] * (Q - len(ma))]
        self.fixed = np.array(padded if len(ar) or len(ma) else [], np.float64)
        self.d = -1 if d is None else d

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"models": np.dtype((MODEL, (2,)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, self.fixed, self.d, state["models"], out)
