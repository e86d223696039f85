"""Making the totals of the mean add up on a skewed series.

What the gate's mean has fallen short by, over a lasting memory, is added to it. On a series whose
errors are symmetric that would only add noise, so it is shrunk by how clearly the mean and the
median differ.
"""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.gates.errors import LASTING, SPANS, USUAL, largest_error, rate
from stream_gnm.gates.standings import MEDIAN
from stream_gnm.jit import helper
from stream_gnm.jit.maths import clip, inverse
from stream_gnm.jit.vectors import load, total

CLEAR_SKEW = 3.0  # standard errors by which the median of a light-tailed series must be biased


@helper
def learn_shortfall(
    shortfall: float, errors: Record, row: Record, knot: int, error: float
) -> float:
    """A series' first errors come from cells that are still learning, and are left out."""
    pace = rate(errors, LASTING, knot) if errors.count > SPANS[USUAL] / 2 else 0.0
    return shortfall + pace * (clip(error, largest_error(row)) - shortfall)


@helper
def skew_share(standing: Record, errors: Record, knot: int) -> float:
    """Judged at one knot. Errors further ahead overlap, and so each says less."""
    weights = load(standing.weights[MEDIAN], standing.last)
    bias = total(weights * load(standing.biases, weights))
    lightness = min(CLEAR_SKEW * errors.sizes[LASTING] ** 2 * inverse(errors.square), 1.0)
    needed = 2 + (CLEAR_SKEW**2 - 2) * lightness  # a rare burst is seen only a few times
    noise = needed * errors.square * knot * rate(errors, LASTING, knot) if errors.count else np.inf
    return 1 - (noise / bias**2) ** 2 if bias**2 > noise else 0.0
