"""The log of a series' long gaps, and what it says of each of the last days."""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, DAYS_A_WEEK, HOUR, SECOND, WEEK
from stream_gnm.grid.calendar import GAPS, is_open_slot, open_steps, slot_wall
from stream_gnm.grid.hours import AFTER, BEFORE, day_and_slot
from stream_gnm.grid.records import Combine
from stream_gnm.jit import helper

SHORTEST_CLOSURE = HOUR
DAYS = 6 * DAYS_A_WEEK  # of evidence, at most
# A day's evidence is its empty slots: BEFORE its first reading, AFTER its last, either side of the
# middle of a break, and in all.
BREAK_BEFORE, BREAK_AFTER, MISSING = range(AFTER + 1, AFTER + 4)
COLUMNS, UNKNOWN = MISSING + 1, -1
NIGHTS_TRIED = 8  # the newest gaps, in one of which days may start
CLEARLY_MORE = 1.25
SHORTEST_NIGHT, MOST_VOTES = 4 * HOUR, 3

GAP = np.dtype([("first", np.int64), ("last", np.int64)])
SURVEY = np.dtype(
    [
        ("days", np.int64, (DAYS, COLUMNS)),  # from today back
        ("today", np.int64),  # as a day of the week
        ("a_day", np.int64),  # slots
        ("in_break", np.int64),  # a slot
        ("turns", np.int64),  # of the margin or the day in hand
        ("seen", np.int64, DAYS),  # its empty slots at each, newest first
    ]
)


@helper
def forget_gaps(grid: Record) -> None:
    log = grid.gap_log
    log.count, log.since, log.runs_on, log.rise = 0, grid.slot, 0, 0.0
    log.morning_slot, log.morning_value = grid.slot, grid.latest_value


@helper
def _age(grid: Record, kept: int) -> int:
    """Slots from one in the log, which keeps only the low bits of its number, to the newest."""
    return int(np.int32(grid.slot - kept))


@helper
def log_gap(grid: Record, steps: int) -> bool:
    """Note the slots that the next `steps` pass over, if they may be closed time."""
    log = grid.gap_log
    if (steps - 1) * grid.calendar.step < SHORTEST_CLOSURE:
        return False
    place = log.count % GAPS
    if log.count >= GAPS:
        log.since = max(log.since, grid.slot - _age(grid, log.last[place]) + 1)
    log.first[place], log.last[place] = grid.slot + 1, grid.slot + steps - 1
    log.count += 1
    return True


@helper
def _runs_on(grid: Record, steps: int, value: float) -> bool:
    """Whether the value keeps a steady course through the nights, as a filling tank does.

    Such nights are not closed but unobserved, and skipping them would make a line into stairs.
    """
    log = grid.gap_log
    if steps * grid.calendar.step > SHORTEST_NIGHT:
        rise = value - log.morning_value
        of_rise = (value - grid.latest_value) / rise  # the night's shares
        of_time = steps / (grid.slot + steps - log.morning_slot)
        is_steady = rise * log.rise > 0 and of_time / 2 < of_rise < 1
        log.runs_on = min(log.runs_on + 1, MOST_VOTES) if is_steady else max(log.runs_on - 1, 0)
        log.morning_slot, log.morning_value, log.rise = grid.slot + steps, value, rise
    return log.runs_on > 0


@helper
def note_arrival(grid: Record, zone: np.ndarray, steps: int, value: float) -> bool:
    """Log the gap before a reading so many steps on. Returns whether the hours are in doubt."""
    calendar = grid.calendar
    if grid.step_given or grid.held or DAY % calendar.step or calendar.step < SECOND:
        return False
    has_gap = log_gap(grid, steps)
    may_get_nights = calendar.step < DAY and not calendar.week_slots
    if may_get_nights and grid.combine != Combine.RATE and _runs_on(grid, steps, value):
        return False
    if not is_open_slot(calendar, zone, steps):
        return True
    return has_gap and open_steps(calendar, zone, steps) > 1


@helper
def fill_gap(grid: Record, slot: int) -> None:
    """Take a gap as open up to a late reading, since a backfill comes in order."""
    log = grid.gap_log
    for place in range(min(log.count, GAPS)):
        if _age(grid, log.last[place]) <= grid.slot - slot <= _age(grid, log.first[place]):
            log.first[place] = slot + 1


@helper
def read_gaps(grid: Record, zone: np.ndarray, gaps: np.ndarray) -> int:
    """Fill in the wall times of each gap's first and last slots, newest first, and count them."""
    log, count = grid.gap_log, 0
    for back in range(1, min(log.count, GAPS) + 1):
        place = (log.count - back) % GAPS
        first, last = _age(grid, log.first[place]), _age(grid, log.last[place])
        if last <= first and last * grid.calendar.step < DAYS * DAY:
            gaps[count].first = slot_wall(grid.calendar, zone, -first)
            gaps[count].last = slot_wall(grid.calendar, zone, -last)
            count += 1
    return count


@helper
def _nights_at(gaps: np.ndarray, time: int) -> int:
    """On how many days a time of day fell in a gap."""
    count = 0
    for gap in gaps:
        count += (gap.last - time) // DAY - (gap.first - 1 - time) // DAY
    return count


@helper
def find_day_start(gaps: np.ndarray, wall: int, step: int) -> int:
    """Half a step before the slot at midnight, or before one that is more often in a gap."""
    start = wall if step == DAY else wall % step
    most = CLEARLY_MORE * _nights_at(gaps, start)
    for gap in gaps[: 0 if step == DAY else NIGHTS_TRIED]:
        middle = gap.first + (gap.last - gap.first) // step // 2 * step
        nights = _nights_at(gaps, middle)
        if nights > most:
            start, most = middle, nights
    noon = DAY // 2  # a day has the date of its middle
    return (start - step // 2 + noon) % DAY - noon


@helper
def find_break(calendar: Record, gaps: np.ndarray) -> int:
    """A slot in the day's break, or in the newest gap that may be one; 0 if there is none."""
    if calendar.break_stop:
        return (calendar.break_start + calendar.break_stop) // 2
    for gap in gaps:
        start_day, start = day_and_slot(calendar, gap.first - calendar.step)
        end_day, end = day_and_slot(calendar, gap.last + calendar.step)
        if start_day == end_day:
            return (start + end + 1) // 2
    return 0


@helper
def _note_empty(survey: Record, seen: np.ndarray, first: int, stop: int) -> None:
    """Add a run of empty slots to a day's evidence."""
    seen[MISSING] += stop - first
    if first == 0:
        seen[BEFORE] = stop
    if stop == survey.a_day:
        seen[AFTER] = stop - first
    if first <= survey.in_break < stop:
        is_inside = first > 0 and stop < survey.a_day
        seen[BREAK_BEFORE] = survey.in_break - first if is_inside else UNKNOWN
        seen[BREAK_AFTER] = stop - survey.in_break if is_inside else UNKNOWN


@helper
def _fill(seen: np.ndarray, evidence: int) -> None:
    for column in range(COLUMNS):
        seen[column] = evidence


@helper
def survey_days(calendar: Record, gaps: np.ndarray, since: int, now: int, survey: Record) -> None:
    """Gather the evidence of today and of each day before, as it was seen `since` a time."""
    today, slot = day_and_slot(calendar, now)
    first_day, first_slot = day_and_slot(calendar, since)
    days, watched = survey.days, min(today - first_day + 1, DAYS)
    survey.today, survey.a_day = today % DAYS_A_WEEK, DAY // calendar.step
    survey.in_break = find_break(calendar, gaps)
    for ago in range(DAYS):
        _fill(days[ago], 0 if ago < watched else UNKNOWN)
    for gap in gaps:
        start_day, start = day_and_slot(calendar, gap.first)
        end_day, end = day_and_slot(calendar, gap.last)
        for day in range(max(start_day, today - watched + 1), min(end_day, today) + 1):
            first = start if day == start_day else 0
            stop = end + 1 if day == end_day else survey.a_day
            if gap.last - gap.first >= WEEK - DAY and stop - first == survey.a_day:
                _fill(days[today - day], UNKNOWN)  # an outage says nothing of the week
            else:
                _note_empty(survey, days[today - day], first, stop)
    if first_slot and 0 <= today - first_day < DAYS:
        oldest = days[today - first_day]
        oldest[BEFORE] = UNKNOWN
        if first_slot > survey.in_break:
            oldest[BREAK_BEFORE] = oldest[BREAK_AFTER] = UNKNOWN
    days[0, AFTER] = UNKNOWN
    if slot < survey.in_break:
        days[0, BREAK_BEFORE] = days[0, BREAK_AFTER] = UNKNOWN
