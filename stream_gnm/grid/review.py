"""Reviewing a calendar before a reading that does not fit it is placed.

It is a kernel of its own, which `place` stops for: inside that one it takes minutes to compile.
"""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, WEEK
from stream_gnm.grid.alignment import keep_local
from stream_gnm.grid.calendar import CALENDAR, from_utc, open_steps, slot_wall, steps_to, to_utc
from stream_gnm.grid.closures import review_hours
from stream_gnm.grid.digests import EMPTY, digest_at
from stream_gnm.grid.gaps import forget_gaps
from stream_gnm.grid.hours import day_and_slot, is_open, never_close, steps_a_day
from stream_gnm.grid.months import follow_dates, is_monthly
from stream_gnm.grid.records import INTERVALS, RECENT_SLOTS, Batch
from stream_gnm.grid.slots import write_sample
from stream_gnm.jit import helper, lean_kernel, scratch

MOST_SAMPLES = RECENT_SLOTS  # that one review writes


@helper
def _review_dates(grid: Record, zone: np.ndarray, time: int) -> None:
    stamps = scratch(INTERVALS, np.int64)[: grid.interval_count + 2]
    stamps[0], stamps[1] = time, from_utc(grid.calendar, zone, grid.latest)
    for back in range(1, len(stamps) - 1):
        stamps[back + 1] = stamps[back] - grid.intervals[(grid.interval_count - back) % INTERVALS]
    follow_dates(grid.calendar, stamps)


@helper
def _has_stayed_open(calendar: Record, zone: np.ndarray, steps: int) -> bool:
    """Whether readings have gone on from one day's closed time into the next's."""
    before, now = slot_wall(calendar, zone, 0), slot_wall(calendar, zone, steps)
    is_next_day = day_and_slot(calendar, before)[0] < day_and_slot(calendar, now)[0]
    return steps == 1 and is_next_day and not (is_open(calendar, before) or is_open(calendar, now))


@helper
def _moves_seasons(old: Record, new: Record) -> bool:
    """Whether other hours spoil what the models have learned by more than starting again would."""
    if old.week_slots == new.week_slots:
        return False
    a_day = DAY // new.step
    same_days = (steps_a_day(old) or a_day) == (steps_a_day(new) or a_day)
    return not same_days or RECENT_SLOTS * new.step >= WEEK


@helper
def _recall(grid: Record, batch: Batch) -> None:
    """Have the models start again from their last readings, laid out on the new calendar.

    The grid knows their slots and the models their values, so these samples have none.
    """
    calendar, before, is_first = grid.calendar, 0, True
    for steps in range(1 - min(grid.slot, RECENT_SLOTS), 1):
        if digest_at(grid, grid.slot + steps) > EMPTY:
            place = open_steps(calendar, batch.zone, steps)
            moved = 1 if is_first else place - before
            time = to_utc(calendar, batch.zone, calendar.time + steps * calendar.step)
            sample = write_sample(grid, batch, max(moved, 1), time, np.nan)
            sample.clock_shift, sample.restart = min(moved - 1, 0), is_first
            before, is_first = place, False


@lean_kernel
def review(grids: np.ndarray, batch_arrays: tuple) -> None:
    """Review the series and the stamp at which the cursor has paused."""
    cursors, samples, step_rows, zone = batch_arrays
    batch = Batch(cursors[0], samples, step_rows, zone)
    grid, utc = grids[batch.cursor.row], batch.cursor.paused_at
    calendar, kept = grid.calendar, scratch(1, CALENDAR)
    time = from_utc(calendar, zone, utc)
    if is_monthly(calendar):
        _review_dates(grid, zone, time)
        return
    kept[0], steps = calendar, steps_to(calendar, time)
    if _has_stayed_open(calendar, zone, steps):
        never_close(calendar)
        forget_gaps(grid)
    else:
        review_hours(grid, zone, steps)
    keep_local(calendar, zone)
    if grid.sampled and _moves_seasons(kept[0], calendar):
        _recall(grid, batch)
