"""Counters: whether a series named like one is one, and by how much it has grown."""

import numpy as np

from stream_gnm.core.kinds import Hint
from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, HOUR, SECOND
from stream_gnm.jit import helper

# A name is believed while the series has credit. A rise earns 1, and a fall costs more.
PROOF, MOST_CREDIT = 3, 64
RESTART_COST, DIP_COST = 2, 8  # of a fall to half the peak or less, and of any other
SLOW_INTERVAL = DAY - HOUR  # totals this far apart are of a day or a month, and were not scraped

BURST = 4  # times the usual rate: the most that is believed of a counter that has just restarted
USUAL_SPAN = 8  # rises
WRAPS = (2.0**16, 2.0**32, 2.0**64)

COUNTER = np.dtype(
    [
        ("hint", np.uint8),  # NONE unless only its name says that it may be a counter
        ("believed", np.bool_),
        ("unsettled", np.bool_),  # it has neither proved to be a counter nor failed to
        ("proven", np.bool_),  # it has had the most credit, so a plain restart costs it nothing
        ("just_fell", np.bool_),
        ("credit", np.float64),
        ("first", np.float64),  # reading
        ("peak", np.float64),
        ("usual", np.float64),  # rate a second while it rises; 0 until it has
        ("fell_from", np.float64),  # the reading before its last fall, until it is back there
        ("fell_after", np.int64),  # that reading's stamp
    ],
    align=True,
)


@helper
def begin(counter: Record, value: float) -> None:
    """Take a reading that follows no other."""
    counter.fell_from, counter.just_fell = 0.0, False
    if counter.unsettled:
        counter.first = counter.peak = value


@helper
def _is_fresh(count: float, expected: float) -> bool:
    """Whether so much may have been counted since the last reading."""
    return 0 <= count <= BURST * expected


@helper
def weigh(counter: Record, before: float, value: float, elapsed: int) -> None:
    """Judge a name by one more reading."""
    is_slow = elapsed >= SLOW_INTERVAL
    counter.peak = max(counter.peak, value)
    counter.proven = counter.believed and (counter.proven or counter.credit == MOST_CREDIT)
    if value < before and not (
        counter.proven and _is_fresh(value, counter.usual * elapsed / SECOND)
    ):
        is_restart = counter.believed and 0 <= value <= counter.peak / 2
        counter.credit -= RESTART_COST if is_restart else DIP_COST
    elif value > before:
        counter.credit = min(counter.credit + (not is_slow), MOST_CREDIT)
    elif counter.hint == Hint.WEAK and 0 < counter.credit < PROOF:
        counter.credit = max(counter.credit - 1 / DIP_COST, 0.0)  # a staircase never gets there

    if counter.credit >= PROOF:
        counter.believed, counter.unsettled = True, False
    elif counter.credit < 0 or (counter.unsettled and is_slow):
        if counter.believed and not counter.unsettled:
            counter.credit -= MOST_CREDIT  # so that the kind cannot flap
        counter.believed = counter.unsettled = False
    elif counter.unsettled and counter.credit == 0 and value == before != 0:
        counter.believed = False


@helper
def _nearer(one: float, other: float, expected: float) -> float:
    return one if abs(one - expected) <= abs(other - expected) else other


@helper
def _after_fall(before: float, value: float, expected: float) -> float:
    """What was counted across a restart or a wrap; NaN if the reading is too large for either."""
    if not _is_fresh(value, expected):
        return np.nan
    for limit in WRAPS:
        if before < limit:
            return _nearer(value, limit - before + value, expected)
    return value


@helper
def increase(grid: Record, start: int, elapsed: int, value: float) -> float:
    """What a counter has counted since its last reading; NaN if that cannot be told."""
    counter, before, seconds = grid.counter, grid.latest_value, elapsed / SECOND
    expected, fell = counter.usual * seconds, value < before
    if start != grid.latest_start and 0 <= start - grid.latest < elapsed:
        begin(counter, value)
        return value
    follows_fall = counter.just_fell
    if fell and not follows_fall:
        counter.fell_from, counter.fell_after = before, grid.latest
    counter.just_fell = fell
    if fell:
        return _after_fall(before, value, expected)

    grown = value - before
    if 0 < counter.fell_from <= value:  # the fall may have been a glitch, and this its end
        share = elapsed / max(grid.latest + elapsed - counter.fell_after, 1)
        grown = _nearer(grown, (value - counter.fell_from) * share, expected)
        counter.fell_from = 0.0
    elif follows_fall and not _is_fresh(grown, expected):  # from one glitch to another
        return np.nan
    if grown > 0 and expected > 0:
        counter.usual += (min(grown, BURST * expected) - expected) / seconds / USUAL_SPAN
    elif grown > 0 and elapsed > 0:
        counter.usual = grown / seconds
    return grown
