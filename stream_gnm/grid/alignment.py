"""Keeping the grid under the readings, through jitter, drift and clock changes."""

import math

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, HOUR
from stream_gnm.grid.calendar import from_utc, slot_time, to_utc
from stream_gnm.grid.months import is_monthly
from stream_gnm.grid.records import MANY_READINGS
from stream_gnm.jit import helper

SETTLING_SLOTS = 16  # slots after the grid is laid during which it may move to round times
PHASE_RATE = 1 / 16
PHASE_LOCKED = 0.5  # length of the mean phase; readings at random times give about 0.18
DRIFT_LIMIT = 0.15  # in steps
MONTH_DAY_TOLERANCE = 5 * DAY  # a monthly reading this near its slot moves the day of the month
CLOCK_CHANGE_STEP = 3 * HOUR  # from this step up, a reading just an hour off is a change of clock


@helper
def _past_round(time: int, step: int) -> int:
    """How far a time lies after the nearest round one; 0 if the step has no round times."""
    return 0 if step >= DAY or DAY % step else (time + step // 2) % step - step // 2


@helper
def settle(grid: Record, time: int) -> None:
    """Move a new grid to round times, if the readings' scatter explains why it is off them."""
    calendar = grid.calendar
    if grid.since_anchor <= SETTLING_SLOTS:
        off = _past_round(calendar.time, calendar.step)
        if abs(off) <= 2 * abs(_past_round(time - calendar.time, calendar.step)):
            calendar.time -= off


@helper
def _track_phase(grid: Record, miss: int) -> None:
    """Move the grid to where readings steadily fall. Angles average rightly across half a step."""
    calendar = grid.calendar
    angle = math.tau * miss / calendar.step
    grid.phase_x += PHASE_RATE * (math.cos(angle) - grid.phase_x)
    grid.phase_y += PHASE_RATE * (math.sin(angle) - grid.phase_y)
    length = math.sqrt(grid.phase_x**2 + grid.phase_y**2)
    if length > PHASE_LOCKED and grid.phase_x < length * math.cos(math.tau * DRIFT_LIMIT):
        calendar.time += round(math.atan2(grid.phase_y, grid.phase_x) / math.tau * calendar.step)
        grid.phase_x, grid.phase_y = length, 0.0
        off = _past_round(calendar.time, calendar.step)
        if abs(off) < DRIFT_LIMIT / 2 * calendar.step:
            calendar.time -= off


@helper
def _has_many_readings(grid: Record) -> bool:
    """The first of many readings in a slot says nothing of where slots lie."""
    return grid.combining or grid.count >= MANY_READINGS


@helper
def advance_calendar(grid: Record, advance: int, time: int) -> None:
    """Move the newest slot on by `advance` steps, for a reading at `time`."""
    calendar = grid.calendar
    calendar.time = slot_time(calendar, advance)
    if _has_many_readings(grid):
        return
    miss = time - calendar.time
    if is_monthly(calendar):
        if abs(miss) < MONTH_DAY_TOLERANCE:
            calendar.time = time
    elif abs(miss) == HOUR and calendar.step >= CLOCK_CHANGE_STEP and not grid.phase_y:
        calendar.time = time  # the sender keeps a local time that the settings do not name
    elif miss or grid.phase_y:
        _track_phase(grid, miss)


@helper
def misses_its_date(grid: Record, steps: int, time: int) -> bool:
    """Whether a monthly reading so many steps on puts the days of the month in doubt."""
    if _has_many_readings(grid):
        return False
    is_new = grid.since_anchor <= 2  # laid by one stamp, which says little
    return is_new or 0 < abs(time - slot_time(grid.calendar, steps)) < MONTH_DAY_TOLERANCE


@helper
def keep_local(calendar: Record, zone: np.ndarray) -> None:
    """Put a grid with opening hours on local time, if a clock change would miss its slots."""
    if HOUR < calendar.step < DAY:
        utc = to_utc(calendar, zone, calendar.time)
        calendar.local = calendar.week_slots > 0
        calendar.time = from_utc(calendar, zone, utc)
