"""The kernel that finds each reading's slot."""

import math

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, SECOND, YEAR
from stream_gnm.grid.alignment import advance_calendar, review_weekends, settle
from stream_gnm.grid.calendar import from_utc, steps_to
from stream_gnm.grid.inference import is_near, review_step
from stream_gnm.grid.late import SET_BACK_RUN, change_clock, is_return, note_departure, take_late
from stream_gnm.grid.records import JUMP_STEPS, Batch, Combine, Reason, set_aside
from stream_gnm.grid.slots import anchor, close_slot, join_slot, open_slot, restart
from stream_gnm.jit import helper, lean_kernel

EARLIEST, LATEST = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND  # the years 1 to 9999
SAMPLES_A_READING = 4  # at most: it and the one it confirms may each close a slot and open one
PLAINLY_NEAR = JUMP_STEPS // 2  # steps, within which no calendar makes a stamp a jump
# While the step is unknown: the longest first interval that is believed at once, and how many
# times the next interval a longer one may be.
LONGEST_FIRST_INTERVAL, FIRST_INTERVAL_RATIO = 2 * YEAR, 10


@helper
def _begin(grid: Record, batch: Batch, utc: int, value: float) -> None:
    restart(grid)
    grid.slot = 0
    anchor(grid, batch.zone, utc)
    open_slot(grid, batch, 1, 0, utc, value)


@helper
def _change_step(grid: Record, batch: Batch, step: int) -> None:
    close_slot(grid, batch)
    if grid.calendar.step and not is_near(grid.calendar.step, step):
        restart(grid)
        grid.slot, grid.former_slot, grid.clock_changed = 1, 0, False
        grid.crowded, grid.count, grid.combining = 0, 1, False
    grid.calendar.step, grid.calendar.weekdays = step, False
    anchor(grid, batch.zone, grid.latest)
    grid.since_anchor = 1


@helper
def _take(grid: Record, batch: Batch, utc: int, value: float) -> None:
    """Place a reading whose stamp is believed."""
    calendar = grid.calendar
    grid.repeats_values |= value == grid.latest_value
    if utc > grid.latest and not grid.step_given:
        step = review_step(grid, utc)
        if step != calendar.step:
            _change_step(grid, batch, step)
    steps, time = 0, from_utc(calendar, batch.zone, utc)
    if calendar.step:
        if calendar.step == DAY and not grid.step_given:
            review_weekends(grid, time)
        settle(grid, time)
        steps = steps_to(calendar, time)

    if steps > 0:
        close_slot(grid, batch)
        if steps > SET_BACK_RUN:
            note_departure(grid, False)
        advance_calendar(grid, steps, time)
        open_slot(grid, batch, steps, utc - grid.latest, utc, value)
    elif steps < 0:
        take_late(grid, batch, steps, utc, value)
    elif grid.replaying and utc <= grid.latest:
        set_aside(batch, Reason.DUPLICATE)
    else:
        join_slot(grid, batch, utc, value)


@helper
def _is_jump(grid: Record, utc: int) -> bool:
    calendar = grid.calendar
    if not calendar.step:
        return not 0 <= utc - grid.latest <= LONGEST_FIRST_INTERVAL
    if abs(utc - grid.latest) < PLAINLY_NEAR * calendar.step:  # spares the usual reading a division
        return False
    steps = steps_to(calendar, utc)
    if steps >= -JUMP_STEPS:
        return steps > JUMP_STEPS
    # Within the span already seen, it may be a replay, which takes more than one reading to tell.
    return grid.slot + steps < 1 or is_return(grid, utc)


@helper
def _confirms(grid: Record, utc: int) -> bool:
    """Whether a reading follows on from the one that waits."""
    after = utc - grid.waiting_time
    if not grid.waiting or after <= 0:
        return False
    if not grid.calendar.step:
        return (utc > grid.latest) == (grid.waiting_time > grid.latest)
    return after // grid.calendar.step <= JUMP_STEPS or (
        grid.waiting_time > grid.latest and after <= YEAR
    )


@helper
def _follows_new_clock(grid: Record, batch: Batch, next_utc: int) -> bool:
    """Place the reading that waited, if it jumped back or by over a year and so is no mere gap."""
    utc, value = grid.waiting_time, grid.waiting_value
    leap = utc - grid.latest
    if not grid.calendar.step:
        first_was_wrong = leap < 0 or leap > FIRST_INTERVAL_RATIO * (next_utc - utc)
        if first_was_wrong:
            _begin(grid, batch, utc, value)
        return first_was_wrong
    changed = not 0 < leap <= YEAR or (grid.clock_changed and is_return(grid, utc))
    if changed:
        change_clock(grid, batch, 1, utc, value)
    return changed


@helper
def _is_repeat(grid: Record, utc: int, value: float) -> bool:
    """Equal readings are one, unless stamps are truncated or they may be events to add up."""
    if utc != grid.latest or value != grid.latest_value or grid.shares_stamps:
        return False
    may_be_events = grid.repeats_values or grid.slot == grid.count == 1
    return not (grid.combine == Combine.SUM and may_be_events)


@helper
def _drop_waiting(grid: Record, batch: Batch) -> None:
    if grid.waiting:
        set_aside(batch, Reason.STRAY_TIMESTAMP)
        grid.waiting = False


@helper
def _is_among(value: float, values: np.ndarray) -> bool:
    for other in values:  # noqa: SIM110 (numba has no generators)
        if value == other:
            return True
    return False


@lean_kernel
def place(
    grids: np.ndarray,
    rows: np.ndarray,
    readings: tuple,
    missing: np.ndarray,
    batch_arrays: tuple,
) -> None:
    """Turn readings into samples and steps, which the cursor counts. Rows below 0 are skipped."""
    cursors, samples, steps, zone = batch_arrays
    batch = Batch(cursors[0], samples, steps, zone)
    micros, values, starts = readings
    for source, row in enumerate(rows):
        if row < 0:
            continue
        grid, utc, value = grids[row], micros[source], values[source]
        batch.cursor.row, batch.cursor.source, batch.cursor.heard = row, source, utc
        batch.cursor.start = starts[source] if source < len(starts) else 0
        if not math.isfinite(value):
            set_aside(batch, Reason.NOT_FINITE)
        elif _is_among(value, missing):
            set_aside(batch, Reason.MISSING)
        elif not EARLIEST <= utc < LATEST:
            set_aside(batch, Reason.BAD_TIMESTAMP)
        elif not grid.slot:
            _begin(grid, batch, utc, value)
        elif grid.sealed and utc <= grid.latest:
            set_aside(batch, Reason.OVERLAP)
        elif _is_repeat(grid, utc, value):
            set_aside(batch, Reason.DUPLICATE)
        elif not _is_jump(grid, utc):
            _drop_waiting(grid, batch)
            _take(grid, batch, utc, value)
        elif not _confirms(grid, utc):
            _drop_waiting(grid, batch)
            grid.waiting, grid.waiting_time, grid.waiting_value = True, utc, value
        else:
            grid.waiting = False
            if not _follows_new_clock(grid, batch, utc):
                _take(grid, batch, grid.waiting_time, grid.waiting_value)
            _take(grid, batch, utc, value)


@lean_kernel
def close(grids: np.ndarray, rows: np.ndarray, batch_arrays: tuple) -> None:
    """End the input of some series: sample their open slots, and give up on unconfirmed jumps."""
    cursors, samples, steps, zone = batch_arrays
    batch = Batch(cursors[0], samples, steps, zone)
    for row in rows:
        batch.cursor.row, batch.cursor.source, batch.cursor.heard = row, -1, grids[row].latest
        close_slot(grids[row], batch)
        _drop_waiting(grids[row], batch)
