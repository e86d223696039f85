"""Additive Holt-Winters with a damped trend, in error-correction form.

    e = y - (level + φ trend + season[t])
    level ← level + φ trend + α e      trend ← φ trend + β e      season[t] ← season[t] + γ e
    ŷ(h) = level + (φ + φ² + ... + φ^h) trend + season[t + h]

Several (α, β, φ) run side by side and the recent best ones forecast. γ rises while errors repeat
from one season to the next, and falls while they alternate. The season here is what the engine's
profiles have missed, so it is useful from its first lap.
"""

import numpy as np

from stream_gnm.cells.contract import FAST, SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, fill, inverse

LONGEST_SEASON = 336  # a longer or fractional one is left to the engine's profiles
RIVALS = 8
#           α     β      φ
CONSTANTS = [
    (1.00, 0.000, 0.90),
    (0.90, 0.400, 0.80),
    (0.70, 0.050, 0.90),
    (0.45, 0.000, 0.90),
    (0.30, 0.020, 0.97),
    (0.18, 0.000, 0.90),
    (0.08, 0.002, 0.99),
    (0.03, 0.000, 0.90),
]

STATE = np.dtype(
    [
        ("level", np.float64, (RIVALS,)),
        ("trend", np.float64, (RIVALS,)),
        ("loss", np.float64, (RIVALS,)),
        ("gamma", np.float64),
        ("period", np.int64),
        ("season", np.float32, (LONGEST_SEASON,)),
        ("last_error", np.int8, (LONGEST_SEASON,)),
    ],
    align=True,
)


@helper
def _own_period(row: Record) -> int:
    period = row.periods[row.main]
    return int(period) if period <= LONGEST_SEASON and period == int(period) else 0


@helper
def _learn_season(model: Record, place: int, error: float, scale: float, gamma: float) -> None:
    surprise = clip(error * inverse(scale), 3.0)
    if np.isnan(gamma):
        repeated = surprise * model.last_error[place] / 32
        gamma = model.gamma = min(max(model.gamma + 0.0005 * repeated, 0.0), 0.7)
        error = clip(error, 5 * scale)
    model.season[place] += gamma * error
    model.last_error[place] = int(32 * surprise)


@lean_kernel
def _step(
    rows: Array, outlook: Array, constants: Array, gamma: float, models: Array, out: Array
) -> None:
    alpha, beta, phi = constants[0], constants[1], constants[2]
    shares, slopes = scratch(RIVALS, np.float64), scratch(RIVALS, np.float64)
    for i in range(len(rows)):
        row, seasonal, path = rows[i], outlook[i, SEASONAL], out[i]
        model, period = models[row.series], _own_period(row)
        if period != model.period or row.seen == 1 or row.advance > 64:
            for r in range(RIVALS):
                model.level[r], model.trend[r] = row.levels[FAST], 0.0
            model.period, model.gamma = period, 0.0
            fill(model.season, 0.0)
        place = row.clock % max(period, 1)
        for _ in range(min(row.advance - 1, 64)):
            for r in range(RIVALS):
                model.trend[r] *= phi[r]
                model.level[r] += model.trend[r]

        adjusted = row.value - seasonal[0] - model.season[place]
        per_scale, rate = inverse(row.scale), max(1 / row.seen, 0.01)
        total = blended_error = 0.0
        for r in range(RIVALS):
            error = adjusted - model.level[r] - phi[r] * model.trend[r]
            model.level[r] += phi[r] * model.trend[r] + alpha[r] * error
            model.trend[r] = phi[r] * model.trend[r] + beta[r] * error
            model.loss[r] += rate * (min(abs(error) * per_scale, 8.0) - model.loss[r])
            shares[r] = (model.loss[r] + 0.01) ** -24
            total += shares[r]
            # γ + α above 1 is unstable, so a tuned γ works on what the level leaves.
            blended_error += shares[r] * error * (1 - alpha[r] if np.isnan(gamma) else 1.0)
        if period:
            _learn_season(model, place, blended_error / total, row.scale, gamma)

        level = 0.0
        for r in range(RIVALS):
            level += shares[r] / total * (model.level[r] - adjusted)
            slopes[r] = shares[r] / total * model.trend[r]
        level += adjusted
        for h in range(len(path)):
            for r in range(RIVALS):
                slopes[r] *= phi[r]
                level += slopes[r]
            place = place + 1 if place + 1 < period else 0
            path[h] = level + seasonal[h + 1] + model.season[place]


class HoltWinters(VersionedCell):
    """Level, damped trend and season. Constants that are not given tune themselves."""

    name = "holt_winters"
    prior = -1.0
    _options = ("constants",)

    def __init__(
        self, alpha_beta_phi: tuple[float, float, float] | None = None, gamma: float | None = None
    ) -> None:
        rivals = CONSTANTS if alpha_beta_phi is None else [alpha_beta_phi] * RIVALS
        self.constants = np.ascontiguousarray(np.array(rivals, np.float64).T)
        self.gamma = np.nan if gamma is None else float(gamma)

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": STATE}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, self.constants, self.gamma, state["model"], out)
