"""Inferring a series' step from the intervals between its stamps."""

import math

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, DAYS_A_WEEK, HOUR, MINUTE, MONTH, SECOND, WEEK
from stream_gnm.grid.months import HALF_MONTH
from stream_gnm.grid.records import INTERVALS, count_bits
from stream_gnm.jit import helper, scratch

YOUNG = 16  # intervals during which the step follows the estimate freely
REVIEW_EVERY = 8
MILLISECOND = SECOND // 1000

# Intervals that are whole multiples of the shortest, as when readings are missing.
MULTIPLE_TOLERANCE = 0.1  # of the shortest
LARGEST_MEDIAN_MULTIPLE = 4
LEAST_SINGLES = 5  # one interval in so many must be the shortest itself
LONGEST_BEAT_COUNT = 100  # beats in the shortest interval of a series that reports on change

# How the intervals gather around the typical one.
NEAR = 0.45  # of the typical interval
REGULAR, NO_RHYTHM = 0.85, 0.6  # shares of the intervals that are near it
MOSTLY_EQUAL = 0.75  # share of the near ones that equal it
FEW = 2  # near intervals, which say little
TOLERANCE, TOLERANCE_OF_FEW = 0.01, 0.15  # of their mean, beyond two standard errors
MONTH_TOLERANCE, HALF_MONTH_TOLERANCE = 3.5 * DAY, 0.8 * DAY  # the latter leaves out a fortnight
# So many equal intervals are a fixed number of days, since months and years vary.
EQUAL_MONTHS, EQUAL_YEARS = 3, 9

# Changing the step.
SAME_STEP_RATIO, FAR_OFF_RATIO = 1.25, 8
STILL_IN_STEP = 3  # intervals since the last review that fit the old step, and so keep it
SLOTS_PER_PATIENCE, MOST_PATIENCE = 8, 24  # intervals for which a new step must fit better
MOST_COUNTED_CHANGES = 8  # each makes that four times as long

ROUND_STEPS = np.array(
    [count * MILLISECOND for count in (1, 2, 5, 10, 20, 25, 40, 50, 100, 200, 250, 500)]
    + [count * SECOND for count in (1, 2, 3, 4, 5, 10, 15, 20, 30)]
    + [count * MINUTE for count in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)]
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
        if abs(interval / shortest - round(interval / shortest)) > MULTIPLE_TOLERANCE:
            return median
        single += interval < 1.5 * shortest
    is_common = LEAST_SINGLES * single >= len(intervals)
    return shortest if is_common and median < (LARGEST_MEDIAN_MULTIPLE + 0.5) * shortest else median


@helper
def _beat(intervals: np.ndarray) -> int:
    """The sampling step behind readings that are sent only now and then; 0 if none shows."""
    beat = intervals[0]
    for interval in intervals:
        beat = math.gcd(beat, interval)
    shortest = intervals[0]
    return beat if LONGEST_BEAT_COUNT * beat >= shortest and beat >= min(SECOND, shortest) else 0


@helper
def _cancelling(grid: Record, mean: float) -> float:
    """The standard error of the mean interval, over what it would be if they were independent.

    Where stamps are jittered, a long interval is followed by a short one, so it is far less.
    """
    before = squares = products = 0.0
    for back in range(1, min(grid.interval_count, INTERVALS) + 1):
        off = grid.intervals[(grid.interval_count - back) % INTERVALS] - mean
        off = off if abs(off) <= NEAR * mean else 0.0
        squares, products, before = squares + off * off, products + off * before, off
    return math.sqrt(min(max(1 + 2 * products / squares, 1 / INTERVALS), 1.0)) if squares else 1.0


@helper
def _estimate(intervals: np.ndarray, grid: Record) -> tuple[int, float]:
    """The step that fits, which is the grid's if that does, and the share of intervals near it."""
    step, held, typical = grid.calendar.step, grid.held, _typical(intervals)
    near = equal = 0
    total = squares = 0.0
    for interval in intervals:
        if abs(interval - typical) <= NEAR * typical:
            near += 1
            equal += interval == typical
            total += interval - typical
            squares += float(interval - typical) ** 2
    share, mean = near / len(intervals), typical + total / near
    spread = math.sqrt(max(squares / near - (total / near) ** 2, 0.0))
    error = 2 * spread / math.sqrt(near)
    slack = (TOLERANCE if near > FEW else TOLERANCE_OF_FEW) * mean

    months = round(mean / MONTH)
    fixed_days = equal == near and near >= (EQUAL_MONTHS if months < 12 else EQUAL_YEARS)
    if months and abs(mean - months * MONTH) <= MONTH_TOLERANCE and not fixed_days:
        return months * MONTH, share
    if abs(mean - HALF_MONTH) <= HALF_MONTH_TOLERANCE and equal < near:
        return HALF_MONTH, share
    if held and _beat(intervals):
        return _beat(intervals), share
    is_borne_out = (near > FEW or typical % SECOND == 0) and (equal > 1 or share == 1)
    if equal >= MOSTLY_EQUAL * near and is_borne_out:
        return typical, share
    if held or share < NO_RHYTHM:  # short enough that most readings get a slot of their own
        short = intervals[len(intervals) // 4]
        return (step if short / 3 < step < 2 * short else _nearest_round(short)), share
    if abs(_nearest_round(mean) - mean) <= error + slack:
        return _nearest_round(mean), share
    unit = DAY if mean > 2 * DAY else 10 ** max(int(math.log10(mean)) - 1, 0)
    slack = min(slack, unit / 2) if near > FEW else slack
    if abs(step - mean) <= error * _cancelling(grid, mean) + slack:
        return step, share
    return round(mean / unit) * unit, share


@helper
def _keeps_weekdays(grid: Record) -> bool:
    """Whether readings are whole days apart, and come on the same few days of each week."""
    days, span, count = 1, 0, 0  # bits, from the newest reading's day back
    for back in range(1, min(grid.interval_count, INTERVALS) + 1):
        interval = grid.intervals[(grid.interval_count - back) % INTERVALS]
        whole = round(interval / DAY)
        if abs(interval - whole * DAY) > NEAR / 2 * DAY or not whole:
            return False
        if span + whole >= np.iinfo(np.int64).bits - 1:
            break
        span, count = span + whole, count + 1
        days |= 1 << span
    if span < DAYS_A_WEEK or span > count * (DAYS_A_WEEK - 2):
        return False
    later = count_bits(days & (1 << span - DAYS_A_WEEK + 1) - 1)  # with a week before them
    return count_bits(days & days >> DAYS_A_WEEK) >= MOSTLY_EQUAL * later


@helper
def is_near(step: int, other: int) -> bool:
    """Whether what was learned at one step still holds at the other."""
    return (1 / SAME_STEP_RATIO) * step <= other <= SAME_STEP_RATIO * step


@helper
def _lately_in_step(grid: Record) -> bool:
    fitting = 0
    for back in range(1, REVIEW_EVERY + 1):
        interval = grid.intervals[(grid.interval_count - back) % INTERVALS]
        fitting += is_near(grid.calendar.step, interval)
    return fitting >= STILL_IN_STEP


@helper
def note_interval(grid: Record, utc: int) -> None:
    interval = utc - grid.latest
    if interval > DAY / 2 and interval % DAY in (HOUR, DAY - HOUR):  # days across a clock change
        interval = round(interval / DAY) * DAY
    grid.intervals[grid.interval_count % INTERVALS] = interval
    grid.interval_count += 1
    grid.misfits = grid.misfits << 1 | (interval != grid.calendar.step)


@helper
def review_step(grid: Record, utc: int) -> int:
    """The step that the series should have, given the intervals up to `utc`."""
    step = grid.calendar.step
    young = grid.interval_count <= YOUNG
    if not grid.misfits or not (young or grid.interval_count % REVIEW_EVERY == 0):
        return step

    intervals = scratch(INTERVALS, np.int64)[: grid.interval_count]
    _sort_into(intervals, grid)
    fitted, share = _estimate(intervals, grid)
    if fitted > DAY and intervals[0] < WEEK:
        is_ragged = share < REGULAR and fitted < WEEK and _beat(intervals) == DAY
        has_closed_days = step == DAY and grid.calendar.week_slots > 0
        if _keeps_weekdays(grid) or (young and (is_ragged or has_closed_days)):
            return DAY
    if young:
        return fitted
    if is_near(step, fitted):
        grid.doubt = 0
        return fitted if share >= REGULAR else step
    far_off = not step / FAR_OFF_RATIO < fitted < step * FAR_OFF_RATIO
    unclear = (share < REGULAR and not far_off) or (grid.held and fitted > step)
    if unclear or _lately_in_step(grid):
        grid.doubt = 0
        return step
    return fitted if _has_lasted(grid, utc) else step


@helper
def _has_lasted(grid: Record, utc: int) -> bool:
    """Count another review against the step, and say whether it must now change.

    A new step voids what was learned, so it must last: the longer, the more there is to lose and
    the more often the step has changed before.
    """
    if not grid.doubt:
        grid.doubt_since = utc
    grid.doubt += REVIEW_EVERY
    patience = min(grid.slot // SLOTS_PER_PATIENCE, MOST_PATIENCE) << 2 * grid.step_changes
    if grid.doubt < patience or (utc - grid.doubt_since) // grid.calendar.step < patience // 2:
        return False
    grid.doubt, grid.step_changes = 0, min(grid.step_changes + 1, MOST_COUNTED_CHANGES)
    return True
