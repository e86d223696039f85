"""Additive Holt-Winters with a damped trend, in error-correction form."""

from typing import NamedTuple

import numpy as np

from stream_gnm.cells.contract import FAST, SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import dot, fill, inverse

# From following every reading, as suits a random walk, to hardly moving, as suits noise.
ALPHA_BETA_PHI = (
    (1.00, 0.000, 0.90),
    (0.90, 0.400, 0.80),
    (0.70, 0.050, 0.90),
    (0.45, 0.000, 0.90),
    (0.30, 0.020, 0.97),
    (0.18, 0.000, 0.90),
    (0.08, 0.002, 0.99),
    (0.03, 0.000, 0.90),
)
CANDIDATES = len(ALPHA_BETA_PHI)

LONGEST_SEASON = 336  # a longer or fractional one is left to the engine's profiles
LONGEST_GAP = 64  # steps; after a longer one the model starts again

# A candidate's loss is its moving mean absolute error, in units of the series' scale.
LOSS_RATE = 0.01
LOSS_LIMIT = 8.0  # on one error, so that an outlier does not decide the weights
LOSS_FLOOR = 0.01  # keeps the weight of a perfect fit finite
LOSS_EXPONENT = -24  # a loss 3% higher has half the weight

MODEL = np.dtype(
    [
        ("level", np.float64, (CANDIDATES,)),
        ("trend", np.float64, (CANDIDATES,)),
        ("loss", np.float64, (CANDIDATES,)),
        ("period", np.int64),  # 0 for no season of its own
    ],
    align=True,
)


class HoltWinters(VersionedCell):
    """Exponential smoothing of a level l, a damped trend b and a season s of period m.

        e = y - (l + φ b + s[t - m])
        l ← l + φ b + α e
        b ← φ b + β e
        s[t] = s[t - m] + γ e
        ŷ(h) = l + (φ + φ² + ... + φ^h) b + s[t + h - m]

    y is the series less the engine's seasonal profiles, which are themselves smoothed by phase.
    So s is only what they have missed.

    Parameters
    ----------
    alpha_beta_phi
        Smoothing of the level, smoothing of the trend, and damping of the trend. β here is α times
        the β of the component form. By default eight candidates run side by side, and those with
        the least recent error make the forecast.
    gamma
        Smoothing of s. By default there is no s, and the profiles are the whole season.

    Examples
    --------
    An undamped trend carries a ramp on, and a damped one levels it off:

    >>> from stream_gnm import Forecaster
    >>> for phi in (1.0, 0.5):
    ...     model = Forecaster(cells=[HoltWinters((1.0, 1.0, phi))], seasons=[])
    ...     for y in range(0, 101, 2):
    ...         model.learn_one(y)
    ...     print([round(y, 2) for y in model.forecast(3)])
    [102.0, 104.0, 106.0]
    [101.0, 101.5, 101.75]

    References
    ----------
    Gardner and McKenzie (1985). Forecasting trends in time series. Management Science 31(10).
    Hyndman and Athanasopoulos. Forecasting: Principles and Practice, "Exponential smoothing".
    """

    name = "holt_winters"
    version = 2
    for_any_horizon = ("model", "season")
    _options = ("constants",)

    def __init__(
        self, alpha_beta_phi: tuple[float, float, float] | None = None, gamma: float | None = None
    ) -> None:
        candidates = ALPHA_BETA_PHI if alpha_beta_phi is None else [alpha_beta_phi] * CANDIDATES
        self.constants = np.ascontiguousarray(np.array(candidates, np.float64).T)
        self.gamma = float(gamma or 0)

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        phases = LONGEST_SEASON if self.gamma else 1  # the candidates share the season
        return {"model": MODEL, "season": np.dtype((np.float32, (phases,)))}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        constants = self.constants, self.gamma
        _step(block.rows, block.outlook, constants, state["model"], state["season"], out)


class Smoothing(NamedTuple):
    alpha: Array  # these three for each candidate
    beta: Array
    phi: Array
    gamma: float


@lean_kernel
def _step(
    rows: Array, outlook: Array, constants: tuple, models: Array, seasons: Array, out: Array
) -> None:
    smoothing = Smoothing(constants[0][0], constants[0][1], constants[0][2], constants[1])
    errors, weights = scratch(CANDIDATES, np.float64), scratch(CANDIDATES, np.float64)
    for i in range(len(rows)):
        row, model, profile = rows[i], models[rows[i].series], outlook[i, SEASONAL]
        season, period = seasons[row.series], _period(row, seasons.shape[1])
        if row.seen == 1 or row.advance > LONGEST_GAP or period != model.period:
            _restart(model, season, row, period)
        _cross_gap(model, smoothing, min(row.advance - 1, LONGEST_GAP))

        phase = row.clock % period if period else 0
        y = row.value - profile[0] - season[phase]
        _update_level_and_trend(model, smoothing, y, errors)
        _update_loss(model, row, errors)
        _weigh(model, weights)
        if period:
            season[phase] += smoothing.gamma * dot(weights, errors)

        _forecast_level_and_trend(model, smoothing, y, weights, out[i])
        _add_season(season[: max(period, 1)], phase, profile[1:], out[i])


@helper
def _period(row: Record, longest: int) -> int:
    period = row.periods[row.main]
    return int(period) if period <= longest and period == int(period) else 0


@helper
def _restart(model: Record, season: Array, row: Record, period: int) -> None:
    for c in range(CANDIDATES):
        model.level[c], model.trend[c] = row.levels[FAST], 0.0
    fill(season, 0.0)
    model.period = period


@helper
def _cross_gap(model: Record, smoothing: Smoothing, steps: int) -> None:
    """A step without a reading has no error: b ← φ b, and l ← l + b."""
    for _ in range(steps):
        for c in range(CANDIDATES):
            model.trend[c] *= smoothing.phi[c]
            model.level[c] += model.trend[c]


@helper
def _update_level_and_trend(model: Record, smoothing: Smoothing, y: float, errors: Array) -> None:
    """Learn from y, which is less its season, and note each candidate's error."""
    alpha, beta, phi, _ = smoothing
    for c in range(CANDIDATES):
        errors[c] = error = y - model.level[c] - phi[c] * model.trend[c]
        model.level[c] += phi[c] * model.trend[c] + alpha[c] * error
        model.trend[c] = phi[c] * model.trend[c] + beta[c] * error


@helper
def _update_loss(model: Record, row: Record, errors: Array) -> None:
    per_scale, rate = inverse(row.scale), max(1 / row.seen, LOSS_RATE)
    for c in range(CANDIDATES):
        model.loss[c] += rate * (min(abs(errors[c]) * per_scale, LOSS_LIMIT) - model.loss[c])


@helper
def _weigh(model: Record, weights: Array) -> None:
    """Each candidate's share of the forecast."""
    total = 0.0
    for c in range(CANDIDATES):
        weights[c] = (model.loss[c] + LOSS_FLOOR) ** LOSS_EXPONENT
        total += weights[c]
    for c in range(CANDIDATES):
        weights[c] /= total


@helper
def _forecast_level_and_trend(
    model: Record, smoothing: Smoothing, y: float, weights: Array, path: Array
) -> None:
    """The candidates' weighted l + (φ + φ² + ... + φ^h) b."""
    trends, level = scratch(CANDIDATES, np.float64), 0.0
    for c in range(CANDIDATES):
        level += weights[c] * (model.level[c] - y)  # from y, so that a constant stays exact
        trends[c] = weights[c] * model.trend[c]
    level += y
    for h in range(len(path)):
        for c in range(CANDIDATES):
            trends[c] *= smoothing.phi[c]
            level += trends[c]
        path[h] = level


@helper
def _add_season(season: Array, phase: int, profile: Array, path: Array) -> None:
    for h in range(len(path)):
        phase = phase + 1 if phase + 1 < len(season) else 0
        path[h] += profile[h] + season[phase]
