"""Folding a run of values on a period, to get the mean shape of its cycles."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import fill, mean
from stream_gnm.seasons.tables import COARSE_NODES, SWING_NODES

DAILY_NODES = 24  # of a coarse table, unless its season may be a week, which needs more
LEAST_TO_TRIM = 4  # cycles, from which each node's highest and lowest are left out
_SUMS = MEMORY + 1


class Run(NamedTuple):
    """Evenly spaced values, oldest first."""

    values: Array
    width: int  # steps to a value
    newest: float  # the index at which the series' newest step lies

    @property
    def span(self) -> int:
        return len(self.values) * self.width


NO_RUN = Run(np.empty(0, np.float32), 1, 0.0)


def fit(season: Record, period: float, run: Run, most_nodes: int) -> None:
    """Start a season from the cycles in a run."""
    season["period"] = period
    season["cycles"] = run.span / period + 0.5
    fine = min(int(period), most_nodes)
    coarse = COARSE_NODES if period % DAYS_A_WEEK == 0 else DAILY_NODES
    for table, size in ((season["fine"], fine), (season["coarse"], min(coarse, fine))):
        shown = np.empty(max(min(size, int(period / run.width)), 1) + 1, np.float32)
        fold(run.values, period / run.width, run.newest, shown)
        places = np.arange(size + 1) * ((len(shown) - 1) / size)
        table["size"] = size
        table["nodes"][: size + 1] = np.interp(places, np.arange(len(shown)), shown)
    season["swing"]["size"] = min(fine, SWING_NODES)
    season["swing"]["nodes"] = 1.0


def take_out(season: Record, period: float, *runs: Run) -> None:
    """Subtract a season's fine table from each run that is fine enough to show it."""
    profile = season["fine"]["nodes"][: season["fine"]["size"] + 1]
    behind = season["phase"] * period
    for run in runs:
        if len(run.values) and period >= 2 * run.width:
            subtract(run.values, period / run.width, run.newest - behind / run.width, profile)


@helper
def block_means(values: Array, width: float, newest: float, means: Array) -> int:
    """Means over blocks of any width, going back from one centred on index `newest`."""
    sums = scratch(_SUMS, np.float64)
    sums[0] = 0.0
    for i in range(len(values)):
        sums[i + 1] = sums[i] + values[i]
    count = min(int((newest + 0.5) / width + 0.5), len(means))
    upper_edge = upper_sum = 0.0
    for j in range(-1, count):
        edge = min(max(newest + 0.5 - (j + 0.5) * width, 0.0), len(values))
        whole = min(int(edge), len(values) - 1)
        below = sums[whole] + (edge - whole) * values[whole]
        if j >= 0:
            means[j] = (upper_sum - below) / (upper_edge - edge)
        upper_edge, upper_sum = edge, below
    return count


@helper
def _detrend(means: Array, nodes: int) -> None:
    """Subtract a moving mean over one cycle, which a straight line extends to both ends."""
    trend, last = scratch(MEMORY, np.float64), len(means) - nodes
    trend[0] = mean(means[:nodes])
    for j in range(last):
        trend[j + 1] = trend[j] + (means[j + nodes] - means[j]) / nodes
    slope = (trend[last] - trend[0]) / max(last, 1)
    for j in range(len(means)):
        window = min(max(j - nodes // 2, 0), last)
        means[j] -= trend[window] + slope * (j - window - (nodes - 1) / 2)


@helper
def _trimmed_mean(means: Array, first: int, stride: int) -> float:
    total, low, high, cycles = 0.0, np.inf, -np.inf, 0
    for j in range(first, len(means), stride):
        total, low, high = total + means[j], min(low, means[j]), max(high, means[j])
        cycles += 1
    return (total - low - high) / (cycles - 2) if cycles >= LEAST_TO_TRIM else total / cycles


@lean_kernel
def fold(values: Array, period: float, newest: float, profile: Array) -> float:
    """Fill a profile with the trimmed mean cycle, node 0 at `newest`, and return its strength."""
    means = scratch(MEMORY, np.float64)
    nodes = len(profile) - 1
    width = period / nodes
    beyond = max(int(np.ceil((newest + 1 - len(values)) / width)), 0)  # nodes past the last value
    count = block_means(values, width, newest - beyond * width, means)
    fill(profile, 0.0)
    if count < nodes:
        return 0.0
    _detrend(means[:count], nodes)
    for first in range(nodes):
        profile[-(first + beyond) % nodes] = _trimmed_mean(means[:count], first, nodes)
    centre, power = mean(profile[:nodes]), 0.0
    for node in range(nodes):
        profile[node] -= centre
        power += profile[node] ** 2
    profile[nodes] = profile[0]
    return np.sqrt(power / nodes)


@lean_kernel
def subtract(values: Array, period: float, newest: float, profile: Array) -> None:
    """Take a profile whose node 0 is at index `newest` out of the values."""
    nodes = len(profile) - 1
    for i in range(len(values)):
        cycles = (i - newest) / period
        place = (cycles - np.floor(cycles)) * nodes
        left = min(int(place), nodes - 1)
        values[i] -= profile[left] + (place - left) * (profile[left + 1] - profile[left])
