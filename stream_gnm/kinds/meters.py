"""Cumulative meters, which only rise until they are reset or replaced."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.kinds import LEAST_READINGS

LEAST_RISES = 6  # in a run without a fall; each fall on record asks for a longer run
NEAR_ZERO = 0.1  # of the reading before a reset

METER = np.dtype(
    [
        ("believed", np.bool_),
        ("is_replacement", np.bool_),
        ("recent", np.float64, (2,)),  # the last two readings, newest first
        ("level", np.float64),  # the median of the last three, which ignores a lone glitch
        ("first", np.float64),  # that, when the run began
        ("run", np.int64),  # readings since it fell
        ("rises", np.int64),
        ("clean", np.int64),  # readings since any one fell
        ("owed", np.int64),  # readings that a run needs beyond LEAST_READINGS
    ],
    align=True,
)


@helper
def _end_run(meter: Record, level: float) -> None:
    """A disk is cleaned, so it must now outlast that run. A meter may be replaced, though."""
    is_far = level <= NEAR_ZERO * meter.level or meter.first - level > meter.level - meter.first
    meter.is_replacement = meter.believed and is_far and not meter.is_replacement
    if not meter.is_replacement:
        meter.owed = max(meter.owed + LEAST_READINGS, 2 * meter.run)
    meter.believed, meter.first, meter.run, meter.rises = False, level, 0, 0


@helper
def follow(meter: Record, value: float, is_first: bool) -> None:
    if is_first:
        meter.recent[0] = meter.recent[1] = meter.level = meter.first = value
    last, earlier = meter.recent[0], meter.recent[1]
    level = max(min(value, last), min(max(value, last), earlier))
    is_glitch = meter.believed and meter.clean >= LEAST_READINGS
    if level < meter.level or (value < last and not is_glitch):
        _end_run(meter, level)
    meter.clean = 0 if value < last else meter.clean + 1
    meter.run, meter.rises = meter.run + 1, meter.rises + (level > meter.level)
    meter.recent[0], meter.recent[1], meter.level = value, last, level
    meter.believed = meter.rises >= LEAST_RISES and meter.run >= LEAST_READINGS + meter.owed


@helper
def keep_rising(path: Array, reading: float) -> None:
    for h in range(len(path)):
        path[h] = reading = max(path[h], reading)
