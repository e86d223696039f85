"""Random ingredients that the families of series share."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from stream_gnm.core.types import Array


def between(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standard(values: Array) -> Array:
    return (values - values.mean()) / (values.std() + 1e-12)


def smoothed(shocks: Array, memory: float) -> Array:
    return lfilter([1.0], [1.0, -np.exp(-1 / memory)], shocks)


def wander(rng: Generator, n: int, memory: float) -> Array:
    """Noise of unit size that takes about `memory` steps to forget."""
    shocks = rng.standard_t(rng.choice([3, 6, 30]), n)
    if rng.random() < 0.5:
        shocks = smoothed(shocks, memory * between(rng, 0.02, 0.5))
    return standard(smoothed(shocks, memory))


def cycle(rng: Generator, time: Array, period: float) -> Array:
    """A seasonal shape that may change slowly."""
    phase = time / period + rng.random()
    kind, n = rng.random(), len(time)
    if kind < 0.15:  # working hours
        return standard(np.tanh(between(rng, 2, 20) * (np.sin(2 * np.pi * phase) - 0.3)))
    decay, fickleness = rng.uniform(0.8, 2.5), between(rng, 0.01, 0.5)
    shape = np.zeros(n)
    for harmonic in range(1, min(int(period / 2), 8) + 1):
        size = abs(rng.normal(1, 0.6)) / harmonic**decay
        angle = 2 * np.pi * (harmonic * phase + rng.random())
        shape += size * np.sin(angle)
        for wave in (np.sin, np.cos) if harmonic < 4 else ():
            shape += (
                size * fickleness * wander(rng, n, period * between(rng, 0.7, 20)) * wave(angle)
            )
    return standard(shape)


def rhythm(rng: Generator, n: int, period: float, damping: float) -> Array:
    """A cycle of unit size that keeps no steady time."""
    radius, angle = 1 - damping, 2 * np.pi / period
    return standard(lfilter([1.0], [1, -2 * radius * np.cos(angle), radius**2], rng.normal(size=n)))


def heavy_noise(rng: Generator, n: int) -> Array:
    return rng.standard_t(rng.choice([3, 5, 10, 50]), n)


def jumps(rng: Generator, n: int, gap: float) -> Array:
    """Zeros, but for a value of either sign about every `gap` steps."""
    return (rng.random(n) < 1 / gap) * rng.normal(size=n)


def runs(rng: Generator, n: int, gap: float, length: float) -> Array:
    """Whether each step is in a run. Those last about `length` steps, and `gap` lies between."""
    count = int(4 * n / (gap + length)) + 4
    lengths = np.ceil(rng.gamma(between(rng, 1, 10), size=(count, 2)))
    lengths = np.ceil(lengths / lengths.mean() * [gap, length]).astype(int).ravel()
    return np.resize(np.repeat(np.arange(2 * count) % 2, lengths), n)
