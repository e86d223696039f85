"""Where a grid's slots lie: at fixed steps or on days of the month, and which of them are open."""

import math
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from stream_gnm.core.durations import step_length
from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, DAY_SECONDS, DAYS_A_WEEK, SECOND, WEEK, WEEKDAYS_A_WEEK
from stream_gnm.grid.hours import MONDAY, USUAL, is_open, open_after, open_number, steps_a_day
from stream_gnm.grid.months import is_monthly, month_slot
from stream_gnm.jit import helper, kernel, lean_kernel

# Times are whole microseconds. A step of MONTH, half of it or a multiple means calendar months.
NOT_A_TIME = np.iinfo(np.int64).min

# The span of a zone's table, 1900 to 2100, in seconds since 1970.
ZONE_START, ZONE_END = -2_208_988_800, 4_102_444_800
ZONE_STRIDE = 5 * DAY_SECONDS  # an offset that lasts for less may be missed

CALENDAR = np.dtype(
    [
        ("time", np.int64),  # of the newest slot, on the calendar's own clock
        ("step", np.int64),  # 0 while unknown
        ("local", np.bool_),  # its own clock is the timezone's, and not UTC
        # Days of the month, as `months.py` counts them.
        ("month_day", np.int8),
        ("other_day", np.int8),  # if there are two
        ("roll", np.int8),  # a weekend's slot moves to the Friday (-1) or the Monday (1)
        # Opening hours, as `hours.py` reads them.
        ("closed_days", np.uint8),  # bits, from Monday
        ("repeats", np.int16),  # steps by which the newest slot falls short of the next open one
        ("day_start", np.int64),
        ("week_slots", np.int32),  # that are open; 0 if all are
        ("break_start", np.int32),
        ("break_stop", np.int32),
        ("margins", np.int32, (USUAL + 1, 2)),
    ],
    align=True,
)

GAPS = 64
GAP_LOG = np.dtype(
    [
        ("count", np.int64),
        ("since", np.int64),  # the slot from which it has them all
        ("first", np.int32, GAPS),  # rings of the slots that each gap spans
        ("last", np.int32, GAPS),
        # Whether the value runs on through the nights.
        ("morning_slot", np.int64),  # the first after the last night
        ("morning_value", np.float64),
        ("rise", np.float64),  # from the morning before
        ("runs_on", np.int64),  # nights that say so, less those that do not
    ]
)


@cache
def zone_table(name: str) -> np.ndarray:
    """Each instant from 1900 to 2100 when a zone's UTC offset changes, and the new offset."""
    zone = ZoneInfo(name)

    def offset(second: int) -> int:
        shift = datetime.fromtimestamp(second, zone).utcoffset()
        return int(shift.total_seconds()) if shift else 0

    changes, is_fixed = [(ZONE_START, offset(ZONE_START))], zone.utcoffset(None) is not None
    for late in () if is_fixed else range(ZONE_START + ZONE_STRIDE, ZONE_END, ZONE_STRIDE):
        if offset(late) != changes[-1][1]:
            early = late - ZONE_STRIDE
            while late - early > 1:
                middle = (early + late) // 2
                early, late = (
                    (middle, late) if offset(middle) == changes[-1][1] else (early, middle)
                )
            changes.append((late, offset(late)))
    return np.array(changes, np.int64).T.copy() * SECOND


@helper
def utc_offset(zone: np.ndarray, utc: int) -> int:
    early, late = 0, zone.shape[1]
    while late - early > 1:
        middle = (early + late) // 2
        early, late = (middle, late) if zone[0, middle] <= utc else (early, middle)
    return zone[1, early]


@helper
def from_utc(calendar: Record, zone: np.ndarray, utc: int) -> int:
    return utc + utc_offset(zone, utc) if calendar.local else utc


@lean_kernel
def _local_to_utc(zone: np.ndarray, time: int) -> int:
    """A time that a clock change skips or repeats has the offset from before the change."""
    before, after = utc_offset(zone, time - DAY), utc_offset(zone, time + DAY)
    changed = utc_offset(zone, time - before) == after == utc_offset(zone, time - after)
    return time - (after if changed else before)


@helper
def to_utc(calendar: Record, zone: np.ndarray, time: int) -> int:
    return _local_to_utc(zone, time) if calendar.local else time


@helper
def _keeps_wall_time(calendar: Record) -> bool:
    return calendar.local or calendar.step >= DAY


@helper
def wall_time(calendar: Record, zone: np.ndarray, time: int) -> int:
    """A time of the calendar's own clock, on the clock that its opening hours follow."""
    return time if _keeps_wall_time(calendar) else time + utc_offset(zone, time)


@helper
def slot_wall(calendar: Record, zone: np.ndarray, steps: int) -> int:
    """The wall time of the slot so many fixed steps after the newest."""
    return wall_time(calendar, zone, calendar.time + steps * calendar.step)


@lean_kernel
def is_open_slot(calendar: Record, zone: np.ndarray, steps: int) -> bool:
    return not calendar.week_slots or is_open(calendar, slot_wall(calendar, zone, steps))


@lean_kernel
def mean_step_seconds(calendar: Record) -> float:
    """With closed time shared out among the open slots."""
    return (WEEK / calendar.week_slots if calendar.week_slots else calendar.step) / SECOND


@helper
def slot_time(calendar: Record, steps: int) -> int:
    """The time of the slot so many steps after the newest, open or not."""
    if is_monthly(calendar):
        return month_slot(calendar, steps)
    return calendar.time + steps * calendar.step


@helper
def steps_to(calendar: Record, time: int) -> int:
    """Steps from the newest slot to the one nearest `time`; halfway goes to the later."""
    steps = (time - calendar.time + calendar.step // 2) // calendar.step
    if is_monthly(calendar):
        if 2 * time >= slot_time(calendar, steps) + slot_time(calendar, steps + 1):
            return steps + 1
        if 2 * time < slot_time(calendar, steps) + slot_time(calendar, steps - 1):
            return steps - 1
    return steps


@lean_kernel
def open_steps(calendar: Record, zone: np.ndarray, steps: int) -> int:
    """How many of so many steps from the newest slot, either way, are open."""
    if not calendar.week_slots:
        return steps
    there, here = slot_wall(calendar, zone, steps), wall_time(calendar, zone, calendar.time)
    return open_number(calendar, there) - open_number(calendar, here)


@lean_kernel
def _open_time(calendar: Record, zone: np.ndarray, time: int, steps: int) -> int:
    """The time so many open slots after another, both on the calendar's own clock."""
    wall = wall_time(calendar, zone, time)
    later = open_after(calendar, wall, steps)
    if later - wall == steps * calendar.step or _keeps_wall_time(calendar):
        return time + later - wall
    return _local_to_utc(zone, later)


@helper
def lapse(calendar: Record, zone: np.ndarray, utc: int, span: float) -> float:
    """How long it takes from `utc` for a span of open time to pass. It ends in open time."""
    if not (calendar.week_slots and span > 0):
        return span
    steps, time = math.ceil(span / calendar.step), from_utc(calendar, zone, utc)
    end = _open_time(calendar, zone, time, steps)
    is_opening = not is_open(calendar, wall_time(calendar, zone, end - calendar.step))
    return to_utc(calendar, zone, end) - utc - (0 if is_opening else steps * calendar.step - span)


@kernel
def future_micros(calendars: np.ndarray, zone: np.ndarray, horizon: int) -> np.ndarray:
    """The UTC times of the open slots after each calendar's newest."""
    times = np.full((len(calendars), horizon), NOT_A_TIME)
    for row, calendar in enumerate(calendars):
        time = calendar.time
        for ahead in range(horizon if calendar.step else 0):
            if calendar.week_slots:
                time = _open_time(calendar, zone, time, 1)
            else:
                time = slot_time(calendar, ahead + 1)
            times[row, ahead] = to_utc(calendar, zone, time)
    return times


@kernel
def shortest_cycles(calendars: np.ndarray) -> np.ndarray:
    """The steps after which each set of hours repeats: an open day if all are alike, or a week."""
    cycles = np.empty(len(calendars))
    for row, calendar in enumerate(calendars):
        day, week = steps_a_day(calendar), calendar.week_slots
        cycles[row] = day if day > 1 and week % day == 0 else week
    return cycles


def keep_weekdays(calendar: np.void, week_start: int = MONDAY) -> None:
    """Open a daily calendar on five days a week, from a day that is counted as MONDAY is."""
    weekend = ((week_start - MONDAY - ago) % DAYS_A_WEEK for ago in (1, 2))
    calendar["closed_days"] = sum(1 << weekday for weekday in weekend)
    calendar["week_slots"], calendar["day_start"] = WEEKDAYS_A_WEEK, 0


def give_step(calendar: np.void, step: timedelta | str) -> bool:
    """Lay a calendar out as the setting `step` says. Returns whether that moved its slots."""
    week_slots = WEEKDAYS_A_WEEK if step == "weekday" else 0
    length = DAY if week_slots else step_length(step) // timedelta(microseconds=1)
    has_moved = (length, week_slots) != (calendar["step"], calendar["week_slots"])
    calendar["step"] = length
    calendar["week_slots"] = calendar["closed_days"] = calendar["margins"] = 0
    calendar["break_start"] = calendar["break_stop"] = 0
    if week_slots:
        keep_weekdays(calendar)
    return has_moved
