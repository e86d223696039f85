"""Inferring a series' opening hours and closed days from its gaps.

Time closes when it has been empty more regularly than missed readings would explain, and opens
again when its last few turns all had readings. Anything less leaves the calendar as it is.
"""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.grid.calendar import CALENDAR, GAPS, slot_wall
from stream_gnm.grid.gaps import (
    BREAK_AFTER,
    BREAK_BEFORE,
    DAYS,
    GAP,
    MISSING,
    SHORTEST_CLOSURE,
    SURVEY,
    UNKNOWN,
    find_day_start,
    read_gaps,
    survey_days,
)
from stream_gnm.grid.hours import AFTER, BEFORE, USUAL, count_week, day_and_slot, open_slots
from stream_gnm.jit import helper, lean_kernel, scratch

LAST_DAYS, LAST_WEEKS = 3, 2  # with readings in closed time, which open it
ODD_TURNS = 5  # one turn in so many may have a reading in time that is to close
ODDS = 6  # against luck, times the cube of the turns seen, since each review is another try
WEEK_STARTS = (0, 6)  # Monday and Sunday


@lean_kernel
def _revised(survey: Record, closed: int, recent: int, miss_rate: float, places: int) -> int:
    """How many slots of the margin or the day in hand should now be closed.

    `places` is how many slots might have been missed at every turn by luck.
    """
    turns, seen = survey.turns, survey.seen[: survey.turns]
    if not turns:
        return closed
    least = most = seen[0]
    for empty in seen[:recent]:
        least, most = min(least, empty), max(most, empty)
    scatter = most - least
    if turns >= recent and closed - most > scatter:
        return least
    if turns < LAST_WEEKS or least - closed <= scatter:
        return closed
    usual, odd = closed, 0
    for empty in seen:
        fewer = 0
        for other in seen:
            fewer += other < empty
        if fewer <= turns // ODD_TURNS and empty > usual:
            usual, odd = empty, fewer
    luck = places * miss_rate ** (turns - odd)
    for chosen in range(odd):
        luck *= (turns - chosen) / (chosen + 1)
    return usual if luck * ODDS * turns**3 <= usual - closed else closed


@helper
def _is_empty(survey: Record, ago: int) -> bool:
    return survey.days[ago, MISSING] == survey.a_day


@helper
def _take_up(survey: Record, weekday: int, column: int) -> None:
    """Take in hand a margin, on each such day with readings; for MISSING, the day as one slot."""
    first = 0 if weekday == USUAL else (survey.today - weekday) % DAYS_A_WEEK
    count = 0
    for ago in range(first, DAYS, 1 if weekday == USUAL else DAYS_A_WEEK):
        empty = survey.days[ago, column]
        if empty != UNKNOWN and (column == MISSING or not _is_empty(survey, ago)):
            survey.seen[count] = _is_empty(survey, ago) if column == MISSING else empty
            count += 1
    survey.turns = count


@helper
def _miss_rates(calendar: Record, survey: Record) -> tuple[float, float]:
    """The shares of open days, and of the others' open slots, that had no reading."""
    days = slots = 1.0
    missed_days = missed_slots = 0.5  # Jeffreys' prior
    for ago in range(DAYS):
        weekday, seen = (survey.today - ago) % DAYS_A_WEEK, survey.days[ago]
        if seen[MISSING] == UNKNOWN or not open_slots(calendar, weekday):
            continue
        days += 1
        if _is_empty(survey, ago):
            missed_days += 1
        elif seen[BEFORE] != UNKNOWN and seen[AFTER] != UNKNOWN:
            slots += open_slots(calendar, weekday)
            missed_slots += seen[MISSING]
            for side in (BEFORE, AFTER):
                missed_slots -= min(seen[side], calendar.margins[weekday, side])
            in_break = seen[BREAK_BEFORE] + seen[BREAK_AFTER]
            missed_slots -= min(max(in_break, 0), calendar.break_stop - calendar.break_start)
    return missed_days / days, missed_slots / slots


@helper
def _fit_margins(calendar: Record, survey: Record, miss_rate: float, side: int) -> None:
    """Revise the usual margin, which a weekday follows unless it shows one of its own."""
    margins, before = calendar.margins, calendar.margins[USUAL, side]
    _take_up(survey, USUAL, side)
    usual = _revised(survey, before, LAST_DAYS, miss_rate, survey.a_day // 2)
    margins[USUAL, side] = usual
    for weekday in range(DAYS_A_WEEK):
        own = usual if margins[weekday, side] == before else margins[weekday, side]
        places = DAYS_A_WEEK * survey.a_day // 2
        _take_up(survey, weekday, side)
        own = _revised(survey, own, LAST_WEEKS, miss_rate, places)
        differs = abs(own - usual) * calendar.step >= SHORTEST_CLOSURE
        margins[weekday, side] = own if differs else usual


@helper
def _fit_break(calendar: Record, survey: Record, miss_rate: float) -> None:
    middle, places = survey.in_break, survey.a_day // 2
    if not middle:
        return
    before = middle - calendar.break_start if calendar.break_stop else 0
    after = calendar.break_stop - calendar.break_start - before
    _take_up(survey, USUAL, BREAK_BEFORE)
    before = _revised(survey, before, LAST_DAYS, miss_rate, places)
    _take_up(survey, USUAL, BREAK_AFTER)
    after = _revised(survey, after, LAST_DAYS, miss_rate, places)
    is_long = (before + after) * calendar.step >= SHORTEST_CLOSURE
    calendar.break_start = is_long * (middle - before)
    calendar.break_stop = is_long * (middle + after)


@helper
def _fit_days(calendar: Record, survey: Record, miss_rate: float) -> None:
    closed_days = 0
    for weekday in range(DAYS_A_WEEK):
        _take_up(survey, weekday, MISSING)
        closed = calendar.closed_days >> weekday & 1
        recent = LAST_WEEKS if survey.turns > LAST_WEEKS else 1
        closed_days |= _revised(survey, closed, recent, miss_rate, DAYS_A_WEEK // 2) << weekday
    calendar.closed_days = closed_days


@helper
def _close_first_weekend(calendar: Record, survey: Record) -> None:
    """A weekend is so likely that one is enough, where the readings go by days."""
    goes_by_days = survey.a_day == 1 or open_slots(calendar, USUAL) < survey.a_day
    if not goes_by_days or survey.today not in WEEK_STARTS or _is_empty(survey, 3):
        return
    weekend = 0
    for ago in (1, 2):
        weekend |= 1 << (survey.today - ago) % DAYS_A_WEEK
        for earlier in range(ago, DAYS, DAYS_A_WEEK):
            is_known = earlier == ago or survey.days[earlier, MISSING] != UNKNOWN
            if is_known and not _is_empty(survey, earlier):
                return
    calendar.closed_days |= weekend


@helper
def _days_since_change(calendar: Record, survey: Record) -> int:
    """How many days ago the usual hours grew longer; DAYS if they have not."""
    for side in (BEFORE, AFTER):
        closed = calendar.margins[USUAL, side]
        _take_up(survey, USUAL, side)
        if closed and _revised(survey, closed, LAST_DAYS, 1.0, 1) < closed:
            turns = 0
            for ago in range(DAYS):
                turns += survey.days[ago, side] != UNKNOWN and not _is_empty(survey, ago)
                if turns == LAST_DAYS:
                    return ago
    return DAYS


@helper
def review_hours(grid: Record, zone: np.ndarray, steps: int) -> None:
    """Fit the hours to the gaps, the last of which ends so many steps after the newest slot."""
    calendar, log = grid.calendar, grid.gap_log
    now = slot_wall(calendar, zone, steps)
    room = scratch(GAPS, GAP)
    gaps = room[: read_gaps(grid, zone, room)]
    if not calendar.week_slots:
        calendar.day_start = find_day_start(gaps, now, calendar.step)
    survey = scratch(1, SURVEY)[0]
    slot = day_and_slot(calendar, now)[1]
    for _ in range(2):  # once more if the hours have changed, which voids what came before
        since = slot_wall(calendar, zone, max(log.since, 1) - grid.slot)
        survey_days(calendar, gaps, since, now, survey)
        ago = _days_since_change(calendar, survey)
        if ago == DAYS:
            break
        log.since = max(log.since, grid.slot + steps - slot - ago * survey.a_day)

    # First as if no reading were ever missed, which tells how many were.
    drafts, day_rate, slot_rate = scratch(1, CALENDAR), 0.0, 0.0
    draft = drafts[0]
    for _ in range(2):
        drafts[0] = calendar
        for side in range(2 if survey.a_day > 1 else 0):
            _fit_margins(draft, survey, slot_rate, side)
        _fit_break(draft, survey, slot_rate)
        _fit_days(draft, survey, day_rate)
        _close_first_weekend(draft, survey)
        day_rate, slot_rate = _miss_rates(draft, survey)
    count_week(draft)
    if open_slots(draft, USUAL):
        grid.calendar = draft
