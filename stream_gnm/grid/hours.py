"""Opening hours: which slots of a week are open. Times here are on the wall clock.

A day's slots count from `day_start`, which lies in the night. Each weekday is closed, or is open
but for a margin of closed slots at its start and another at its end, and for any break, which all
days share. A daily grid is the case of one slot a day.
"""

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, DAYS_A_WEEK
from stream_gnm.jit import helper, lean_kernel

MONDAY = 4  # as days since 1970, modulo 7
USUAL = DAYS_A_WEEK  # the row of `margins` after those of Monday to Sunday
BEFORE, AFTER = range(2)  # its columns


@helper
def day_and_slot(calendar: Record, wall: int) -> tuple[int, int]:
    """The day, counted from a Monday, and the slot of that day."""
    day, into_day = divmod(wall - calendar.day_start, DAY)
    return day - MONDAY, into_day // calendar.step


@helper
def _open_before(calendar: Record, weekday: int, slot: int) -> int:
    """How many of a day's slots before one are open."""
    first = calendar.margins[weekday, BEFORE]
    stop = min(slot, DAY // calendar.step - calendar.margins[weekday, AFTER])
    in_break = min(stop, calendar.break_stop) - max(first, calendar.break_start)
    return 0 if calendar.closed_days >> weekday & 1 else max(stop - first - max(in_break, 0), 0)


@helper
def open_slots(calendar: Record, weekday: int) -> int:
    return _open_before(calendar, weekday, DAY)


@helper
def is_open(calendar: Record, wall: int) -> bool:
    day, slot = day_and_slot(calendar, wall)
    weekday = day % DAYS_A_WEEK
    return _open_before(calendar, weekday, slot + 1) > _open_before(calendar, weekday, slot)


@lean_kernel
def open_number(calendar: Record, wall: int) -> int:
    """The number of an open slot, in a count of them all; for a closed one, of the one before."""
    day, slot = day_and_slot(calendar, wall)
    week, weekday = divmod(day, DAYS_A_WEEK)
    number = week * calendar.week_slots - 1
    for earlier in range(weekday):
        number += open_slots(calendar, earlier)
    return number + _open_before(calendar, weekday, slot + 1)


@helper
def open_after(calendar: Record, wall: int, steps: int) -> int:
    """The time of the slot so many open ones after `wall`."""
    week, slot = divmod(open_number(calendar, wall) + steps, calendar.week_slots)
    weekday = 0
    while slot >= open_slots(calendar, weekday):
        slot -= open_slots(calendar, weekday)
        weekday += 1
    first = calendar.margins[weekday, BEFORE]
    if first + slot >= calendar.break_start:
        slot += max(calendar.break_stop - max(first, calendar.break_start), 0)
    start = calendar.day_start + (MONDAY + DAYS_A_WEEK * week + weekday) * DAY
    return start + (first + slot) * calendar.step + (wall - start) % calendar.step


@helper
def count_week(calendar: Record) -> None:
    """Bring `week_slots` up to date with the rest."""
    count = 0
    for weekday in range(DAYS_A_WEEK):
        count += open_slots(calendar, weekday)
    calendar.week_slots = count if count < DAYS_A_WEEK * (DAY // calendar.step) else 0


@helper
def never_close(calendar: Record) -> None:
    calendar.week_slots = calendar.closed_days = calendar.repeats = 0
    calendar.break_start = calendar.break_stop = 0
    for row in range(USUAL + 1):
        calendar.margins[row, BEFORE] = calendar.margins[row, AFTER] = 0


@helper
def steps_a_day(calendar: Record) -> int:
    """Slots on a usual open day; 0 if the calendar never closes."""
    return open_slots(calendar, USUAL) if calendar.week_slots else 0
