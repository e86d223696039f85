"""Seeded series of many families, for the shipped weights to learn from."""

from collections.abc import Iterator

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.core.units import DAY, DAY_SECONDS, DAYS_A_WEEK, MONTH_SECONDS, SECOND
from stream_gnm.training.synthetic import activity, economy, metrics, shapes

START = 11_000 * DAY
_WEEK, _MONTH = DAYS_A_WEEK * DAY_SECONDS, MONTH_SECONDS
_ANY_STEP = 1, 60, 300, 300, 900, 1800, 3600, 3600, DAY_SECONDS

# Each family's share of the series, and the steps in seconds that it draws from.
FAMILIES = {
    metrics.metric: (27, _ANY_STEP),
    economy.business: (26, (DAY_SECONDS, _WEEK, *[_MONTH] * 6, 3 * _MONTH)),
    economy.price: (4, (DAY_SECONDS, DAY_SECONDS, _WEEK, _MONTH)),
    economy.weather: (5, (DAY_SECONDS, DAY_SECONDS, DAY_SECONDS, _WEEK, _MONTH)),
    activity.building: (6, (300, 900, 1800, 3600, 3600)),
    activity.home: (4, (600, 1800, 3600)),
    activity.arrivals: (5, (300, 900, 3600)),
    activity.timetable: (3, (60, 300, 300, 900, 3600)),
    shapes.skewed: (8, _ANY_STEP),
    shapes.plateaus: (5, _ANY_STEP),
    shapes.ramps: (6, _ANY_STEP),
    shapes.load_average: (2, _ANY_STEP),
    shapes.textbook: (4, _ANY_STEP),
}


def synthetic_series(count: int, seed: tuple[int, ...]) -> Iterator[Readings]:
    shares = np.array([share for share, _ in FAMILIES.values()])
    for number in range(count):
        rng = np.random.default_rng([*seed, number])
        family = list(FAMILIES)[rng.choice(len(shares), p=shares / shares.sum())]
        step = int(rng.choice(FAMILIES[family][1]))
        values = family(rng, step)
        micros = START + np.arange(len(values)) * step * SECOND
        yield Readings([f"synthetic {number}"] * len(values), micros, values)
