"""Where a series stands and how much it moves, once its seasons are taken out.

Means are exponentially weighted. A median follows the error clipped to its typical size. Each
starts as a plain mean of the values so far.
"""

import numpy as np

from stream_gnm.core.rows import FAST, GLACIAL, LEVELS, RECENT_MEDIAN, ROW, SLOW
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import clip
from stream_gnm.prepare.history import HISTORY

MEAN_RATES = (1 / 3, 1 / 10, 1 / 40, 1 / 300)
MEDIAN_RATES = (1 / 6, 1 / 50)
MOVE_RATE, SCALE_RATE, SPREAD_RATE = 1 / 32, 1 / 64, 1 / 200
LARGEST_CHANGE = 8  # typical ones; a larger change counts as no more
LEAST_SCALE = 0.05  # in moves, for a series that mostly stands still
LEAST_SPREAD = 0.5  # in scales, as are the next two
LEAST_DEVIATION = 1e-3
CLEAR_MOVE = 3
YOUNG_MEDIAN = 8  # values before a median has a deviation of its own

TRACKER = np.dtype(
    [
        ("now", ROW),  # the newest row
        ("move", np.float64),  # typical size of the changes that are not 0
        ("deviations", np.float64, (len(MEDIAN_RATES),)),  # median distance from each median
        ("trend", np.float64),  # of the history, for a step
        ("unchanged", np.int64),  # rows in a row with the same value
        ("unbroken", np.int64),  # steps of the history that line up with the archive
    ],
    align=True,
)


class Levels(Stage):
    """The newest row, and the history that it points into."""

    name = "levels"

    def layout(self, setup: Setup) -> Layout:
        return {"tracker": TRACKER, "history": HISTORY}


@helper
def _track_move(tracker: Record, change: float, youth: float) -> None:
    moved = min(change, LARGEST_CHANGE * tracker.move) if tracker.move > 0 else change
    tracker.move += (moved - tracker.move) * (max(youth, MOVE_RATE) if tracker.move > 0 else 1)


@helper
def _track_scale(now: Record, move: float, change: float, youth: float) -> None:
    now.scale += max(youth, SCALE_RATE) * (min(change, LARGEST_CHANGE * move) - now.scale)
    now.scale = max(now.scale, LEAST_SCALE * move)


@helper
def _track_spread(now: Record, youth: float) -> None:
    farthest = LARGEST_CHANGE * max(now.spread, now.scale)
    distance = min(abs(now.adjusted - now.levels[SLOW]), farthest)
    spread = now.spread + max(youth, SPREAD_RATE) * (distance - now.spread)
    now.spread = max(spread, LEAST_SPREAD * now.scale)


@helper
def _track_means(now: Record, youth: float) -> None:
    for i, rate in enumerate(MEAN_RATES):
        now.levels[FAST + i] += max(rate, youth) * (now.adjusted - now.levels[FAST + i])


@helper
def _track_medians(tracker: Record, youth: float) -> None:
    now = tracker.now
    for i, rate in enumerate(MEDIAN_RATES):
        error, deviation = now.adjusted - now.levels[RECENT_MEDIAN + i], tracker.deviations[i]
        if youth > 1 / YOUNG_MEDIAN:
            deviation = max(now.scale, 0.0)
        deviation *= 1 + 2 * rate if abs(error) > deviation else 1 / (1 + 2 * rate)
        tracker.deviations[i] = deviation = max(deviation, LEAST_DEVIATION * now.scale)
        now.levels[RECENT_MEDIAN + i] += min(2 * max(rate, youth), 1.0) * clip(error, deviation)


@helper
def track(tracker: Record, change: float, believed: int) -> None:
    """Follow the newest adjusted value, which moved by `change` and is number `believed`."""
    youth_of_changes, youth = 1 / max(believed - 1, 1), 1 / max(believed, 1)
    if tracker.unchanged == 0:
        _track_move(tracker, change, youth_of_changes)
    _track_scale(tracker.now, tracker.move, change, youth_of_changes)
    _track_spread(tracker.now, youth_of_changes)
    _track_means(tracker.now, youth)
    _track_medians(tracker, youth)


@helper
def shift(now: Record, size: float) -> None:
    for i in range(LEVELS):
        now.levels[i] += size
    now.adjusted += size


@helper
def is_heading_below_zero(now: Record, lowest: float) -> bool:
    """Whether the series is breaking new lows on a steady way down."""
    is_at_new_low = 0 < now.value <= lowest + CLEAR_MOVE * now.scale
    is_falling = now.levels[SLOW] - now.levels[FAST] > CLEAR_MOVE * now.scale
    return is_at_new_low and is_falling and now.levels[GLACIAL] >= now.levels[SLOW]
