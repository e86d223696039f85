"""Telling a wild reading from a true change.

A reading far outside everything seen lately is held back. It is believed once more follow on the
same side, or when such readings come at regular intervals.
"""

import numpy as np

from stream_gnm.core.sentinels import SENTINELS
from stream_gnm.core.types import Record
from stream_gnm.jit import helper

BELIEVED, HELD_BACK, SHIFTED = range(3)
CONFIRMATIONS = 3
MARGIN = 10.0  # widths of the envelope
ODD_RUN = 12  # readings of another magnitude, after which a change of unit is considered
ODD_FACTOR = 30.0
FADING = 1 / 4096

SCREEN = np.dtype(
    [
        ("low", np.float64),  # an envelope of believed values that closes in slowly
        ("high", np.float64),
        ("believed", np.int64),
        ("run", np.int64),  # readings held back in a row; negative below the envelope
        ("last_wild", np.int64),
        ("wild_interval", np.int64),
        ("magnitude", np.float64),  # typical absolute value
        ("odd_run", np.int64),
        ("upheaval", np.int64),  # readings since a change that `upheaval.restate` should look at
        ("upheavals", np.float64),  # a fading count of those that it acted on
    ],
    align=True,
)


@helper
def _is_sentinel(value: float) -> bool:
    for sentinel in SENTINELS:  # noqa: SIM110 (numba has no generator expressions)
        if value == sentinel:
            return True
    return False


@helper
def is_wild(screen: Record, value: float) -> bool:
    excess = max(value - screen.high, screen.low - value)
    width = screen.high - screen.low
    if excess <= width:
        return False
    if _is_sentinel(value):
        return True
    return screen.believed >= 3 and excess > width * (MARGIN + 200 / screen.believed)


@helper
def _watch_magnitude(screen: Record, value: float) -> None:
    if value == 0 or _is_sentinel(value):
        return
    ratio = abs(value) / screen.magnitude
    # A run that has begun survives a pass near zero.
    factor = ODD_FACTOR if screen.odd_run == 0 else ODD_FACTOR / 10
    if screen.believed > ODD_RUN and not 1 / factor < ratio < factor:
        screen.odd_run += 1
        if screen.odd_run == ODD_RUN:
            screen.upheaval = ODD_RUN
            screen.magnitude, screen.odd_run = abs(value), 0
    else:
        screen.odd_run = 0
        screen.magnitude += (abs(value) - screen.magnitude) / min(screen.believed + 1, 32)


@helper
def judge(screen: Record, value: float, position: int) -> int:
    verdict = BELIEVED
    screen.upheavals *= 1 - FADING
    _watch_magnitude(screen, value)
    if is_wild(screen, value):
        side = 1 if value > screen.high else -1
        screen.run = screen.run + side if screen.run * side > 0 else side
        regular = False
        if abs(screen.run) == 1:
            interval = position - screen.last_wild
            regular = interval >= 4 and abs(interval - screen.wild_interval) <= interval // 100
            screen.last_wild, screen.wild_interval = position, interval
        if _is_sentinel(value):
            if abs(screen.run) < 100 * CONFIRMATIONS:
                return HELD_BACK
        elif not regular and abs(screen.run) < CONFIRMATIONS:
            return HELD_BACK
        verdict = BELIEVED if abs(screen.run) == 1 else SHIFTED
        if verdict == SHIFTED and not screen.upheaval:
            screen.upheaval = CONFIRMATIONS
    if screen.believed == 0:
        screen.low = screen.high = value
    screen.run = 0
    screen.believed += 1
    screen.low = min(value, screen.low + (value - screen.low) * FADING)
    screen.high = max(value, screen.high + (value - screen.high) * FADING)
    return verdict
