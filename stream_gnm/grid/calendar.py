"""Where a grid's slots lie: at fixed steps, or on local days, weekdays or months."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, DAY_SECONDS, DAYS_A_WEEK, MONTH, SECOND, WEEKDAYS_A_WEEK
from stream_gnm.jit import helper, kernel

# Times are whole microseconds. A step that is a multiple of MONTH means calendar months.
NOT_A_TIME = np.iinfo(np.int64).min
MONDAY = 4  # as days since 1970, modulo 7
DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0

# The span of a zone's table, 1900 to 2100, in seconds since 1970.
ZONE_START, ZONE_END = -2_208_988_800, 4_102_444_800
ZONE_STRIDE = 5 * DAY_SECONDS  # an offset that lasts for less may be missed

CALENDAR = np.dtype(
    [
        ("time", np.int64),  # of the newest slot, on the calendar's own clock
        ("step", np.int64),  # 0 while unknown
        ("local", np.bool_),  # its own clock is the timezone's, and not UTC
        ("weekdays", np.bool_),  # five slots a week, from `week_start`
        ("week_start", np.int8),
        ("month_day", np.int8),  # from the month's start; if negative, from its end
    ],
    align=True,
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


@helper
def to_utc(calendar: Record, zone: np.ndarray, time: int) -> int:
    if not calendar.local:
        return time
    # A time that a clock change skips or repeats is read with the offset from before the change.
    before, after = utc_offset(zone, time - DAY), utc_offset(zone, time + DAY)
    changed = utc_offset(zone, time - before) == after == utc_offset(zone, time - after)
    return time - (after if changed else before)


@helper
def is_monthly(calendar: Record) -> bool:
    return calendar.step >= MONTH and calendar.step % MONTH == 0


@helper
def _first_day(month: int) -> int:
    """The day that starts a month, both counted from 1970."""
    year, since_march = divmod(month + 1970 * 12 - 2, 12)  # so that leap days end the year
    leap_days = year // 4 - year // 100 + year // 400
    into_year = (153 * since_march + 2) // 5  # from March on, each five months have 153 days
    return 365 * year + leap_days + into_year - DAYS_BEFORE_1970


@helper
def _month_of(time: int) -> int:
    month = (time + 15 * DAY) // MONTH
    return month if _first_day(month) <= time // DAY else month - 1


@helper
def _days_into_month(time: int) -> tuple[int, int]:
    """A date counted from its month's start (0 is the first) and end (-1 is the last)."""
    month, day = _month_of(time), time // DAY
    return day - _first_day(month), day - _first_day(month + 1)


@helper
def move_to(calendar: Record, time: int) -> None:
    """Put the newest slot at `time`, and later months' slots on the same date, or on their last."""
    from_start, from_end = _days_into_month(time)
    calendar.month_day = from_end if from_end == -1 else from_start
    calendar.time = time


@helper
def follow_month_day(calendar: Record, before: int, time: int) -> None:
    """Put the newest slot at `time`, on the day of the month that it shares with `before`."""
    from_start, from_end = _days_into_month(time)
    earlier_from_start, earlier_from_end = _days_into_month(before)
    same_date, same_end = from_start == earlier_from_start, from_end == earlier_from_end
    if same_date != same_end:
        calendar.month_day = from_start if same_date else from_end
    elif not same_date:
        calendar.month_day = from_end if from_end == -1 else from_start
    calendar.time = time


@helper
def _weekday_number(calendar: Record, day: int) -> int:
    week, into_week = divmod(day - calendar.week_start, DAYS_A_WEEK)
    return WEEKDAYS_A_WEEK * week + min(into_week, WEEKDAYS_A_WEEK - 1)


@helper
def is_weekday(calendar: Record, day: int) -> bool:
    return (day - calendar.week_start) % DAYS_A_WEEK < WEEKDAYS_A_WEEK


@helper
def steps_a_day(calendar: Record) -> int:
    """Slots on a usual open day; 0 if the calendar never closes."""
    return 1 if calendar.weekdays else 0


@helper
def mean_step_seconds(calendar: Record) -> float:
    """With skipped weekends shared out among the weekdays."""
    return calendar.step / SECOND * (DAYS_A_WEEK / WEEKDAYS_A_WEEK if calendar.weekdays else 1)


@helper
def slot_time(calendar: Record, steps: int) -> int:
    """The time of the slot so many steps after the newest."""
    if calendar.weekdays:
        day, time_of_day = divmod(calendar.time, DAY)
        week, into_week = divmod(_weekday_number(calendar, day) + steps, WEEKDAYS_A_WEEK)
        return (DAYS_A_WEEK * week + into_week + calendar.week_start) * DAY + time_of_day
    if is_monthly(calendar):
        month = _month_of(calendar.time) + steps * (calendar.step // MONTH)
        first, last = _first_day(month), _first_day(month + 1) - 1
        day = calendar.month_day + (last + 1 if calendar.month_day < 0 else first)
        return min(max(day, first), last) * DAY + calendar.time % DAY
    return calendar.time + steps * calendar.step


@helper
def steps_to(calendar: Record, time: int) -> int:
    """Steps from the newest slot to the one nearest `time`; halfway goes to the later."""
    steps = (time - calendar.time + calendar.step // 2) // calendar.step
    if calendar.weekdays:
        day = calendar.time // DAY
        return _weekday_number(calendar, day + steps) - _weekday_number(calendar, day)
    if is_monthly(calendar):
        if 2 * time >= slot_time(calendar, steps) + slot_time(calendar, steps + 1):
            return steps + 1
        if 2 * time < slot_time(calendar, steps) + slot_time(calendar, steps - 1):
            return steps - 1
    return steps


@kernel
def future_micros(calendars: np.ndarray, zone: np.ndarray, horizon: int) -> np.ndarray:
    """The UTC times of the slots after each calendar's newest."""
    times = np.full((len(calendars), horizon), NOT_A_TIME)
    for row, calendar in enumerate(calendars):
        for ahead in range(horizon if calendar.step else 0):
            times[row, ahead] = to_utc(calendar, zone, slot_time(calendar, ahead + 1))
    return times
