"""Readings from before the newest slot, and clocks that change for good."""

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, HOUR, WEEK
from stream_gnm.grid.alignment import keep_local
from stream_gnm.grid.calendar import from_utc, is_open_slot, open_steps, slot_time, steps_to, to_utc
from stream_gnm.grid.digests import (
    BETWEEN_LANDMARKS,
    EMPTY,
    FORGOTTEN,
    digest,
    digest_at,
    note_digest,
)
from stream_gnm.grid.gaps import fill_gap, forget_gaps
from stream_gnm.grid.records import (
    JUMP_STEPS,
    RECENT_SLOTS,
    Batch,
    Combine,
    Reason,
    set_aside,
)
from stream_gnm.grid.slots import anchor, close_slot, open_slot, write_sample
from stream_gnm.jit import helper

SET_BACK_RUN = (
    12  # late readings in a row, at odds with the history, that show a clock was set back
)
CONFLICT_WEIGHT = 4  # so many readings that agree with the history offset one that does not
MOST_CORRECTIONS = 3  # in a row; more look like a changed clock, and must not overwrite the history
UNPROVEN_SLOTS = 3  # slots after a long gap that may yet prove to be wrongly stamped


@helper
def _after_lone_stamp(grid: Record) -> bool:
    return grid.former_slot > 0 and grid.since_former <= UNPROVEN_SLOTS


@helper
def note_departure(grid: Record, clock_changed: bool) -> None:
    """Remember where the series stands, in case the stamps that take it away prove wrong."""
    if not _after_lone_stamp(grid):
        grid.former_time, grid.former_slot, grid.since_former = grid.latest, grid.slot, 0
        grid.clock_changed = clock_changed


@helper
def is_return(grid: Record, utc: int) -> bool:
    """Whether a stamp carries on from where the series stood before its stamps strayed."""
    steps = (utc - grid.former_time) // grid.calendar.step
    strayed = grid.clock_changed or _after_lone_stamp(grid)
    return strayed and utc > grid.former_time and steps <= grid.since_former + JUMP_STEPS


@helper
def _cycle_steps(calendar: Record) -> int:
    """Steps in a day, or for long steps in a week; 1 if that is not a handy whole number."""
    if calendar.week_slots:
        return calendar.week_slots
    cycle = WEEK if calendar.step >= HOUR else DAY
    if cycle % calendar.step or cycle // calendar.step > JUMP_STEPS:
        return 1
    return cycle // calendar.step


@helper
def change_clock(grid: Record, batch: Batch, advance: int, utc: int, value: float) -> None:
    """Take a reading's clock as the series' own. The models see only `advance` steps pass."""
    close_slot(grid, batch)
    calendar = grid.calendar
    if is_return(grid, utc):
        advance = grid.former_slot + round((utc - grid.former_time) / calendar.step) - grid.slot
        if calendar.week_slots and not grid.clock_changed:
            steps = steps_to(calendar, from_utc(calendar, batch.zone, utc))
            advance = open_steps(calendar, batch.zone, steps)
        if advance < 1:  # the models cannot go back, so they go on to the same point of the cycle
            advance = (advance - 1) % _cycle_steps(calendar) + 1
        grid.former_slot, grid.clock_changed = 0, False
    else:
        note_departure(grid, True)
    anchor(grid, batch.zone, utc)
    keep_local(calendar, batch.zone)
    calendar.repeats = 0
    open_slot(grid, batch, advance, 0, utc, value)
    forget_gaps(grid)


@helper
def _can_repair(grid: Record, steps: int, is_empty: bool) -> bool:
    """Whether one reading can stand for a whole slot that the models have already passed."""
    if grid.combine == Combine.RATE or not grid.sampled or not -JUMP_STEPS <= steps <= -grid.owed:
        return False
    if is_empty:
        return not (grid.combining and grid.combine == Combine.SUM)
    replaces = grid.combine == Combine.MEAN or grid.combine == Combine.LAST
    return (
        replaces and not grid.combining and grid.run_conflict <= MOST_CORRECTIONS * CONFLICT_WEIGHT
    )


@helper
def take_late(grid: Record, batch: Batch, steps: int, utc: int, value: float) -> None:
    """Repair the history `-steps` back, unless it has this reading or the clock was set back."""
    slot, digested = grid.slot + steps, digest(value)
    known = digest_at(grid, slot)
    if not grid.run_length or slot < grid.run_slot:
        grid.run_length, grid.run_conflict, grid.replaying = 0, 0, False
    elif slot == grid.run_slot and (grid.combining or known < EMPTY):
        set_aside(batch, Reason.DUPLICATE if grid.replaying else Reason.LATE)
        return
    grid.run_length += grid.run_length == 0 or slot > grid.run_slot
    grid.run_slot = slot

    if known == digested:
        grid.run_conflict, grid.replaying = max(grid.run_conflict - 1, 0), True
        set_aside(batch, Reason.DUPLICATE)
        return
    if known == FORGOTTEN or (known > EMPTY and -steps < RECENT_SLOTS):
        grid.run_conflict += CONFLICT_WEIGHT
    elif known != BETWEEN_LANDMARKS and -steps >= RECENT_SLOTS and grid.run_length > 1:
        grid.run_conflict += SET_BACK_RUN * CONFLICT_WEIGHT

    if known == EMPTY:
        fill_gap(grid, slot)
    back = open_steps(grid.calendar, batch.zone, steps)
    is_open = is_open_slot(grid.calendar, batch.zone, steps)
    undoes_jump = _after_lone_stamp(grid) and utc > grid.former_time and -steps > SET_BACK_RUN
    if grid.run_length >= SET_BACK_RUN and (
        grid.run_conflict >= SET_BACK_RUN * CONFLICT_WEIGHT or undoes_jump
    ):
        change_clock(grid, batch, grid.run_length, utc, value)
    elif known >= EMPTY and is_open and _can_repair(grid, back, known == EMPTY):
        note_digest(grid, slot, digested)
        time = to_utc(grid.calendar, batch.zone, slot_time(grid.calendar, steps))
        write_sample(grid, batch, back + grid.owed, time, value)
    else:
        set_aside(batch, Reason.DUPLICATE if grid.replaying and known < EMPTY else Reason.LATE)
