"""Small feeds for the engine's tests, and a comparison of what comes out."""

import numpy as np

from tests.grid.timing import at

FIGURES = ("series", "timestamp", "value", "mean", "lower", "upper", "weights", "rmse", "cell_rmse")


def wave(count, seed=0, period=24, noise=1.0):
    cycle = 10 * np.sin(2 * np.pi * np.arange(count) / period)
    return 50 + cycle + np.random.default_rng(seed).normal(0, noise, count)


def feed(engine, values, first=0, name="s", step=60):
    """Give one series evenly spaced readings, from step number `first` on."""
    return engine.update(name, at((first + np.arange(len(values))) * step), values)


def assert_same(actual, expected, rows=slice(None)):
    for name in FIGURES:
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name)[rows], name)


def office(days, steps_a_day):
    """High in working hours, from a Monday on."""
    day, share = np.divmod(np.arange(days * steps_a_day) / steps_a_day, 1)
    is_open = (day % 7 < 5) & (share > 0.342) & (share < 0.75)
    return 20 + 60.0 * is_open + np.random.default_rng(0).normal(0, 2, len(day))
