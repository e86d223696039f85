"""Making the totals of the mean add up on a skewed series.

What the gate's mean has fallen short by, over a lasting memory, is added to it. On a series whose
errors are symmetric that would only add noise, so it is shrunk by how clearly the mean and the
median differ.
"""

from stream_gnm.core.types import Record
from stream_gnm.gates.errors import LASTING, largest_error, rate
from stream_gnm.gates.standings import MEDIAN
from stream_gnm.jit import helper
from stream_gnm.jit.maths import clip
from stream_gnm.jit.vectors import load, total

CLEAR_SKEW = 3.0  # standard errors by which the median is biased, below which nothing is added


@helper
def learn_shortfall(
    shortfall: float, errors: Record, row: Record, knot: int, error: float
) -> float:
    pace = rate(errors, LASTING, knot) if errors.count else 0.0
    return shortfall + pace * (clip(error, largest_error(row)) - shortfall)


@helper
def skew_share(standing: Record, errors: Record) -> float:
    """Judged one step ahead, where errors are nearly independent."""
    weights = load(standing.weights[MEDIAN], standing.last)
    bias = total(weights * load(standing.biases, weights))
    noise = CLEAR_SKEW**2 * errors.square * rate(errors, LASTING, 1)
    return 1 - (noise / bias**2) ** 2 if bias**2 > noise else 0.0
