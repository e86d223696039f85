"""Many series from a few: stretches of each, at its own step and at coarser ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Array, Readings
from stream_gnm.core.units import DAY, HOUR, MINUTE, MONTH, WEEK
from stream_gnm.files.dataset import Dataset

COARSER_STEPS = 5 * MINUTE, 15 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, DAY, WEEK, MONTH
SHORTEST, LONGEST = 60, 6000  # steps
OWN_STEP_SHARE = 0.6
MOST_SERIES, MOST_READINGS = 1000, 50_000  # kept of one source, and of each series


def whole_series(dataset: Dataset) -> list[Readings]:
    """The newest readings of each series that is long enough and varies, or of a sample."""
    usable = np.flatnonzero(np.array(dataset.counts) >= SHORTEST)
    stops, kept = np.cumsum(dataset.counts), []
    for index in usable[:: len(usable) // MOST_SERIES + 1]:
        start = stops[index] - min(dataset.counts[index], MOST_READINGS)
        (readings,) = dataset.by_series(start, stops[index], MOST_READINGS)
        if np.ptp(readings.values):
            kept.append(replace(readings, series=readings.series[:1]))
    if not kept:
        raise UserError(f"training needs a series that varies and has at least {SHORTEST} steps")
    return kept


def _means(micros: Array, values: Array, step: int) -> tuple[Array, Array]:
    slots, which = np.unique(micros // step, return_inverse=True)
    return slots * step, np.bincount(which, values) / np.bincount(which)


def pieces(
    sources: Sequence[Sequence[Readings]], count: int, seed: tuple[int, ...], coarsen: bool
) -> Iterator[Readings]:
    """A source is a list of series. One with many is drawn more often, but not in proportion."""
    shares = np.sqrt([len(source) for source in sources])
    for number in range(count):
        rng = np.random.default_rng([*seed, number, 1])
        source = sources[rng.choice(len(sources), p=shares / shares.sum())]
        series = source[int(rng.integers(len(source)))]
        micros, values = series.micros, series.values
        own_step, span = np.median(np.diff(micros)), micros[-1] - micros[0]
        steps = [step for step in COARSER_STEPS if 1.5 * own_step < step < span / SHORTEST]
        if coarsen and steps and rng.random() > OWN_STEP_SHARE:
            micros, values = _means(micros, values, int(rng.choice(steps)))
        length = int(min(len(values), LONGEST) * rng.uniform(0.2, 1) ** 1.5) + SHORTEST
        start = rng.integers(max(len(values) - length, 0) + 1)
        part = slice(start, start + length)
        yield Readings(
            [series.series[0]] * len(values[part]), micros[part], values[part], series.info
        )
