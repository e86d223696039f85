"""Sensors and metrics: wandering levels, seasons, noise and events, mixed at random."""

import numpy as np
from numpy.random import Generator

from stream_gnm.core.types import Array
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.training.synthetic.parts import between, cycle, rhythm, smoothed, standard, wander


def _seasons(rng: Generator, time: Array, step: int) -> Array:
    day = DAY_SECONDS / step
    if step == 1:
        period = between(rng, 5, 300)
        warp = np.cumsum(wander(rng, len(time), 3 * period)) * between(rng, 0.001, 0.1)
        return cycle(rng, time + warp, period)
    if step == DAY_SECONDS:
        return cycle(rng, time, 7) + between(rng, 0.1, 3) * cycle(rng, time, 365.25)
    seasons = cycle(rng, time, day)
    if rng.random() < 0.5:
        is_weekend = (time / day + rng.integers(7)) % 7 < 2
        change = rng.uniform(0, 0.7) * (cycle(rng, time, day) * rng.random() - seasons - 1.5)
        seasons += smoothed(is_weekend * change, day / 40) * (1 - np.exp(-40 / day))
    return seasons


def _events(rng: Generator, time: Array, step: int) -> Array:
    """Spikes, bursts, shifts of level, scheduled jobs and tanks that fill and empty."""
    n = len(time)
    events = np.zeros(n)
    for chance, memory in ((0.35, (0.1, 0.5)), (0.3, (0.7, 20)), (0.25, (300, 1e5))):
        if rng.random() < chance:
            sizes = (rng.random(n) < between(rng, 0.001, 0.03 if memory[1] < 99 else 0.005)) * (
                rng.lognormal(0, 0.9, n) * between(rng, 0.3, 5)
            )
            signs = rng.choice([-1, 1], n) if memory[1] > 99 or rng.random() < 0.2 else 1
            events += smoothed(sizes * signs, between(rng, *memory))
    if step <= 300 and rng.random() < 0.25:
        runs = (time + rng.integers(60)) % rng.choice(
            [2, 5, 10, 12, 15, 30, 60, DAY_SECONDS // step]
        ) == 0
        jobs = runs * rng.lognormal(0, between(rng, 0.03, 0.6), n) * between(rng, 0.3, 6)
        events += smoothed(jobs, between(rng, 0.1, 2))
    if rng.random() < 0.12:
        is_on = np.cumsum(rng.random(n) < between(rng, 0.003, 0.1)) % 2
        events += is_on * between(rng, 0.5, 10)
    if rng.random() < 0.08:
        events += np.cumsum(rng.gamma(between(rng, 1, 100), size=n)) % 3e3 / 300
    return events


def _daylight(rng: Generator, time: Array, day: float) -> Array:
    """Nothing by night, and by day an arch that clouds eat into."""
    sun = np.maximum(np.sin(2 * np.pi * (time / day + rng.random())) + rng.uniform(-0.3, 0.3), 0)
    weather = wander(rng, len(time), day * between(rng, 0.2, 1.5))
    weather += rng.uniform(0.2, 1) * wander(rng, len(time), between(rng, 1, 8))
    return sun ** rng.uniform(1, 1.6) / (1 + np.exp(1.5 * weather - rng.uniform(0.5, 3)))


def metric(rng: Generator, step: int) -> Array:
    day = DAY_SECONDS / step if 1 < step < DAY_SECONDS else 24
    n = int(between(rng, 520, np.clip(20 * day, 2500, 7000)))
    time = np.arange(n)
    if 1 < step < DAY_SECONDS and rng.random() < 0.06:
        return _daylight(rng, time, day)
    values = np.zeros(n)
    for low, high in ((1, 8), (8, 60), (60, 2000)):
        if rng.random() < 0.7:
            values += between(rng, 0.15, 1.5) * wander(rng, n, between(rng, low, high))
    if rng.random() < 0.15:
        values += rhythm(rng, n, between(rng, 4, 150), between(rng, 0.01, 0.2))
    noise = rng.standard_t(rng.choice([3, 5, 30]), n) * between(rng, 0.02, 1.5)
    values += noise * np.exp(rng.uniform(0, 0.6) * wander(rng, n, between(rng, 10, 300)))
    if rng.random() < 0.6:
        values += _events(rng, time, step)
    if rng.random() < (0.8 if step > 300 else 0.55):
        strength = 1 + between(rng, 0.01, 0.4) * wander(rng, n, day * between(rng, 0.5, 8))
        values += between(rng, 0.3, 30) * strength * _seasons(rng, time, step)
    if rng.random() < 0.2:
        values += time * values.std() * rng.normal() * between(rng, 1e-4, 3e-2)

    values = standard(values)
    if rng.random() < 0.4:
        values = np.exp(rng.uniform(0.1, 0.8) * np.minimum(values, 3)) + np.maximum(values - 3, 0)
        if rng.random() < 0.35:
            values = rng.poisson(values * between(rng, 0.5, 200)).astype(float)
    elif rng.random() < 0.1:
        values = np.maximum(values, rng.uniform(-1.5, 1))
    elif rng.random() < 0.1:
        values = np.round(values * between(rng, 1, 8))
    if rng.random() < 0.1:
        values[1:][rng.random(n - 1) < between(rng, 0.01, 0.4)] = np.nan
    return values * (1 if rng.random() < 0.85 else -1)
