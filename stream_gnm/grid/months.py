"""Slots on one or two days of the month, which may move off weekends as business days do.

Days and months are counted from 1970. A day of the month counts from its start (0 is the first),
or if negative from its end (-1 is the last).
"""

from typing import Any

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, DAYS_A_WEEK, MONTH, WEEKDAYS_A_WEEK
from stream_gnm.grid.hours import MONDAY
from stream_gnm.jit import helper, lean_kernel, scratch

HALF_MONTH = MONTH // 2
DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0
LONGEST_MONTH, WEEKEND = 31, DAYS_A_WEEK - WEEKDAYS_A_WEEK  # days
FADING = 0.75  # the weight of a stamp beside the next, so that three in a row move the day


@helper
def is_monthly(calendar: Record) -> bool:
    return calendar.step >= HALF_MONTH and (
        calendar.step == HALF_MONTH or calendar.step % MONTH == 0
    )


@helper
def _first_day(month: int) -> int:
    year, since_march = divmod(month + 1970 * 12 - 2, 12)  # so that leap days end the year
    leap_days = year // 4 - year // 100 + year // 400
    into_year = (153 * since_march + 2) // 5  # from March on, each five months have 153 days
    return 365 * year + leap_days + into_year - DAYS_BEFORE_1970


@helper
def _month_of(day: int) -> int:
    month = (day * DAY + HALF_MONTH) // MONTH
    return month if _first_day(month) <= day else month - 1


@helper
def _date(month: int, month_day: int, roll: int) -> int:
    """A day of a month, moved from a weekend to the weekday before (-1) or after (1)."""
    first, last = _first_day(month), _first_day(month + 1) - 1
    day = min(max(month_day + (last + 1 if month_day < 0 else first), first), last)
    while roll and (day - MONDAY) % DAYS_A_WEEK >= WEEKDAYS_A_WEEK:
        day += roll
    return day


@lean_kernel
def _slot_date(calendar: Record, number: int) -> int:
    """The date of a slot, numbered in months or in half months."""
    month, month_day = number, calendar.month_day
    if calendar.step == HALF_MONTH:
        month, is_second = divmod(number, 2)
        if (month_day % LONGEST_MONTH < calendar.other_day % LONGEST_MONTH) == is_second:
            month_day = calendar.other_day
    return _date(month, month_day, calendar.roll)


@lean_kernel
def month_slot(calendar: Record, steps: int) -> int:
    """The time of the slot so many steps after the newest."""
    today, time_of_day = divmod(calendar.time, DAY)
    a_month = 2 if calendar.step == HALF_MONTH else 1
    number = (_month_of(today) - 1) * a_month
    while 2 * today > _slot_date(calendar, number) + _slot_date(calendar, number + 1):
        number += 1
    return _slot_date(calendar, number + steps * max(calendar.step // MONTH, 1)) * DAY + time_of_day


@helper
def move_to(calendar: Record, time: int) -> None:
    """Put the newest slot at `time`, and later months' slots on the same date, or on their last."""
    day = time // DAY
    from_start = day - _first_day(_month_of(day))
    calendar.month_day = -1 if _month_of(day + 1) > _month_of(day) else from_start
    calendar.other_day = (from_start + LONGEST_MONTH // 2) % (LONGEST_MONTH - 1)
    calendar.time, calendar.roll = time, 0


@helper
def _fit(dates: np.ndarray, month_day: int, roll: int) -> float:
    """The weight of the dates, newest first, that fall on a day of the month."""
    fit, weight = 0.0, 1.0
    for date in dates:
        for month in range(_month_of(date - WEEKEND), _month_of(date + WEEKEND) + 1):
            fit += weight * (_date(month, month_day, roll) == date)
        weight *= FADING
    return fit


@lean_kernel
def _best_day(calendar: Record, dates: np.ndarray, roll: int) -> tuple[int, float]:
    """The day of the month that fits dates best, and how well. Of equals, the likeliest."""
    month = _month_of(dates[0])
    start, end = dates[0] - _first_day(month), dates[0] - _first_day(month + 1)
    kept: Any = np.int64(calendar.month_day)  # numba loops only over tuples of one type
    other: Any = np.int64(calendar.other_day) if calendar.step == HALF_MONTH else kept
    best, best_fit = kept, 0.0
    for rolled in range(WEEKEND + 1 if roll else 1):
        for month_day in (-1, 0, kept, other, start - rolled * roll, end - rolled * roll):
            fit = _fit(dates, month_day, roll)
            if fit > best_fit:
                best, best_fit = month_day, fit
    return best, best_fit


@lean_kernel
def follow_dates(calendar: Record, stamps: np.ndarray) -> None:
    """Choose the days of the month, and the way off weekends, that fit stamps (newest first)."""
    halves, counts = scratch((2, LONGEST_MONTH), np.int64), scratch(2, np.int64)
    counts[0] = counts[1] = 0
    for stamp in stamps[:LONGEST_MONTH]:
        half = round((stamps[0] - stamp) / HALF_MONTH) % 2 if calendar.step == HALF_MONTH else 0
        halves[half, counts[half]] = stamp // DAY
        counts[half] += 1
    best, best_fit = (0, 0, 0), 0.0
    for roll in (0, -1, 1):
        day, fit = _best_day(calendar, halves[0][: counts[0]], roll)
        other, other_fit = day, 0.0
        if counts[1]:
            other, other_fit = _best_day(calendar, halves[1][: counts[1]], roll)
        apart = abs(day % LONGEST_MONTH - other % LONGEST_MONTH)
        are_apart = min(apart, LONGEST_MONTH - apart) > DAYS_A_WEEK
        if fit + other_fit > best_fit and (are_apart or calendar.step != HALF_MONTH):
            best, best_fit = (day, other, roll), fit + other_fit
    if best_fit:
        calendar.month_day, calendar.other_day, calendar.roll = best
