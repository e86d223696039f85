"""The decision gate of "G-NM: A Group of Numerical Time Series Prediction Models".

    M = median(X)    I_i = λ_i / (|X_i - M| + ε)    w_i = I_i / ΣI          (equations 2-6)
    w'_L = min(α w_L, 1)    w'_i = (1 - w'_L) w_i / Σ_{j≠L} w_j             (7 and 8)
    Y = Σ w'_i X_i                                                          (1)

L is the LSTM. The paper has no cap in equation 7, without which the others can go negative, and
names the priors λ without placing them in an equation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.core.rows import Block
from stream_gnm.core.settings import did_you_mean
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays
from stream_gnm.core.types import Array
from stream_gnm.gates.contract import Gate, Weighed
from stream_gnm.gates.settings import PaperGateSettings
from stream_gnm.jit import helper, kernel
from stream_gnm.jit.maths import copy


@helper
def _median(forecasts: Array, ordered: Array) -> float:
    count = 0
    for forecast in forecasts:
        if np.isfinite(forecast):
            place = count
            while place > 0 and ordered[place - 1] > forecast:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = forecast
            count += 1
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else np.nan


class _Constants(NamedTuple):
    priors: Array
    epsilon: float
    alpha: float
    lstm: int  # its place among the cells, or -1


@helper
def _influence(x: Array, median: float, constants: _Constants, influences: Array) -> None:
    for c in range(len(influences)):
        distance = abs(x[c] - median) + constants.epsilon
        influences[c] = constants.priors[c] / distance if x[c] == x[c] else 0.0


@helper
def _favour_lstm(weights: Array, constants: _Constants) -> bool:
    """Turn influences into weights, and say whether any cell has one."""
    lstm, total, others = constants.lstm, 0.0, 0.0
    for c in range(len(weights)):
        total += weights[c]
        others += weights[c] if c != lstm else 0.0
    favoured = min(constants.alpha * weights[lstm] / total, 1.0) if lstm >= 0 else 0.0
    for c in range(len(weights)):
        if weights[c] > 0 and c == lstm:
            weights[c] = favoured if others > 0 else 1.0
        elif weights[c] > 0:
            weights[c] *= (1 - favoured) / others
    return total > 0


@helper
def _blend(x: Array, weights: Array) -> float:
    total = 0.0
    for c in range(len(weights)):
        if x[c] == x[c]:
            total += weights[c] * x[c]
    return total


@helper
def _distance(x: Array, weights: Array, centre: float) -> float:
    total = 0.0
    for c in range(len(weights)):
        if x[c] == x[c]:
            total += weights[c] * abs(x[c] - centre)
    return total


@kernel
def _weigh(rows: Array, given: tuple, forecasts: Array, outputs: tuple) -> None:
    constants, out = _Constants(*given), Weighed(*outputs)
    weights, ordered = np.empty(len(forecasts)), np.empty(len(forecasts))
    for i in range(len(rows)):
        for h in range(out.mean.shape[1]):
            x = forecasts[:, i, h]
            _influence(x, _median(x, ordered), constants, weights)
            blend = _blend(x, weights) if _favour_lstm(weights, constants) else rows[i].value
            out.mean[i, h] = out.median[i, h] = blend
            out.disagreement[i, h] = _distance(x, weights, blend)
            if h == 0:
                copy(out.weights[i], weights)


def check_priors(settings: PaperGateSettings, cells: Sequence[str]) -> None:
    if unknown := sorted(settings.priors.keys() - set(cells)):
        hint = did_you_mean(unknown[0], list(cells))
        raise UserError(f"paper.priors names {unknown[0]!r}, which is not in cells{hint}")


class PaperGate(Gate):
    """Trusts the cells that are near the median, and the LSTM more. It never looks at errors."""

    name = "paper"

    def __init__(self, cells: Sequence[str], settings: PaperGateSettings) -> None:
        priors = np.array([settings.priors.get(name, 1.0) for name in cells])
        lstm = cells.index("lstm") if "lstm" in cells else -1
        self._settings = settings
        self._constants = tuple(_Constants(priors, settings.epsilon, settings.alpha, lstm))

    def fingerprint(self) -> str:
        settings = self._settings
        priors = sorted(pair for pair in settings.priors.items() if pair[1] != 1)
        return f"{super().fingerprint()}:{settings.epsilon}:{settings.alpha}:{priors}"

    def bind(self, setup: Setup, work: Arrays) -> None:
        self._arrays = work["forecasts"], tuple(work[name] for name in Weighed._fields)

    def step(self, block: Block) -> None:
        _weigh(block.rows, self._constants, *self._arrays)
