"""Series to test the models on, and short ways to run them."""

import numpy as np

from stream_gnm import Engine

START = np.datetime64("2027-01-04T00:00:00")


def run(values, step_seconds=3600, **settings):
    """Every row that one series gives. NaN is a gap."""
    engine = Engine(step=f"{step_seconds}s", keep_cells=True, **settings)
    times = START + np.arange(len(values)) * np.timedelta64(step_seconds, "s")
    return engine.update(["s"] * len(values), times, values)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def sine(count, period=24):
    return 10 * np.sin(2 * np.pi * np.arange(count) / period)


def ahead(values, horizon):
    """For each origin, the values that follow it; NaN past the end."""
    padded = np.append(values, np.full(horizon, np.nan))
    return np.lib.stride_tricks.sliding_window_view(padded[1:], horizon)


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors)))
