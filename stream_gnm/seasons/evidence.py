"""How clearly values repeat with a period: an analysis of variance by phase.

The test is that of Schwarzenberg-Czerny (1989), "On the advantage of using analysis of variance
for period search", MNRAS 241. Here it runs at several resolutions, after removing the correlation
between neighbours that makes slow noise look like a cycle.
"""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, fill, mean
from stream_gnm.seasons.folding import block_means
from stream_gnm.seasons.tables import FINE_NODES

MIDDLING_NODES, FEWEST_NODES = 28, 8  # resolutions besides the finest
LEAST_FREEDOM = 3  # degrees of it within the phases
LARGEST_SURPRISE = 5  # mean absolute deviations
_TINY_POWER, _TINY_VARIANCE = 1e-300, 1e-30  # in place of 0, for a constant run


@helper
def _prewhiten(means: Array, count: int) -> None:
    """Take out of the first `count` means what the one after each explains."""
    centre = mean(means[: count + 1])
    power = lagged = _TINY_POWER
    for j in range(count):
        power += ((means[j] - centre) ** 2 + (means[j + 1] - centre) ** 2) / 2
        lagged += (means[j] - centre) * (means[j + 1] - centre)
    carried = max(lagged / power, 0.0)
    for j in range(count):
        means[j] -= carried * means[j + 1]


@helper
def _variance_ratio(means: Array, nodes: int, noise_floor: float) -> float:
    """F: the variance between the phases over that within them."""
    totals, count = scratch(FINE_NODES, np.float64), len(means)
    centre, size = mean(means), 0.0
    for j in range(count):
        size += abs(means[j] - centre) / count
    fill(totals[:nodes], 0.0)
    total = squares = between = 0.0
    for first in range(0, count, nodes):
        cycle = means[first : min(first + nodes, count)]
        for node in range(len(cycle)):
            surprise = clip(cycle[node] - centre, LARGEST_SURPRISE * size)
            totals[node] += surprise
            total += surprise
            squares += surprise**2
    for node in range(nodes):
        between += totals[node] ** 2 / (count // nodes + (node < count % nodes))
    within = max(squares - between, 0.0) / (count - nodes) + (noise_floor / nodes) ** 2
    return max(between - total**2 / count, 0.0) / (nodes - 1) / (within + _TINY_VARIANCE)


@helper
def _as_normal_deviate(ratio: float, freedom_between: int, freedom_within: int) -> float:
    """Paulson's cube-root approximation to F, whose ceiling is lifted for clean short runs."""
    root, a, b = ratio ** (1 / 3), 2 / (9 * freedom_between), 2 / (9 * freedom_within)
    return ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root)


@helper
def _evidence_at(values: Array, period: float, nodes: int, noise_floor: float) -> float:
    means, width = scratch(MEMORY, np.float64), period / nodes
    count = block_means(values, width, len(values) - 0.5 - width / 2, means) - 1
    if count - nodes < LEAST_FREEDOM:
        return 0.0
    _prewhiten(means, count)
    ratio = _variance_ratio(means[:count], nodes, noise_floor)
    return _as_normal_deviate(ratio, nodes - 1, count - nodes)


@lean_kernel
def evidence(values: Array, period: float, noise_floor: float) -> float:
    """The clearest sign of the period at any resolution, as a normal deviate."""
    finest = min(int(period), FINE_NODES)
    best = -np.inf
    for nodes in (finest, MIDDLING_NODES, FEWEST_NODES):
        if nodes == finest or 2 * nodes <= finest:
            best = max(best, _evidence_at(values, period, nodes, noise_floor))
    return best
