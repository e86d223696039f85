"""The decision gate of "G-NM: A Group of Numerical Time Series Prediction Models".

    M = median(X)    I_i = λ_i / (|X_i - M| + ε)    w_i = I_i / ΣI          (equations 2-6)
    w'_L = min(α w_L, 1)    w'_i = (1 - w'_L) w_i / Σ_{j≠L} w_j             (7 and 8)
    Y = Σ w'_i X_i                                                          (1)

L is the LSTM. The paper has no cap in equation 7, without which the others can go negative, and
names the priors λ without placing them in an equation.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from stream_gnm.core.rows import Block
from stream_gnm.core.types import Array
from stream_gnm.gates.contract import Gate
from stream_gnm.jit import helper, kernel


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


@kernel
def _weigh(
    rows: Array,
    forecasts: Array,
    priors: Array,
    epsilon: float,
    alpha: float,
    lstm: int,
    mean: Array,
    first_weights: Array,
) -> None:
    cells = len(priors)
    weights, ordered = np.empty(cells), np.empty(cells)
    for i in range(len(rows)):
        for h in range(mean.shape[1]):
            x = forecasts[:, i, h]
            median = _median(x, ordered)
            total = others = 0.0
            for c in range(cells):
                weights[c] = priors[c] / (abs(x[c] - median) + epsilon) if x[c] == x[c] else 0.0
                total += weights[c]
                others += weights[c] if c != lstm else 0.0
            favoured = min(alpha * weights[lstm] / total, 1.0) if lstm >= 0 else 0.0
            mean[i, h] = 0.0 if total > 0 else rows[i].value
            for c in range(cells):
                if weights[c] > 0:
                    if c == lstm:
                        weights[c] = favoured if others > 0 else 1.0
                    else:
                        weights[c] *= (1 - favoured) / others
                    mean[i, h] += weights[c] * x[c]
                if h == 0:
                    first_weights[i, c] = weights[c]


class PaperGate(Gate):
    """Trusts the cells that are near the median, and the LSTM more. It never looks at errors."""

    def __init__(
        self, cells: Sequence[str], epsilon: float, alpha: float, priors: Mapping[str, float]
    ) -> None:
        self.epsilon, self.alpha = epsilon, alpha
        self.priors = np.array([priors.get(name, 1.0) for name in cells])
        self.lstm = cells.index("lstm") if "lstm" in cells else -1

    def step(
        self,
        block: Block,
        state: dict[str, Array],
        forecasts: Array,
        errors: Array,
        mean: Array,
        weights: Array,
    ) -> None:
        _weigh(
            block.rows, forecasts, self.priors, self.epsilon, self.alpha, self.lstm, mean, weights
        )
