"""Plain shapes whose right forecast is known, and which a pooled error would hide."""

import numpy as np
from numpy.random import Generator

from stream_gnm.core.types import Array
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.training.synthetic.parts import (
    between,
    cycle,
    heavy_noise,
    jumps,
    runs,
    smoothed,
    wander,
)


def _length(rng: Generator) -> int:
    return int(between(rng, 400, 4000))


def skewed(rng: Generator, step: int) -> Array:
    """Sparse counts, rare bursts and long tails, whose mean is far from their median."""
    n, sort = _length(rng), rng.integers(4)
    size = np.ones(n)
    if rng.random() < 0.3:
        size *= np.exp(rng.uniform(0.1, 0.7) * cycle(rng, np.arange(n), max(DAY_SECONDS / step, 7)))
    if rng.random() < 0.3:
        size *= np.exp(rng.uniform(0.1, 0.6) * wander(rng, n, between(rng, 5, 500)).clip(-3, 3))
    if sort == 0:
        return rng.poisson(size * between(rng, 0.02, 3)).astype(float)
    if sort == 1:
        return size * rng.lognormal(0, rng.uniform(0.4, 1.5), n)
    gap = between(rng, 3, 150)
    is_on = rng.random(n) < size / gap if sort == 2 else runs(rng, n, 2 * gap, between(rng, 1, 8))
    values = is_on * rng.lognormal(0, rng.choice([0, 0.3, 1]), n)
    return values + (rng.random() < 0.4) * between(rng, 0.003, 0.1) * (5 + rng.normal(size=n))


def plateaus(rng: Generator, step: int) -> Array:
    """A setpoint that holds and steps, or a sensor that sticks and drops out."""
    n = _length(rng)
    if rng.random() < 0.5:
        values = smoothed(jumps(rng, n, between(rng, 10, 400)), between(rng, 300, 1e5))
        values = smoothed(values, between(rng, 0.02, 3))
    else:
        values = wander(rng, n, between(rng, 5, 500)) + rng.random() * cycle(rng, np.arange(n), 24)
        is_out = runs(rng, n, between(rng, 50, 1000), between(rng, 3, 200))
        return np.where(is_out, rng.choice([-3, -20, 8]) * rng.random(), values).round(
            rng.integers(1, 4)
        )
    values += between(rng, 0.001, 0.3) * wander(rng, n, between(rng, 0.2, 50))
    return values.round(rng.integers(3)) if rng.random() < 0.5 else values


def ramps(rng: Generator, step: int) -> Array:
    """A disk or a tank: it idles, fills at some pace for a while, and may be emptied."""
    n = _length(rng)
    is_filling = runs(rng, n, between(rng, 30, 1500), between(rng, 30, 600))
    spell = np.cumsum(np.diff(is_filling, prepend=0) > 0)
    pace = rng.lognormal(0, 0.7, spell[-1] + 1)[spell] * is_filling + between(rng, 0.0001, 1)
    values = np.cumsum(pace * rng.gamma(shape := between(rng, 0.5, 300), 1 / shape, n))
    if rng.random() < 0.35:
        values %= values[-1] / between(rng, 1.5, 12)
    return rng.choice([1, 1, -1]) * values + between(rng, 0.02, 4) * wander(
        rng, n, between(rng, 0.1, 5)
    )


def load_average(rng: Generator, step: int) -> Array:
    """Bursts of work seen through a moving mean, so that each dies away smoothly."""
    n = _length(rng)
    is_busy = runs(rng, n, between(rng, 20, 600), between(rng, 1, 40))
    work = is_busy * np.exp(wander(rng, n, 50).clip(-3, 3)) + between(rng, 0.002, 0.3) * rng.random(
        n
    )
    return smoothed(work, between(rng, 1, 30))


def textbook(rng: Generator, step: int) -> Array:
    """A line, a steady cycle or both, in white noise."""
    n = _length(rng)
    time, values = np.arange(n), heavy_noise(rng, n)
    if rng.random() < 0.6:
        period = rng.choice([max(DAY_SECONDS / step, 7), round(between(rng, 3, 200))])
        wave = np.sin(2 * np.pi * (time / period + rng.random()))
        values += between(rng, 1, 300) * (np.sign(wave) if rng.random() < 0.3 else wave)
    if rng.random() < 0.4:
        values += time * between(rng, 0.003, 10) * rng.choice([1, 1, -1])
    if rng.random() < 0.25:
        values += (time > rng.integers(n)) * rng.normal() * between(rng, 3, 60)
    return values + rng.choice([0, 1e4])
