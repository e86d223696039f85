"""Seeded series that behave like sensors and metrics, for the shipped weights to learn from."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from stream_gnm.core.types import Array, Readings
from stream_gnm.core.units import DAY, DAY_SECONDS

START = 11_000 * DAY
STEPS = {1: 0.12, 60: 0.12, 300: 0.2, 900: 0.12, 1800: 0.1, 3600: 0.28, DAY_SECONDS: 0.06}


def _between(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _standard(values: Array) -> Array:
    return (values - values.mean()) / (values.std() + 1e-12)


def _smoothed(shocks: Array, memory: float) -> Array:
    return lfilter([1.0], [1.0, -np.exp(-1 / memory)], shocks)


def _wander(rng: Generator, n: int, memory: float) -> Array:
    """Noise of unit size that takes about `memory` steps to forget."""
    shocks = rng.standard_t(rng.choice([3, 6, 30]), n)
    if rng.random() < 0.5:
        shocks = _smoothed(shocks, memory * _between(rng, 0.02, 0.5))
    return _standard(_smoothed(shocks, memory))


def _cycle(rng: Generator, time: Array, period: float) -> Array:
    """A seasonal shape that may change slowly."""
    phase = time / period + rng.random()
    kind, n = rng.random(), len(time)
    if kind < 0.15:  # working hours
        return _standard(np.tanh(_between(rng, 2, 20) * (np.sin(2 * np.pi * phase) - 0.3)))
    decay, fickleness = rng.uniform(0.8, 2.5), _between(rng, 0.01, 0.5)
    shape = np.zeros(n)
    for harmonic in range(1, min(int(period / 2), 8) + 1):
        size = abs(rng.normal(1, 0.6)) / harmonic**decay
        angle = 2 * np.pi * (harmonic * phase + rng.random())
        shape += size * np.sin(angle)
        for wave in (np.sin, np.cos) if harmonic < 4 else ():
            shape += (
                size * fickleness * _wander(rng, n, period * _between(rng, 0.7, 20)) * wave(angle)
            )
    return _standard(shape)


def _seasons(rng: Generator, time: Array, step: int) -> Array:
    day = DAY_SECONDS / step
    if step == 1:
        period = _between(rng, 5, 300)
        warp = np.cumsum(_wander(rng, len(time), 3 * period)) * _between(rng, 0.001, 0.1)
        return _cycle(rng, time + warp, period)
    if step == DAY_SECONDS:
        return _cycle(rng, time, 7) + _between(rng, 0.1, 3) * _cycle(rng, time, 365.25)
    seasons = _cycle(rng, time, day)
    if rng.random() < 0.5:
        is_weekend = (time / day + rng.integers(7)) % 7 < 2
        change = rng.uniform(0, 0.7) * (_cycle(rng, time, day) * rng.random() - seasons - 1.5)
        seasons += _smoothed(is_weekend * change, day / 40) * (1 - np.exp(-40 / day))
    return seasons


def _events(rng: Generator, time: Array, step: int) -> Array:
    """Spikes, bursts, shifts of level, scheduled jobs and tanks that fill and empty."""
    n = len(time)
    events = np.zeros(n)
    for chance, memory in ((0.35, (0.1, 0.5)), (0.3, (0.7, 20)), (0.25, (300, 1e5))):
        if rng.random() < chance:
            sizes = (rng.random(n) < _between(rng, 0.001, 0.03 if memory[1] < 99 else 0.005)) * (
                rng.lognormal(0, 0.9, n) * _between(rng, 0.3, 5)
            )
            signs = rng.choice([-1, 1], n) if memory[1] > 99 or rng.random() < 0.2 else 1
            events += _smoothed(sizes * signs, _between(rng, *memory))
    if step <= 300 and rng.random() < 0.25:
        runs = (time + rng.integers(60)) % rng.choice(
            [2, 5, 10, 12, 15, 30, 60, DAY_SECONDS // step]
        ) == 0
        jobs = runs * rng.lognormal(0, _between(rng, 0.03, 0.6), n) * _between(rng, 0.3, 6)
        events += _smoothed(jobs, _between(rng, 0.1, 2))
    if rng.random() < 0.12:
        is_on = np.cumsum(rng.random(n) < _between(rng, 0.003, 0.1)) % 2
        events += is_on * _between(rng, 0.5, 10)
    if rng.random() < 0.08:
        events += np.cumsum(rng.gamma(_between(rng, 1, 100), size=n)) % 3e3 / 300
    return events


def _daylight(rng: Generator, time: Array, day: float) -> Array:
    """Nothing by night, and by day an arch that clouds eat into."""
    sun = np.maximum(np.sin(2 * np.pi * (time / day + rng.random())) + rng.uniform(-0.3, 0.3), 0)
    weather = _wander(rng, len(time), day * _between(rng, 0.2, 1.5))
    weather += rng.uniform(0.2, 1) * _wander(rng, len(time), _between(rng, 1, 8))
    return sun ** rng.uniform(1, 1.6) / (1 + np.exp(1.5 * weather - rng.uniform(0.5, 3)))


def _series(rng: Generator, step: int) -> Array:
    day = DAY_SECONDS / step if 1 < step < DAY_SECONDS else 24
    n = int(_between(rng, 520, np.clip(30 * day, 2500, 9000)))
    time = np.arange(n)
    if 1 < step < DAY_SECONDS and rng.random() < 0.06:
        return _daylight(rng, time, day)
    values = np.zeros(n)
    for low, high in ((1, 8), (8, 60), (60, 2000)):
        if rng.random() < 0.7:
            values += _between(rng, 0.15, 1.5) * _wander(rng, n, _between(rng, low, high))
    if rng.random() < 0.15:  # a rhythm that keeps no steady time
        radius, angle = 1 - _between(rng, 0.01, 0.2), 2 * np.pi / _between(rng, 4, 150)
        poles = [1, -2 * radius * np.cos(angle), radius**2]
        values += _standard(lfilter([1.0], poles, rng.normal(size=n)))
    noise = rng.standard_t(rng.choice([3, 5, 30]), n) * _between(rng, 0.02, 1.5)
    values += noise * np.exp(rng.uniform(0, 0.6) * _wander(rng, n, _between(rng, 10, 300)))
    if rng.random() < 0.6:
        values += _events(rng, time, step)
    if rng.random() < (0.8 if step > 300 else 0.55):
        strength = 1 + _between(rng, 0.01, 0.4) * _wander(rng, n, day * _between(rng, 0.5, 8))
        values += _between(rng, 0.3, 30) * strength * _seasons(rng, time, step)
    if rng.random() < 0.2:
        values += time * values.std() * rng.normal() * _between(rng, 1e-4, 3e-2)

    values = _standard(values)
    if rng.random() < 0.4:
        values = np.exp(rng.uniform(0.1, 0.8) * np.minimum(values, 3)) + np.maximum(values - 3, 0)
        if rng.random() < 0.35:
            values = rng.poisson(values * _between(rng, 0.5, 200)).astype(float)
    elif rng.random() < 0.1:
        values = np.maximum(values, rng.uniform(-1.5, 1))
    elif rng.random() < 0.1:
        values = np.round(values * _between(rng, 1, 8))
    if rng.random() < 0.1:
        values[1:][rng.random(n - 1) < _between(rng, 0.01, 0.4)] = np.nan
    return values * (1 if rng.random() < 0.85 else -1)


def synthetic_series(count: int, seed: int) -> Iterator[Readings]:
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        step = int(rng.choice(list(STEPS), p=list(STEPS.values())))
        values = _series(rng, step)
        micros = START + np.arange(len(values)) * step * 10**6
        yield Readings([str(number)] * len(values), micros, values)
