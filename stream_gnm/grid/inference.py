"""Inferring a series' step from the intervals between its stamps."""

import math

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, HOUR, MONTH, SECOND
from stream_gnm.grid.records import INTERVALS
from stream_gnm.jit import helper, scratch

YOUNG = 16  # intervals during which the step follows the estimate freely
REVIEW_EVERY = 8
REGULAR = 0.85  # share of intervals near the median that makes a steady rhythm

ROUND_STEPS = np.array(
    [count * 1000 for count in (1, 2, 5, 10, 20, 25, 40, 50, 100, 200, 250, 500)]
    + [count * SECOND for count in (1, 2, 3, 4, 5, 10, 15, 20, 30)]
    + [count * 60 * SECOND for count in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)]
    + [count * DAY for count in (1, 2, 7, 14)]
)


@helper
def _nearest_round(length: float) -> int:
    nearest = ROUND_STEPS[0]
    for step in ROUND_STEPS:
        if abs(math.log(step / length)) < abs(math.log(nearest / length)):
            nearest = step
    return nearest


@helper
def _sort_into(intervals: np.ndarray, grid: Record) -> None:
    for count in range(len(intervals)):  # by insertion, which is quick to compile and at this size
        place = count
        while place and intervals[place - 1] > grid.intervals[count]:
            intervals[place] = intervals[place - 1]
            place -= 1
        intervals[place] = grid.intervals[count]


@helper
def _typical(intervals: np.ndarray) -> int:
    """The median, or the shortest if the rest are multiples of it, as when readings are missing."""
    shortest, median = intervals[0], intervals[(len(intervals) - 1) // 2]
    single = 0
    for interval in intervals:
        if abs(interval / shortest - round(interval / shortest)) > 0.1:
            return median
        single += interval < 1.5 * shortest
    return shortest if 5 * single >= len(intervals) and median < 4.5 * shortest else median


@helper
def _beat(intervals: np.ndarray) -> int:
    """The sampling step behind readings that are sent only now and then; 0 if none shows."""
    beat = intervals[0]
    for interval in intervals:
        beat = math.gcd(beat, interval)
    return beat if 100 * beat >= intervals[0] and beat >= min(SECOND, intervals[0]) else 0


@helper
def _estimate(intervals: np.ndarray, step: int, held: bool) -> tuple[int, float]:
    """The step that fits, which is `step` if that does, and the share of intervals near it."""
    typical = _typical(intervals)
    near = equal = 0
    total = squares = 0.0
    for interval in intervals:
        if abs(interval - typical) <= 0.45 * typical:
            near += 1
            equal += interval == typical
            total += interval - typical
            squares += float(interval - typical) ** 2
    share, mean = near / len(intervals), typical + total / near
    spread = math.sqrt(max(squares / near - (total / near) ** 2, 0.0))
    tolerance = 2 * spread / math.sqrt(near) + (0.01 if near > 2 else 0.15) * mean

    months = round(mean / MONTH)
    fixed_days = equal == near and near >= (3 if months < 12 else 9)
    if months and abs(mean - months * MONTH) <= 3.5 * DAY and not fixed_days:
        return months * MONTH, share
    if held and _beat(intervals):
        return _beat(intervals), share
    if equal >= 0.75 * near and (near > 2 or typical % SECOND == 0) and (equal > 1 or share == 1):
        return typical, share
    if held or share < 0.6:  # no rhythm: short enough that most readings get a slot of their own
        short = intervals[len(intervals) // 4]
        return (step if short / 3 < step < 2 * short else _nearest_round(short)), share
    if abs(_nearest_round(mean) - mean) <= tolerance:
        return _nearest_round(mean), share
    if abs(step - mean) <= tolerance:
        return step, share
    unit = DAY if mean > 2 * DAY else 10 ** max(int(math.log10(mean)) - 1, 0)
    return round(mean / unit) * unit, share


@helper
def is_near(step: int, other: int) -> bool:
    """Whether what was learned at one step still holds at the other."""
    return 0.8 * step <= other <= 1.25 * step


@helper
def _lately_in_step(grid: Record) -> bool:
    fitting = 0
    for back in range(1, REVIEW_EVERY + 1):
        interval = grid.intervals[(grid.interval_count - back) % INTERVALS]
        fitting += is_near(grid.calendar.step, interval)
    return fitting >= 3


@helper
def review_step(grid: Record, utc: int) -> int:
    """Note the interval that ends at `utc`, and return the step that the series should have."""
    step, interval = grid.calendar.step, utc - grid.latest
    if interval > DAY / 2 and interval % DAY in (HOUR, DAY - HOUR):  # days across a clock change
        interval = round(interval / DAY) * DAY
    grid.intervals[grid.interval_count % INTERVALS] = interval
    grid.interval_count += 1
    grid.misfits = grid.misfits << 1 | (interval != step)
    young = grid.interval_count <= YOUNG
    if not grid.misfits or not (young or grid.interval_count % REVIEW_EVERY == 0):
        return step

    intervals = scratch(INTERVALS, np.int64)[: grid.interval_count]
    _sort_into(intervals, grid)
    fitted, share = _estimate(intervals, step, grid.held)
    if young:
        return fitted
    if is_near(step, fitted):
        grid.doubt = 0
        return fitted if share >= REGULAR else step
    far_off = not step / 8 < fitted < step * 8
    unclear = (share < REGULAR and not far_off) or (grid.held and fitted > step)
    if unclear or _lately_in_step(grid):
        grid.doubt = 0
        return step

    # A new step voids what was learned, so it must last: the longer, the more there is to lose
    # and the more often the step has changed before.
    if not grid.doubt:
        grid.doubt_since = utc
    grid.doubt += REVIEW_EVERY
    patience = min(grid.slot // 8, 24) << 2 * grid.step_changes
    if grid.doubt < patience or (utc - grid.doubt_since) // step < patience // 2:
        return step
    grid.doubt, grid.step_changes = 0, min(grid.step_changes + 1, 8)
    return fitted
