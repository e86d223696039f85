"""The kernel that finds each reading's slot."""

import math

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, SECOND, YEAR
from stream_gnm.grid.alignment import advance_calendar, misses_its_date, settle
from stream_gnm.grid.calendar import from_utc, open_steps, steps_to
from stream_gnm.grid.gaps import SHORTEST_CLOSURE, forget_gaps, log_gap, note_arrival
from stream_gnm.grid.hours import is_open, never_close
from stream_gnm.grid.inference import is_near, note_interval, review_step
from stream_gnm.grid.late import SET_BACK_RUN, change_clock, is_return, note_departure, take_late
from stream_gnm.grid.months import is_monthly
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
    forget_gaps(grid)
    if not grid.step_given:
        never_close(grid.calendar)
    anchor(grid, batch.zone, utc)
    open_slot(grid, batch, 1, 0, utc, value)


@helper
def _change_step(grid: Record, batch: Batch, step: int, utc: int) -> None:
    close_slot(grid, batch)
    if grid.calendar.step and not is_near(grid.calendar.step, step):
        restart(grid)
        grid.slot, grid.former_slot, grid.clock_changed = 1, 0, False
        grid.crowded, grid.count, grid.combining = 0, 1, False
    grid.calendar.step = step
    never_close(grid.calendar)
    forget_gaps(grid)
    anchor(grid, batch.zone, grid.latest)
    grid.since_anchor = 1
    log_gap(grid, round((utc - grid.latest) / step))


@helper
def _last_open(calendar: Record, steps: int) -> int:
    """Where closed days are given, their readings count for the day before."""
    while steps and not is_open(calendar, calendar.time + steps * calendar.step):
        steps -= 1
    return steps


@helper
def _take(grid: Record, batch: Batch, utc: int, value: float) -> None:
    """Place a reading whose stamp is believed."""
    calendar = grid.calendar
    grid.repeats_values |= value == grid.latest_value
    if utc > grid.latest:
        note_interval(grid, utc)
        step = calendar.step if grid.step_given else review_step(grid, utc)
        if step != calendar.step:
            _change_step(grid, batch, step, utc)
    steps, time = 0, from_utc(calendar, batch.zone, utc)
    if calendar.step:
        settle(grid, time)
        steps = steps_to(calendar, time)
        if grid.step_given and calendar.week_slots:
            steps = _last_open(calendar, steps)

    if steps > 0:
        close_slot(grid, batch)
        # The grid numbers all its slots, but the models see only the open ones. A reading in
        # closed time takes a step too, at which the seasons stand still.
        advance = open_steps(calendar, batch.zone, steps) if calendar.week_slots else steps
        calendar.repeats = max(1 - advance, 0)
        grid.owed -= steps - max(advance, 1)
        if advance > SET_BACK_RUN:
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
def _pauses(grid: Record, batch: Batch, utc: int, value: float) -> bool:
    """Whether the calendar must be reviewed before a stamp is taken. Each is reviewed once."""
    calendar, cursor = grid.calendar, batch.cursor
    is_plain = calendar.step < DAY and not calendar.week_slots
    if cursor.paused or not calendar.step or (is_plain and utc - grid.latest < SHORTEST_CLOSURE):
        cursor.paused = False
        return False
    time = from_utc(calendar, batch.zone, utc)
    steps = steps_to(calendar, time)
    if steps > 0 and is_monthly(calendar):
        cursor.paused = misses_its_date(grid, steps, time)
    elif steps > 0:
        cursor.paused = note_arrival(grid, batch.zone, steps, value)
    if cursor.paused:
        cursor.paused_at = utc
        close_slot(grid, batch)
    return cursor.paused


@helper
def _is_jump(grid: Record, zone: np.ndarray, utc: int) -> bool:
    calendar = grid.calendar
    if not calendar.step:
        return not 0 <= utc - grid.latest <= LONGEST_FIRST_INTERVAL
    if abs(utc - grid.latest) < PLAINLY_NEAR * calendar.step:  # spares the usual reading a division
        return False
    steps = steps_to(calendar, utc)
    if steps >= -JUMP_STEPS:
        return open_steps(calendar, zone, steps) > JUMP_STEPS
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
def _count_believed(grid: Record, batch: Batch, utc: int, value: float) -> int:
    """How many readings to take: none if this one jumps, two if it confirms one that did."""
    if batch.cursor.paused:  # the review may have changed what counts as a jump
        return 1 + grid.waiting
    if not _is_jump(grid, batch.zone, utc):
        _drop_waiting(grid, batch)
        return 1
    if _confirms(grid, utc):
        grid.waiting = not _follows_new_clock(grid, batch, utc)
        return 1 + grid.waiting
    _drop_waiting(grid, batch)
    grid.waiting, grid.waiting_time, grid.waiting_value = True, utc, value
    return 0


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
) -> bool:
    """Turn readings into samples and steps, which the cursor counts. Rows below 0 are skipped.

    Returns whether it has paused for `review`, after which it must be called again.
    """
    cursors, samples, steps, zone = batch_arrays
    batch = Batch(cursors[0], samples, steps, zone)
    micros, values, starts = readings
    for source in range(batch.cursor.source, len(rows)):
        row = rows[source]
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
        else:
            for _ in range(_count_believed(grid, batch, utc, value)):
                stamp = grid.waiting_time if grid.waiting else utc
                reading = grid.waiting_value if grid.waiting else value
                if _pauses(grid, batch, stamp, reading):
                    return True
                grid.waiting = False
                _take(grid, batch, stamp, reading)
    return False


@lean_kernel
def close(grids: np.ndarray, rows: np.ndarray, batch_arrays: tuple) -> None:
    """End the input of some series: sample their open slots, and give up on unconfirmed jumps."""
    cursors, samples, steps, zone = batch_arrays
    batch = Batch(cursors[0], samples, steps, zone)
    for row in rows:
        batch.cursor.row, batch.cursor.source, batch.cursor.heard = row, -1, grids[row].latest
        close_slot(grids[row], batch)
        _drop_waiting(grids[row], batch)
