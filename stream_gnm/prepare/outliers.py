"""Telling an outlier from a level shift, as each value comes.

A value far outside an envelope of those seen lately is held back. It is believed once more follow
on the same side, or when such values come at regular intervals.

The terms are those of Tsay (1988), "Outliers, level shifts, and variance changes in time series",
Journal of Forecasting 7. The test is a simpler one, which needs no model and no later values.
"""

import numpy as np

from stream_gnm.core.sentinels import SENTINELS
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Record
from stream_gnm.jit import helper

BELIEVED, HELD_BACK, SHIFTED = range(3)

MARGIN = 10.0  # widths of the envelope, past which a value is an outlier
YOUNG_MARGIN = 200  # more widths, divided by the count of believed values
LEAST_BELIEVED = 3  # values that make an envelope
FADING = 1 / 4096  # the rate at which the envelope closes in
CONFIRMATIONS = 3  # outliers in a row that make a level shift
SENTINEL_CONFIRMATIONS = 300
SHORTEST_RECURRENCE = 4  # steps between outliers that may be a schedule
STEPS_TO_A_SLIP = 100  # a schedule may be a step off in so many

# A run of values of another magnitude may be a change of unit.
ODD_RUN = 12
ODD_FACTOR = 30.0
ODD_FACTOR_IN_RUN = 3.0  # so that a run which has begun survives a pass near zero
MAGNITUDE_SPAN = 32  # values

SCREEN = np.dtype(
    [
        ("low", np.float64),  # the envelope
        ("high", np.float64),
        ("believed", np.int64),
        ("run", np.int64),  # outliers in a row; negative below the envelope
        ("last_outlier", np.int64),  # its position
        ("outlier_interval", np.int64),
        ("magnitude", np.float64),  # typical absolute value
        ("odd_run", np.int64),
        ("since_shift", np.int64),  # values since a change that `level_shifts` has yet to see
        ("shifts", np.float64),  # a fading count of those that it acted on
        ("last_shift", np.float64),  # by which it last moved the history
    ],
    align=True,
)


class Outliers(Stage):
    name = "outliers"

    def layout(self, setup: Setup) -> Layout:
        return {"screen": SCREEN}


@helper
def _is_sentinel(value: float) -> bool:
    for sentinel in SENTINELS:  # noqa: SIM110 (numba has no generator expressions)
        if value == sentinel:
            return True
    return False


@helper
def is_outlier(screen: Record, value: float) -> bool:
    excess = max(value - screen.high, screen.low - value)
    width = screen.high - screen.low
    if excess <= width:
        return False
    if _is_sentinel(value):
        return True
    if screen.believed < LEAST_BELIEVED:
        return False
    return excess > width * (MARGIN + YOUNG_MARGIN / screen.believed)


@helper
def _watch_magnitude(screen: Record, value: float) -> None:
    if value == 0 or _is_sentinel(value):
        return
    ratio = abs(value) / screen.magnitude
    factor = ODD_FACTOR if screen.odd_run == 0 else ODD_FACTOR_IN_RUN
    if screen.believed > ODD_RUN and not 1 / factor < ratio < factor:
        screen.odd_run += 1
        if screen.odd_run == ODD_RUN:
            screen.since_shift = ODD_RUN
            screen.magnitude, screen.odd_run = abs(value), 0
    else:
        screen.odd_run = 0
        span = min(screen.believed + 1, MAGNITUDE_SPAN)
        screen.magnitude += (abs(value) - screen.magnitude) / span


@helper
def _recurs(screen: Record, position: int) -> bool:
    """Note a run's first outlier, and say whether it keeps the interval of the last two."""
    interval = position - screen.last_outlier
    is_on_time = abs(interval - screen.outlier_interval) <= interval // STEPS_TO_A_SLIP
    screen.last_outlier, screen.outlier_interval = position, interval
    return interval >= SHORTEST_RECURRENCE and is_on_time


@helper
def _judge_outlier(screen: Record, value: float, position: int) -> int:
    side = 1 if value > screen.high else -1
    screen.run = screen.run + side if screen.run * side > 0 else side
    run = abs(screen.run)
    recurs = run == 1 and _recurs(screen, position)
    if _is_sentinel(value):
        return HELD_BACK if run < SENTINEL_CONFIRMATIONS else SHIFTED
    if recurs:
        return BELIEVED
    return HELD_BACK if run < CONFIRMATIONS else SHIFTED


@helper
def _believe(screen: Record, value: float) -> None:
    if screen.believed == 0:
        screen.low = screen.high = value
    screen.run = 0
    screen.believed += 1
    screen.low = min(value, screen.low + (value - screen.low) * FADING)
    screen.high = max(value, screen.high + (value - screen.high) * FADING)


@helper
def judge(screen: Record, value: float, position: int) -> int:
    screen.shifts *= 1 - FADING
    _watch_magnitude(screen, value)
    verdict = _judge_outlier(screen, value, position) if is_outlier(screen, value) else BELIEVED
    if verdict == SHIFTED and not screen.since_shift:
        screen.since_shift = CONFIRMATIONS
    if verdict != HELD_BACK:
        _believe(screen, value)
    return verdict
