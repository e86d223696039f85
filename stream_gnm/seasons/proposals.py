"""Periods worth testing, from the periodogram and the autocorrelation.

The two are paired as in Vlachos, Yu and Castelli (2005), "On periodicity detection and structural
periodic similarity", SIAM Conference on Data Mining. Here both propose, and a test decides.
"""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, mean

LEAST_CYCLES = 1.45  # in which a period can show
LARGEST_VALUE = 6  # mean absolute deviations; spikes would flood the spectrum
NEARLY_HIGHEST = 0.8  # of the highest peak of a correlation
UNBIASING = 0.8  # the share undone of the correlation's fall with the lag
SHORTEST_PERIOD = 1.9
PEAK_WIDTHS_A_LAG, REACHES_A_PERIOD = 4, 6  # how far a correlation's peak is searched
END_MARGIN = 0.3  # periods that must follow a multiple
DISTINCT_CYCLES = 4  # by which two peaks of the spectrum differ over the run
_TINY = 1e-30


@lean_kernel
def _standardise(values: Array, result: Array) -> None:
    """Remove a straight line, and clip and scale what is left."""
    count, centre = len(values), mean(values)
    middle, slope, size = (count - 1) / 2, 0.0, 0.0
    for i in range(count):
        slope += (values[i] - centre) * (i - middle) * 12 / (count**3 - count)
    for i in range(count):
        result[i] = values[i] - centre - slope * (i - middle)
        size += abs(result[i]) / count
    for i in range(count):
        result[i] = clip(result[i], LARGEST_VALUE * size) / (size + _TINY)


@helper
def _vertex(curve: Array, peak: int) -> float:
    """The top of the parabola through a peak and its neighbours."""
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
        if curve[lag] >= NEARLY_HIGHEST * top > 0 and curve[lag] >= curve[lag - 1]:
            peak = lag
            for later in range(lag, min(lag + lag // PEAK_WIDTHS_A_LAG + 1, len(curve) - 1)):
                peak = later if curve[later] > curve[peak] else peak
            return _vertex(curve, peak)
    return 0.0


@helper
def _period_of(correlation: Array) -> float:
    """Follow the first peak's multiples out along a correlation, where its error shows most."""
    period, multiple = _first_high_peak(correlation), 2
    while period > SHORTEST_PERIOD and (multiple + END_MARGIN) * period < len(correlation) - 2:
        reach = max(period / REACHES_A_PERIOD, 1.0)
        peak = int(multiple * period + 0.5)
        for lag in range(int(multiple * period - reach + 0.5), int(multiple * period + reach + 1)):
            peak = lag if correlation[lag] > correlation[peak] else peak
        period = _vertex(correlation, peak) / multiple
        multiple *= 2
    return period


@lean_kernel
def _from_correlation(correlation: Array, count: int) -> tuple[float, float]:
    """The period of the values, and that of their changes."""
    of_changes, reach = scratch(MEMORY, np.float32), int(count / LEAST_CYCLES)
    for lag in range(reach + 1):
        correlation[lag] *= 1 / (1 - UNBIASING * lag / count)
    for lag in range(1, reach):
        of_changes[lag] = 2 * correlation[lag] - correlation[lag - 1] - correlation[lag + 1]
    of_changes[0] = 2 * (correlation[0] - correlation[1])
    return _period_of(correlation[:reach]), _period_of(of_changes[:reach])


@lean_kernel
def _from_spectrum(power: Array, count: int) -> tuple[float, float]:
    """The periods of the two highest peaks that are distinct."""
    length = 2 * (len(power) - 1)
    best = second = best_period = second_period = 0.0
    for peak in range(int(2 * length / count), len(power) - 1):
        height = power[peak] * peak  # slow noise is the loudest, so tilt the spectrum
        if height > second and power[peak - 1] < power[peak] >= power[peak + 1]:
            place = _vertex(power, peak)
            is_distinct = abs(length / best_period - place) > DISTINCT_CYCLES * length / count
            if height > best:
                if is_distinct:
                    second, second_period = best, best_period
                best, best_period = height, length / place
            elif is_distinct:
                second, second_period = height, length / place
    return best_period, second_period


def propose(values: Array) -> list[float]:
    """Four periods, the likeliest first; 0 for none."""
    padded = np.zeros(2 << (len(values) - 1).bit_length(), np.float32)
    _standardise(values, padded)
    power = np.abs(np.fft.rfft(padded)) ** 2
    loudest, second = _from_spectrum(power, len(values))
    return [loudest, *_from_correlation(np.fft.irfft(power), len(values)), second]
