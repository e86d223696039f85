"""Finding the periods of a run of values.

The spectrum and the autocorrelation propose periods. Shortest first, each is then tested on what
the earlier ones leave unexplained: an analysis of variance by phase, at several resolutions,
after removing the correlation between neighbours that makes slow noise look like a cycle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, fill, mean

# Evidence, as a normal deviate, that a period needs. One that was searched for needs the most.
IF_PROVEN, TO_STAY, IF_EXPECTED, IF_SEARCHED = 0.0, 1.5, 3.0, 6.5
TO_TRY = 0.0  # for a profile that is used but not announced
LEAST_CYCLES = 1.45
MAX_NODES = 672
SAME_SEASON = 0.025  # periods nearer than this share are one season
_SUMS = MEMORY + 1


@dataclass(frozen=True, slots=True)
class Found:
    period: float
    strength: float  # root mean square of its profile
    is_clear: bool  # else it is only plausible: worth a profile, but not worth announcing


@helper
def _block_means(values: Array, width: float, newest: float, means: Array) -> int:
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
def _evidence_at(values: Array, period: float, nodes: int, noise_floor: float) -> float:
    means, totals = scratch(MEMORY, np.float64), scratch(MAX_NODES, np.float64)
    width = period / nodes
    count = _block_means(values, width, len(values) - 0.5 - width / 2, means) - 1
    if count - nodes < 3:
        return 0.0
    centre = mean(means[: count + 1])
    power = lagged = 1e-300
    for j in range(count):
        power += ((means[j] - centre) ** 2 + (means[j + 1] - centre) ** 2) / 2
        lagged += (means[j] - centre) * (means[j + 1] - centre)
    carried = max(lagged / power, 0.0)
    for j in range(count):
        means[j] -= carried * means[j + 1]
    centre, size = mean(means[:count]), 0.0
    for j in range(count):
        size += abs(means[j] - centre) / count

    fill(totals[:nodes], 0.0)
    total = squares = between = 0.0
    for first in range(0, count, nodes):
        cycle = means[first : min(first + nodes, count)]
        for node in range(len(cycle)):
            surprise = clip(cycle[node] - centre, 5 * size)
            totals[node] += surprise
            total += surprise
            squares += surprise**2
    for node in range(nodes):
        between += totals[node] ** 2 / (count // nodes + (node < count % nodes))
    within = max(squares - between, 0.0) / (count - nodes) + (noise_floor / nodes) ** 2 + 1e-30
    ratio = (max(between - total**2 / count, 0.0) / (nodes - 1) / within) ** (1 / 3)
    # Paulson's normal approximation to F, whose ceiling is lifted for clean short runs.
    a, b = 2 / (9 * (nodes - 1)), 2 / (9 * (count - nodes))
    return ((1 - b) * ratio - (1 - a)) / np.sqrt(a + b * ratio)


@lean_kernel
def evidence(values: Array, period: float, noise_floor: float) -> float:
    """How clearly the values repeat with a period, as a normal deviate."""
    finest = min(int(period), MAX_NODES)
    best = -np.inf
    for nodes in (finest, 28, 8):
        if nodes == finest or 2 * nodes <= finest:
            best = max(best, _evidence_at(values, period, nodes, noise_floor))
    return best


@lean_kernel
def fold(values: Array, period: float, newest: float, profile: Array) -> float:
    """Fill a profile with the trimmed mean cycle, node 0 at `newest`, and return its strength."""
    means, trend = scratch(MEMORY, np.float64), scratch(MEMORY, np.float64)
    nodes = len(profile) - 1
    width = period / nodes
    beyond = max(int(np.ceil((newest + 1 - len(values)) / width)), 0)  # nodes past the last value
    count = _block_means(values, width, newest - beyond * width, means)
    fill(profile, 0.0)
    if count < nodes:
        return 0.0
    trend[0] = mean(means[:nodes])
    last = count - nodes
    for j in range(last):
        trend[j + 1] = trend[j] + (means[j + nodes] - means[j]) / nodes
    slope = (trend[last] - trend[0]) / max(last, 1)
    for j in range(count):
        window = min(max(j - nodes // 2, 0), last)
        level = trend[window] + slope * (j - window - (nodes - 1) / 2)
        means[j] -= level
    for first in range(nodes):
        total, low, high, cycles = 0.0, np.inf, -np.inf, 0
        for j in range(first, count, nodes):
            total, low, high, cycles = (
                total + means[j],
                min(low, means[j]),
                max(high, means[j]),
                cycles + 1,
            )
        trimmed = (total - low - high) / (cycles - 2) if cycles >= 4 else total / cycles
        profile[-(first + beyond) % nodes] = trimmed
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


@lean_kernel
def _level_out(values: Array, levelled: Array) -> None:
    """Remove a straight line, and tame spikes that would flood the spectrum."""
    count, centre = len(values), mean(values)
    middle, slope, size = (count - 1) / 2, 0.0, 0.0
    for i in range(count):
        slope += (values[i] - centre) * (i - middle) * 12 / (count**3 - count)
    for i in range(count):
        levelled[i] = values[i] - centre - slope * (i - middle)
        size += abs(levelled[i]) / count
    for i in range(count):
        levelled[i] = clip(levelled[i], 6 * size) / (size + 1e-30)


@helper
def _vertex(curve: Array, peak: int) -> float:
    bend = curve[peak - 1] - 2 * curve[peak] + curve[peak + 1]
    return peak + (clip((curve[peak - 1] - curve[peak + 1]) / (2 * bend), 0.5) if bend < 0 else 0)


@helper
def _first_high_peak(curve: Array) -> float:
    """The shortest lag at which a correlation comes back nearly as high as it ever does."""
    start = 1
    while start < len(curve) - 1 and curve[start] > curve[start + 1]:
        start += 1
    top = 0.0
    for lag in range(start + 1, len(curve) - 1):
        if curve[lag - 1] < curve[lag] >= curve[lag + 1]:
            top = max(top, curve[lag])
    for lag in range(start + 1, len(curve) - 1):
        if curve[lag] >= 0.8 * top > 0 and curve[lag] >= curve[lag - 1]:
            peak = lag
            for later in range(lag, min(lag + lag // 4 + 1, len(curve) - 1)):
                peak = later if curve[later] > curve[peak] else peak
            return _vertex(curve, peak)
    return 0.0


@helper
def _sharpen(period: float, correlation: Array) -> float:
    """Follow a period's multiples out along the correlation, where its error shows most."""
    multiple = 2
    while period > 1.9 and (multiple + 0.3) * period < len(correlation) - 2:
        reach = max(period / 6, 1.0)
        peak = int(multiple * period + 0.5)
        for lag in range(int(multiple * period - reach + 0.5), int(multiple * period + reach + 1)):
            peak = lag if correlation[lag] > correlation[peak] else peak
        period = _vertex(correlation, peak) / multiple
        multiple *= 2
    return period


@lean_kernel
def _propose(power: Array, correlation: Array, count: int, proposals: Array) -> None:
    """Two peaks of the spectrum, and the first echo of the values and of their changes."""
    of_changes = scratch(MEMORY, np.float32)
    reach = int(count / LEAST_CYCLES)
    for lag in range(reach + 1):
        correlation[lag] *= 1 / (1 - 0.8 * lag / count)
    for lag in range(1, reach):
        of_changes[lag] = 2 * correlation[lag] - correlation[lag - 1] - correlation[lag + 1]
    of_changes[0] = 2 * (correlation[0] - correlation[1])
    proposals[0] = _sharpen(_first_high_peak(correlation[:reach]), correlation[:reach])
    proposals[1] = _sharpen(_first_high_peak(of_changes[:reach]), of_changes[:reach])

    length = 2 * (len(power) - 1)
    best = second = 0.0
    for peak in range(int(2 * length / count), len(power) - 1):
        height = power[peak] * peak  # slow noise is the loudest, so tilt the spectrum
        if height > second and power[peak - 1] < power[peak] >= power[peak + 1]:
            place = _vertex(power, peak)
            if height > best:
                if abs(length / proposals[2] - place) > 4 * length / count:
                    second, proposals[3] = best, proposals[2]
                best, proposals[2] = height, length / place
            elif abs(length / proposals[2] - place) > 4 * length / count:
                second, proposals[3] = height, length / place


def _proposals(values: Array) -> list[float]:
    levelled = np.zeros(2 << (len(values) - 1).bit_length(), np.float32)
    _level_out(values, levelled)
    power = np.abs(np.fft.rfft(levelled)) ** 2
    proposals = np.zeros(4)
    _propose(power, np.fft.irfft(power), len(values), proposals)
    return proposals[[2, 0, 1, 3]].tolist()


def _drift(period: float, other: float, count: int) -> float:
    """Cycles by which two periods come apart over a run of values."""
    return abs(count / period - count / other)


def _is_near(period: float, other: float, count: int) -> bool:
    return _drift(period, other, count) < 0.4 or abs(period - other) < SAME_SEASON * other


def _candidates(
    values: Array, expected: Sequence[float], current: Mapping[float, float], shortest: float
) -> dict[float, float]:
    """Each period worth testing, with the evidence that it needs."""
    count = len(values)
    needs = {period: current.get(period, IF_EXPECTED) for period in expected}
    for period in _proposals(values) if count >= shortest * LEAST_CYCLES else ():
        if period < shortest - 0.1 or any(_is_near(period, p, count) for p in needs):
            continue
        if _drift(period, round(period), count) < 0.08:
            period = float(round(period))
        known = any(_is_near(period, p, count) for p in current)
        needs[max(period, shortest)] = IF_EXPECTED if known else IF_SEARCHED
    for period in current:
        if period >= shortest and not any(_is_near(period, p, count) for p in needs):
            needs[period] = IF_EXPECTED
    return {p: need for p, need in needs.items() if 2 <= p <= count / LEAST_CYCLES}


def _is_overtone(found: Found, other: Found, count: int) -> bool:
    ratio = other.period / found.period
    is_multiple = (
        1.5 < ratio < 8.5 and abs(ratio - round(ratio)) < 0.03 + 0.3 * other.period / count
    )
    return is_multiple and other.strength > 0.2 * found.strength


def find(
    values: Array, expected: Sequence[float], current: Mapping[float, float], shortest: float = 2.0
) -> list[Found]:
    """The periods in a run of float32 values.

    `current` gives the evidence that each period in use needs. None below `shortest` is sought.
    """
    rest, newest = values.copy(), len(values) - 1.0
    accepted: list[Found] = []
    for period, need in sorted(_candidates(values, expected, current, shortest).items()):
        leftovers = 0.2 * max((found.strength for found in accepted), default=0.0)
        shown = evidence(rest, period, leftovers)
        # Where one calendar season holds, a faint trace of the next is probably real too.
        is_plausible = period in expected and any(found.period in expected for found in accepted)
        if shown < (min(need, TO_TRY) if is_plausible else need):
            continue
        profile = np.empty(min(int(period), MAX_NODES) + 1, np.float32)
        lately = rest[-max(int(6 * period), 256) :]
        strength_lately = fold(lately, period, len(lately) - 1.0, profile)
        strength = fold(rest, period, newest, profile)
        is_doubtful = strength_lately < 0.6 * strength or need == IF_SEARCHED
        has_died = is_doubtful and evidence(lately, period, 0.0) < TO_STAY
        subtract(rest, period, newest, profile)
        if not has_died:
            accepted.append(Found(period, strength, shown >= need))
    return [
        found
        for found in accepted
        if found.period in expected
        or not any(_is_overtone(found, other, len(values)) for other in accepted)
    ]
