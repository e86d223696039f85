"""Running one series, and the paths that come out."""

import numpy as np

from stream_gnm import Engine
from tests.engine.feeds import feed


def random(seed=0):
    return np.random.default_rng(seed)


def run(values, name="s", step=60, **settings):
    return feed(Engine(**settings), np.asarray(values, float), name=name, step=step)


def quantiles(out):
    """By row, path and horizon."""
    return np.concatenate([out.median[:, None], out.lower, out.upper], axis=1)


def paths(out):
    return np.concatenate([out.mean[:, None], quantiles(out)], axis=1)


def coverage(out, first):
    """Of the first level, one step ahead."""
    actual = out.value[first + 1 :]
    return np.mean((out.lower[first:-1, 0, 0] <= actual) & (actual <= out.upper[first:-1, 0, 0]))


def stays(labels, count, dwell, seed=0):
    """A label drawn afresh after a geometric stay."""
    draws = random(seed)
    return draws.choice(labels, count)[np.cumsum(draws.random(count) < 1 / dwell)].astype(float)


def fired(out):
    return [alert.source for alert in out.alerts if alert.state == "firing"]
