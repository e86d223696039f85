"""Making forecasts follow an open disturbance, which the models themselves are not shown.

The readings are taken to be a straight-line function of the expected path, so

    forecast = level + gain (the models' forecast - expected value)

The gain is 0 for a dead sensor, 1 for a level shift, and between them for a partial loss. An
outage is expected to last as long again as it has, so further ahead its forecast returns to the
models'.
"""

import numpy as np

from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import bounded, inverse

FOLLOWED_FROM = 3  # readings; fewer are outliers

COURSE = np.dtype(
    [
        ("readings", np.int64),  # that it is fitted to
        ("is_followed", np.bool_),
        ("level", np.float64),  # the newest reading, less its noise
        ("gain", np.float64),
        ("covariance", np.float64),  # sums, of the moves of the reading and of the expected value
        ("variance", np.float64),
    ],
    align=True,
)


@helper
def fit(course: Record, now: Record, reading: float, expected: float) -> None:
    """Take a reading that is held back, and the value that replaces it. `now` is the row before."""
    course.readings += 1
    if course.readings == 1:
        course.gain = min(abs(reading) * inverse(abs(expected)), 1.0) if expected else 1.0
        course.variance = (FOLLOWED_FROM * now.scale) ** 2  # the weight of that first guess
        course.covariance, course.level = course.gain * course.variance, reading
    else:
        move = expected - now.value
        course.covariance += move * (reading - now.reading)
        course.variance += move * move
        course.gain = min(max(course.covariance * inverse(course.variance), 0.0), 1.0)
        course.level = (course.level + course.gain * move + reading) / 2
    if reading == now.reading:
        course.level, course.gain = reading, 0.0


@helper
def _redirect(course: Record, row: Record, paths: tuple, i: int) -> None:
    mean, median, lower, upper = paths
    left = min(abs(course.level) * inverse(abs(row.value)), 1.0) if row.value else 1.0
    for h in range(mean.shape[1]):
        ended = max(1 - course.readings / (h + 1), 0.0) * (1 - max(left, course.gain))
        usual = median[i, h]
        followed = course.level + course.gain * (usual - row.value)
        mean[i, h] = bounded(row, followed + ended * (mean[i, h] - followed))
        median[i, h] = bounded(row, usual if 2 * ended > 1 else followed)
        for level in range(lower.shape[1]):
            low = followed + max(left, course.gain) * (lower[i, level, h] - usual)
            high = followed + max(left, course.gain) * (upper[i, level, h] - usual)
            if ended:
                low, high = min(low, lower[i, level, h]), max(high, upper[i, level, h])
            lower[i, level, h], upper[i, level, h] = bounded(row, low), bounded(row, high)


@lean_kernel
def _follow(rows: Array, courses: Array, paths: tuple) -> None:
    for i in range(len(rows)):
        if courses[i].is_followed:
            _redirect(courses[i], rows[i], paths, i)
            rows[i].value = rows[i].reading


class Following(Stage):
    """Moves the published forecasts, once all that learns from errors has seen them.

    For the stages after it, the value of a row that is followed is its reading.
    """

    name = "following"

    def bind(self, setup: Setup, work: Arrays) -> None:
        paths = tuple(work[name] for name in ("mean", "median", "lower", "upper"))
        self._arrays = work["courses"], paths

    def step(self, block: Block) -> None:
        _follow(block.rows, *self._arrays)
