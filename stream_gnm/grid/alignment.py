"""Keeping the grid under the readings, through jitter, drift, clock changes and weekends."""

import math

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, HOUR
from stream_gnm.grid.calendar import (
    DAYS_A_WEEK,
    MONDAY,
    WEEKDAYS_A_WEEK,
    follow_month_day,
    is_monthly,
    is_weekday,
    slot_time,
)
from stream_gnm.grid.digests import EMPTY, digest_at
from stream_gnm.grid.records import MANY_READINGS
from stream_gnm.jit import helper

SETTLING_SLOTS = 16  # slots after the grid is laid during which it may move to round times
PHASE_RATE = 1 / 16
PHASE_LOCKED = 0.5  # length of the mean phase; readings at random times give about 0.18
DRIFT_LIMIT = 0.15  # in steps
MONTH_DAY_TOLERANCE = 5 * DAY  # a monthly reading this near its slot moves the day of the month
CLOCK_CHANGE_STEP = 3 * HOUR  # from this step up, a reading just an hour off is a change of clock
FRIDAY_TO_MONDAY = DAYS_A_WEEK - WEEKDAYS_A_WEEK + 1
EMPTY_WEEKENDS = 4  # how many earlier weekends must have had no reading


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
def advance_calendar(grid: Record, advance: int, time: int) -> None:
    """Move the newest slot on by `advance` steps, for a reading at `time`."""
    calendar = grid.calendar
    before = calendar.time
    calendar.time = slot_time(calendar, advance)
    if grid.combining or grid.count >= MANY_READINGS:
        return  # the first of many readings says nothing of the phase
    miss = time - calendar.time
    if is_monthly(calendar):
        if miss and abs(miss) < MONTH_DAY_TOLERANCE:
            follow_month_day(calendar, before, time)
    elif abs(miss) == HOUR and calendar.step >= CLOCK_CHANGE_STEP and not grid.phase_y:
        calendar.time = time  # the sender keeps a local time that the settings do not name
    elif miss or grid.phase_y:
        _track_phase(grid, miss)


@helper
def review_weekends(grid: Record, time: int) -> None:
    """Make a daily grid skip weekends while the readings do."""
    calendar = grid.calendar
    today = calendar.time // DAY
    days = (time - calendar.time + DAY // 2) // DAY
    if calendar.weekdays:
        calendar.weekdays = days <= 0 or is_weekday(calendar, today + days)
        return
    # Weeks may start on Sunday, by custom or because local midnight is the evening before in UTC.
    week_start = (today + FRIDAY_TO_MONDAY) % DAYS_A_WEEK
    if days != FRIDAY_TO_MONDAY or week_start not in (MONDAY, MONDAY - 1):
        return
    for weeks_ago in range(1, EMPTY_WEEKENDS + 1):
        saturday = grid.slot + 1 - DAYS_A_WEEK * weeks_ago
        if digest_at(grid, saturday) > EMPTY or digest_at(grid, saturday + 1) > EMPTY:
            return
    calendar.weekdays, calendar.week_start = True, week_start
