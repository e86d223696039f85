"""Bayesian averaging of structural models, for the short series that slow steps make."""

from typing import NamedTuple

import numpy as np

from stream_gnm.cells.contract import SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.structural_bank import LAGS, MODELS, STEPS_A_YEAR, banks
from stream_gnm.core.units import YEAR
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import TINY, clip, copy, dot, exp2, f32, fill, inverse, log2, push

STEP_TOLERANCE = 0.05
CLEAR_SEASON = 4  # spreads; a random walk takes half of a seasonal change of that size
NO_BANK = -1
PLAIN, LOGARITHMIC = range(2)  # the scales on which the bank sees a series

FREEDOM = 6  # of the errors' Student distribution
SCALE_SPAN, EVIDENCE_SPAN = 25, 70  # steps over which an error fades
TEMPERING = 0.5  # the power of a likelihood in a weight, since no model is quite true
LEAST_STEPS = 4  # before errors count
OUTLIER_LIMIT = 2.5  # standard deviations

CLOCK = np.dtype([("time", np.int64), ("position", np.int64)])
FILTER = np.dtype(
    [
        ("steps", np.int64),
        ("last", np.float64),  # the newest value, with an outlier cut back
        ("excess", np.float64),  # by so much; a second one on that side moves the level instead
        ("changes", np.float32, (LAGS,)),  # of such values, newest first
        ("scales", np.float32, (MODELS,)),  # of each model's error variance
        ("evidence", np.float32, (MODELS,)),  # log2 of its likelihood
    ]
)
MODEL = np.dtype(
    [
        ("bank", np.int64),  # these three say what the filters have read
        ("revision", np.int64),
        ("position", np.int64),
        ("has_logarithm", np.int64),  # every value was positive
        ("filters", FILTER, (2,)),
    ]
)


class Structural(VersionedCell):
    """y = level + season + trading days + transient + noise, where the level walks and drifts.

    Series with a step of a week, a month, a quarter or a year have too few readings to estimate how
    large each part is. So 64 models drawn from a prior are averaged by their likelihood, both on
    the series and, while it is positive, on its logarithm, where seasons and growth multiply.

    At any other step it is the simplest such model, a random walk. It forecasts the last value,
    plus any seasonal change that stands far out from the noise.

    Examples
    --------
    >>> from stream_gnm import Engine
    >>> months = np.arange("2020-01", "2027-01", dtype="datetime64[M]")
    >>> sales = 100 * 1.01 ** np.arange(84) * np.tile([1] * 11 + [1.5], 7)
    >>> out = Engine(cells=["structural"], horizon=12).update("sales", months[:72], sales[:72])
    >>> np.allclose(out.mean[-1], sales[72:], rtol=0.03)
    True

    References
    ----------
    Harvey (1989). Forecasting, Structural Time Series Models and the Kalman Filter. Cambridge.
    Hoeting, Madigan, Raftery and Volinsky (1999). Bayesian model averaging: a tutorial.
    Statistical Science 14(4).
    """

    name = "structural"
    for_any_horizon = ("clock", "model")

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"clock": CLOCK, "model": MODEL}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        if _walk(block.rows, block.outlook, state["clock"], out):
            _step(block.rows, block.past, banks(), state["clock"], state["model"], out)


class Bank(NamedTuple):
    coefficients: Array  # (order, lag, model)
    variances: Array  # (order, model)
    period: float


@lean_kernel
def _walk(rows: Array, outlook: Array, clocks: Array, out: Array) -> bool:
    """Forecast a random walk, and return whether any row has a bank that can do better."""
    any_has_bank = False
    for i in range(len(rows)):
        row, clock = rows[i], clocks[rows[i].series]
        if row.seen == 1:
            clock.time, clock.position = row.time, row.position
        seasonal, path = outlook[i, SEASONAL], out[i]
        doubt = (CLEAR_SEASON * row.spread) ** 2
        for h in range(len(path)):
            change = seasonal[h + 1] - seasonal[0]
            path[h] = row.value + change**3 * inverse(change**2 + doubt)
        any_has_bank |= _bank_number(clock, row) != NO_BANK
    return any_has_bank


@helper
def _bank_number(clock: Record, row: Record) -> int:
    """Which bank suits the mean step since the clock was started."""
    steps, years = row.position - clock.position, (row.time - clock.time) / YEAR
    for number, steps_a_year in enumerate(STEPS_A_YEAR):
        if abs(years * steps_a_year - steps) < STEP_TOLERANCE * steps:
            return number
    return NO_BANK


@lean_kernel
def _step(
    rows: Array, past: Array, tables: tuple, clocks: Array, models: Array, out: Array
) -> None:
    for i in range(len(rows)):
        row, model = rows[i], models[rows[i].series]
        number = _bank_number(clocks[row.series], row)
        if number == NO_BANK:
            continue
        bank = Bank(tables[0][number], tables[1][number], STEPS_A_YEAR[number])
        unread = row.position - model.position
        if model.bank != number or model.revision != row.revision or unread >= row.known:
            unread = min(row.known, 2 * LAGS)
            _restart(model)
            model.filters[PLAIN].last = np.nan
        model.bank, model.revision, model.position = number, row.revision, row.position
        # Values are in the history's units, in which the series' own 0 lies at -height.
        height = row.anchor / row.unit
        for value in past[row.series, row.end - unread : row.end]:
            _learn(model, bank, value, height)
        if model.filters[PLAIN].steps > 2 * LEAST_STEPS:
            _forecast(model, bank, row, out[i])


@helper
def _restart(model: Record) -> None:
    model.has_logarithm = True
    for scale in range(2):
        model.filters[scale].steps = 0
        fill(model.filters[scale].evidence, 0.0)


@helper
def _learn(model: Record, bank: Bank, value: float, height: float) -> None:
    """The logarithm is scaled to have slope 1 at the anchor, so that it stays precise."""
    if model.filters[PLAIN].steps <= 1 and value == model.filters[PLAIN].last:
        _restart(model)  # a series begins where it first moves
        return
    model.has_logarithm &= f32(height) > max(-value, 0.0)
    for scale in range(1 + model.has_logarithm):
        growth = np.log1p(value / height) if scale == LOGARITHMIC else 0.0
        seen = height * growth if scale == LOGARITHMIC else value
        _update(model.filters[scale], bank, seen, growth / np.log(2.0))


@helper
def _update(own: Record, bank: Bank, value: float, log2_stretch: float) -> None:
    """Judge each model by its error. A likelihood is of the value, so it loses the stretch."""
    order, own.steps = min(own.steps - 1, LAGS - 1), own.steps + 1
    if order < 0:
        own.last, own.excess = value, 0.0
        return
    errors, change, excess = scratch(MODELS, np.float32), value - own.last, 0.0
    fill(errors, change)
    for lag in range(order):
        coefficients, earlier = bank.coefficients[order, lag], own.changes[lag]
        for m in range(MODELS):
            errors[m] -= coefficients[m] * earlier
    if order >= LEAST_STEPS + 2 * bank.period:  # until then a spike may be the season's
        excess = _excess(own, bank.variances[order], errors)
        is_shift = excess * own.excess > 0
        own.excess = 0.0 if is_shift else excess
    if order >= LEAST_STEPS:
        _add_evidence(own, bank.variances[order], errors, log2_stretch)
    _update_scales(own, bank.variances[order], errors, order)
    push(own.changes, change - excess)
    own.last = value - own.excess


@helper
def _weigh(own: Record, weights: Array) -> float:
    """Fill in each model's share, and return log2 of their total weight."""
    best, total = f32(-np.inf), f32(0)
    for m in range(MODELS):
        best = max(best, own.evidence[m])
    for m in range(MODELS):
        weights[m] = exp2(f32(TEMPERING) * (own.evidence[m] - best))
        total += weights[m]
    for m in range(MODELS):
        weights[m] /= total
    return TEMPERING * best + log2(total)


@helper
def _excess(own: Record, variances: Array, errors: Array) -> float:
    """How far the averaged error lies past the limit."""
    weights, variance = scratch(MODELS, np.float32), f32(0)
    _weigh(own, weights)
    for m in range(MODELS):
        variance += weights[m] * own.scales[m] * variances[m]
    error = dot(weights, errors)
    return error - clip(error, OUTLIER_LIMIT * np.sqrt(variance)) if variance > 0 else 0.0


@helper
def _add_evidence(own: Record, variances: Array, errors: Array, log2_stretch: float) -> None:
    for m in range(MODELS):
        variance = own.scales[m] * variances[m] + f32(TINY)
        surprise = log2(f32(1) + errors[m] ** 2 / (f32(FREEDOM - 2) * variance))
        loss = f32(0.5) * (log2(variance) + f32(FREEDOM + 1) * surprise) + f32(log2_stretch)
        own.evidence[m] = f32(1 - 1 / EVIDENCE_SPAN) * own.evidence[m] - loss


@helper
def _update_scales(own: Record, variances: Array, errors: Array, order: int) -> None:
    """A moving mean of squared errors, in which Student's weights tame a large one."""
    rate = f32(1 / min(order + 1, SCALE_SPAN))
    for m in range(MODELS):
        square = errors[m] ** 2 / variances[m]
        if order >= LEAST_STEPS and own.scales[m] > 0:
            square *= f32(FREEDOM + 1) / (f32(FREEDOM - 2) + square / own.scales[m])
        own.scales[m] += rate * (square - own.scales[m])


@helper
def _forecast(model: Record, bank: Bank, row: Record, path: Array) -> None:
    weights, height = scratch((2, MODELS), np.float32), row.anchor / row.unit
    lead = _weigh(model.filters[PLAIN], weights[PLAIN])
    lead -= _weigh(model.filters[LOGARITHMIC], weights[LOGARITHMIC])
    of_logarithm = 1 / (1 + exp2(TEMPERING * lead)) if model.has_logarithm else 0.0
    highest = np.log(row.high / row.anchor) if model.has_logarithm else 0.0
    fill(path, row.anchor)
    phi, changes = scratch(LAGS, np.float32), scratch(LAGS, np.float32)
    for scale in range(1 + model.has_logarithm):
        own = model.filters[scale]
        order, value = min(own.steps - 1, LAGS - 1), own.last
        for lag in range(order):
            phi[lag] = dot(weights[scale], bank.coefficients[order, lag])
        copy(changes, own.changes)
        for h in range(len(path)):
            push(changes, dot(phi[:order], changes))
            value += changes[0]
            if scale == LOGARITHMIC:
                path[h] += of_logarithm * row.anchor * _grown(highest, value / height)
            else:
                path[h] += (1 - of_logarithm) * row.unit * value


@helper
def _grown(highest: float, growth: float) -> float:
    """exp(growth) - 1, which goes on as a straight line from e times the highest value seen."""
    beyond = max(growth - highest - 1, 0.0)
    return np.expm1(growth - beyond) + np.exp(growth - beyond) * beyond
