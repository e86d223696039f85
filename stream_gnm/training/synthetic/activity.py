"""What people's days drive: buildings, homes and arrivals."""

import numpy as np
from numpy.random import Generator

from stream_gnm.core.types import Array
from stream_gnm.core.units import DAY_SECONDS, DAYS_A_WEEK
from stream_gnm.training.synthetic.parts import between, cycle, heavy_noise, runs, smoothed, wander


def _days(rng: Generator, step: int) -> tuple[Array, float]:
    """Each step's time in days, and the steps in a day."""
    day = DAY_SECONDS / step
    n = int(np.clip(between(rng, 10, 120) * day, 600, 6000))
    return (np.arange(n) + rng.integers(int(DAYS_A_WEEK * day))) / day, day


def _is_day_off(rng: Generator, days: Array) -> Array:
    number = days.astype(int)
    holidays = runs(rng, number[-1] + 1, between(rng, 15, 90), between(rng, 1, 6))
    return (number % DAYS_A_WEEK < rng.choice([0, 1, 2, 2, 2])) | (holidays[number] > 0)


def _for_each_day(rng: Generator, days: Array, size: float) -> Array:
    return size * wander(rng, int(days[-1]) + 2, between(rng, 0.2, 8))[days.astype(int)]


def building(rng: Generator, step: int) -> Array:
    days, day = _days(rng, step)
    n, hour = len(days), days % 1 * 24 + _for_each_day(rng, days, between(rng, 0.01, 0.8))
    opens, closes, edge = rng.uniform(5, 10), rng.uniform(15, 22), between(rng, 0.05, 2)
    is_open = (np.tanh((hour - opens) / edge) - np.tanh((hour - closes) / edge)) / 2
    use = is_open * np.where(_is_day_off(rng, days), rng.uniform(0, 0.7), 1)
    use *= np.exp(
        _for_each_day(rng, days, between(rng, 0.02, 0.3)) + 0.1 * cycle(rng, days * day, day)
    )
    climate = wander(rng, n, day * between(rng, 1, 20)) + 0.5 * cycle(rng, days * day, day)
    values = (
        use + between(rng, 0.1, 3) + between(rng, 0.005, 0.3) * np.maximum(climate, rng.normal(-1))
    )
    noise = smoothed(heavy_noise(rng, n), between(rng, 0.1, 4)) * between(rng, 0.005, 0.1)
    return values + noise * (use + between(rng, 0.1, 2))


def home(rng: Generator, step: int) -> Array:
    """Appliances, which are switched on at random but more often at some hours."""
    days, day = _days(rng, step)
    n, habit = len(days), np.exp(rng.uniform(0.3, 1.3) * cycle(rng, days * day, day))
    habit *= np.exp(_for_each_day(rng, days, between(rng, 0.05, 0.5)))
    habit *= 1 - runs(rng, n, 40 * day, 3 * day)
    values = between(rng, 0.05, 1) * (1 + 0.2 * rng.random(n))
    for _ in range(3):
        starts = rng.poisson(habit * between(rng, 0.5, 30) / day) * rng.lognormal(0, 0.5, n)
        values += between(rng, 0.2, 2) * smoothed(starts, between(rng, 0.005, 0.1) * day)
    return values


def arrivals(rng: Generator, step: int) -> Array:
    """Counts of calls, requests or vehicles."""
    days, day = _days(rng, step)
    rate = rng.uniform(0.2, 1.2) * cycle(rng, days * day, day).clip(-2.5, 2)
    rate -= _is_day_off(rng, days) * between(rng, 0.05, 1.5)
    rate += _for_each_day(rng, days, between(rng, 0.02, 0.2))
    rate += between(rng, 0.01, 0.2) * wander(rng, len(days), day * between(rng, 0.02, 1)).clip(
        -4, 4
    )
    return rng.poisson(np.exp(rate) * between(rng, 0.1, 3000)).astype(float)


def timetable(rng: Generator, step: int) -> Array:
    """A shop or a scheduled job: all or nothing, at the same times each day."""
    days, day = _days(rng, step)
    is_on = (days + rng.random()) % 1 < max(between(rng, 0.01, 0.6), 1 / day)
    values = (is_on & ~(_is_day_off(rng, days) & (rng.random() < 0.5))).astype(float)
    noise = rng.choice([0, 1, 1]) * between(rng, 0.005, 0.3) * rng.normal(size=len(days))
    return np.abs(values + noise * (values if rng.random() < 0.5 else 1) + rng.choice([0, 0.3]))
