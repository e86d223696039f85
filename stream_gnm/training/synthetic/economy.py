"""Series at steps of a day or more: sales, prices, rivers and the like. Most are short."""

import numpy as np
from numpy.random import Generator

from stream_gnm.core.types import Array
from stream_gnm.core.units import DAY_SECONDS, DAYS_A_WEEK, DAYS_A_YEAR
from stream_gnm.training.synthetic.parts import (
    between,
    cycle,
    heavy_noise,
    jumps,
    rhythm,
    smoothed,
    standard,
    wander,
)


def _year(step: int) -> float:
    steps = DAYS_A_YEAR * DAY_SECONDS / step
    return round(steps) if steps < 20 else steps


def _length(rng: Generator, step: int) -> int:
    year = _year(step)
    return int(between(rng, 50, 450) if year < 20 else between(rng, 2.5 * year, 3 * year + 700))


def _indices(rng: Generator, n: int, period: int) -> Array:
    """A season with a figure of its own for each step, which drifts from one cycle to the next."""
    shape = standard(smoothed(np.tile(heavy_noise(rng, period), 3), between(rng, 0.1, 2))[-period:])
    drift = rng.normal(size=(n // period + 1, period)).cumsum(axis=0) * between(rng, 0.005, 0.25)
    return (shape + drift).ravel()[:n]


def business(rng: Generator, step: int) -> Array:
    """A structural model: level, slope, trade cycle, seasons and noise, mostly in logarithms."""
    n, year = _length(rng, step), _year(step)
    time, a_month = np.arange(n), 12 / year
    shocks = heavy_noise(rng, n) * between(rng, 0.002, 0.05) * np.sqrt(a_month)
    slope = between(rng, 0.0003, 0.01) * wander(rng, n, between(rng, 0.2, 10) * year)
    slope += rng.normal(0.5, 1) * between(rng, 0.0005, 0.01)
    if rng.random() < 0.3:
        slope += smoothed(jumps(rng, n, 4 * year), between(rng, 0.5, 5) * year) * between(
            rng, 0.002, 0.03
        )
    values = np.cumsum(slope * a_month) + smoothed(shocks, between(rng, 0.3, 100) * year)
    if rng.random() < 0.3:
        values += between(rng, 0.01, 0.1) * rhythm(
            rng, n, year * between(rng, 2, 9), 0.05 * a_month
        )
    if rng.random() < 0.3:
        values += smoothed(jumps(rng, n, 5 * year), between(rng, 0.05, 30) * year) * between(
            rng, 0.03, 0.4
        )
    noise = between(rng, 0.001, 0.2)
    if rng.random() < 0.8:
        is_spiky = year < 60 and rng.random() < 0.7
        shape = _indices(rng, n, round(year)) if is_spiky else cycle(rng, time, year)
        values += min(noise * between(rng, 0.4, 8) + between(rng, 0.002, 0.05), 0.6) * shape
    if step == DAY_SECONDS and rng.random() < 0.7:
        week = _indices(rng, n, DAYS_A_WEEK) * 0.3 * rng.random() - 2 * (time % DAYS_A_WEEK < 2)
        is_holiday = np.isin((time % year).astype(int), rng.integers(365, size=9))
        values += between(rng, 0.01, 0.5) * np.where(is_holiday, -2, week)
    volatility = np.exp(rng.uniform(0, 0.5) * wander(rng, n, between(rng, 0.5, 10) * year))
    values += noise * volatility * smoothed(heavy_noise(rng, n), between(rng, 0.1, 1.5))
    if rng.random() < 0.25:
        return values + rng.choice([0, 3])
    values = np.exp(values.clip(-8, 8))
    return (
        rng.poisson(values * between(rng, 1, 500)).astype(float) if rng.random() < 0.15 else values
    )


def price(rng: Generator, step: int) -> Array:
    """A random walk whose volatility comes in clusters."""
    n = _length(rng, step)
    volatility = np.exp(rng.uniform(0.1, 0.6) * wander(rng, n, between(rng, 5, 200)).clip(-3, 3))
    returns = smoothed(heavy_noise(rng, n) * volatility, between(rng, 0.05, 0.8))
    return np.exp(np.cumsum(returns + rng.normal(0.02, 0.04)) * between(rng, 0.002, 0.03))


def weather(rng: Generator, step: int) -> Array:
    """A year under anomalies that pass in days, or rain and the slow rivers that it feeds."""
    n = _length(rng, step)
    year, days = cycle(rng, np.arange(n), _year(step)), step / DAY_SECONDS
    if rng.random() < 0.5:
        anomaly = wander(rng, n, between(rng, 1, 6) / days) * np.exp(rng.uniform(-0.3, 0.3) * year)
        return between(rng, 0.3, 5) * year + anomaly + between(rng, 0.05, 0.5) * wander(rng, n, 100)
    rain = rng.gamma(between(rng, 0.05, 0.5) * days, size=n) * np.exp(rng.uniform(0, 0.8) * year)
    if rng.random() < 0.2:
        return rain.round(2)
    flow = smoothed(smoothed(rain, between(rng, 0.2, 10) / days), between(rng, 2, 300) / days)
    return (
        flow
        + rain * between(rng, 0.01, 2)
        + flow.std() * between(rng, 0.001, 0.05) * heavy_noise(rng, n)
    )
