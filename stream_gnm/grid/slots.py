"""Filling slots: combining the readings that share one, and sampling them for the models."""

import math

import numpy as np

from stream_gnm.core.kinds import Hint, Kind
from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY, HOUR, SECOND
from stream_gnm.grid import angles, counters
from stream_gnm.grid.calendar import from_utc, mean_step_seconds, to_utc, utc_offset
from stream_gnm.grid.digests import digest, note_digest, note_gap
from stream_gnm.grid.hours import steps_a_day
from stream_gnm.grid.months import move_to
from stream_gnm.grid.records import MANY_READINGS, Batch, Combine, Reason, count_bits, set_aside
from stream_gnm.jit import helper
from stream_gnm.jit.angles import is_angle, wrap

NO_FLOOR = -np.finfo(np.float64).max  # under -inf, a series may yet be held above zero

# A slot waits for more readings once so many of the last slots, given as bits, have had several.
# One reading stands fairly for a mean, but not for a sum, which so waits more readily.
CROWDING, SUM_CROWDING = (3, 0b1111), (2, 0b1111_1111)
FIRST_SLOTS = 2  # of a grid; one of them with many readings is enough


@helper
def write_sample(grid: Record, batch: Batch, advance: int, time: int, value: float) -> Record:
    sample = batch.samples[batch.cursor.samples]
    batch.cursor.samples += 1
    sample.row = batch.cursor.row
    sample.time = time
    sample.advance = advance
    sample.value = value
    sample.step_seconds = mean_step_seconds(grid.calendar)
    sample.clock_shift = 0
    sample.floor = max(grid.floor, 0.0) if grid.combine == Combine.RATE else grid.floor
    sample.ceiling = grid.ceiling
    sample.kind = grid.kind
    if is_angle(grid.kind):
        sample.floor, sample.ceiling = NO_FLOOR, np.inf
        sample.value = angles.near(grid.angle.last, value) if advance < 0 else value
    sample.restart = False
    sample.held = grid.held
    sample.steps_a_day = steps_a_day(grid.calendar)
    return sample


@helper
def _as_reported(grid: Record, value: float) -> float:
    if not is_angle(grid.kind):
        return value
    is_reading = grid.count == 1 and angles.is_on_dial(grid.latest_value)
    return grid.latest_value if is_reading else wrap(value, grid.kind)


@helper
def _doubted_total(grid: Record) -> float:
    counter = grid.counter
    is_likely = counter.believed or counter.hint == Hint.STRONG
    return counter.first if counter.unsettled and is_likely else -np.inf


@helper
def sample_slot(grid: Record, batch: Batch) -> None:
    """Tell the models the newest slot's value: as a step the first time, then as a repair."""
    calendar, cursor = grid.calendar, batch.cursor
    is_rate = grid.combine == Combine.RATE
    if grid.weight == 0 or (is_rate and not grid.counter.believed):
        return
    value = grid.total / grid.weight if is_rate or grid.combine == Combine.MEAN else grid.total
    if not math.isfinite(value):
        set_aside(batch, Reason.NOT_FINITE)
        return
    timestamp = to_utc(calendar, batch.zone, calendar.time)
    sample = write_sample(grid, batch, grid.owed if grid.sampled else 1, timestamp, value)
    if sample.advance == 0:
        return

    offset = utc_offset(batch.zone, timestamp)
    if calendar.week_slots:
        sample.clock_shift = -calendar.repeats if grid.sampled else 0
    elif offset != grid.utc_offset and grid.sampled and 0 < calendar.step <= HOUR:
        sample.clock_shift = round((offset - grid.utc_offset) / calendar.step)
    sample.restart = grid.restart

    step = batch.steps[cursor.steps]
    cursor.steps += 1
    step.row, step.source, step.heard = cursor.row, cursor.source, cursor.heard
    step.timestamp = timestamp
    step.value = _as_reported(grid, value)
    step.step_seconds = calendar.step / SECOND if calendar.step else np.nan
    step.is_rate = is_rate or grid.sent_as_rate
    step.doubted_total = _doubted_total(grid)
    step.held = grid.held
    step.advance = grid.owed if grid.sampled else 0
    step.calendar = calendar
    grid.owed, grid.utc_offset, grid.sampled, grid.restart = 0, offset, True, False


@helper
def close_slot(grid: Record, batch: Batch) -> None:
    if grid.owed:
        sample_slot(grid, batch)


@helper
def restart(grid: Record) -> None:
    """Have the next sample void all that the models have learned."""
    grid.restart = grid.restart or grid.sampled
    grid.sampled = False


@helper
def anchor(grid: Record, zone: np.ndarray, utc: int) -> None:
    """Lay the grid so that its newest slot is at a reading's stamp."""
    calendar = grid.calendar
    # Dates stamped at UTC midnight are plain dates, whatever the zone.
    calendar.local = calendar.step >= DAY and utc % DAY != 0
    move_to(calendar, from_utc(calendar, zone, utc))
    grid.phase_x, grid.phase_y, grid.since_anchor = 0.0, 0.0, 0


@helper
def _follow_counter_name(grid: Record) -> None:
    """Turn from a rate to the readings themselves or back, if the evidence has."""
    if grid.counter.believed != (grid.combine == Combine.RATE):
        gauge = Combine.LAST.value if grid.held else Combine.MEAN.value
        grid.combine = Combine.RATE.value if grid.counter.believed else gauge
        grid.kind = Kind.COUNTER.value if grid.counter.believed else grid.plain_kind
        restart(grid)


@helper
def _follow_angle_name(grid: Record, value: float) -> None:
    """Readings so far were unwrapped or as good as, so only ceasing to be an angle voids them."""
    was_angle = is_angle(grid.kind)
    if angles.judge(grid, value) == was_angle:
        return
    if was_angle:
        grid.kind = grid.plain_kind
        restart(grid)
    else:
        angles.begin(grid, grid.latest_value if grid.sampled else value)


@helper
def _count(grid: Record, batch: Batch, elapsed: int, value: float) -> None:
    """Add a counter's increase to the slot, if it has one that can be believed."""
    increase = counters.increase(grid, batch.cursor.start, elapsed, value)
    if math.isnan(increase):
        set_aside(batch, Reason.COUNTER_START)
    else:
        grid.total += increase
        grid.weight += elapsed / SECOND


@helper
def _combine(grid: Record, batch: Batch, value: float, in_order: bool) -> None:
    """Add to the slot a reading of anything but a counter."""
    if is_angle(grid.kind):
        if grid.angle.hint and not angles.is_on_dial(value):  # a code, as for a variable wind
            set_aside(batch, Reason.MISSING)
            return
        value = angles.unwrap(grid, value)
    if grid.weight == 0:
        grid.total = value
    elif grid.combine == Combine.MAX:
        grid.total = max(grid.total, value)
    elif grid.combine == Combine.MIN:
        grid.total = min(grid.total, value)
    elif grid.combine == Combine.LAST:
        grid.total = value if in_order else grid.total
    else:
        grid.total += value
    grid.weight += 1


@helper
def _review_crowding(grid: Record) -> None:
    """Decide whether the slot that opens should wait for more readings."""
    enough, window = SUM_CROWDING if grid.combine == Combine.SUM else CROWDING
    follows_a_first_slot = 1 < grid.since_anchor <= 1 + FIRST_SLOTS
    lately = count_bits(grid.crowded & window)
    if lately >= enough or (follows_a_first_slot and grid.count >= MANY_READINGS):
        grid.combining = True
    elif not lately:
        grid.combining = False


@helper
def open_slot(
    grid: Record, batch: Batch, advance: int, elapsed: int, utc: int, value: float
) -> None:
    """Start the slot where the calendar now stands, `advance` steps and `elapsed` time on."""
    if advance > 1:
        note_gap(grid, advance)
    grid.slot += advance
    grid.owed += advance
    note_digest(grid, grid.slot, digest(value))
    grid.since_anchor += 1
    grid.since_former += 1
    grid.run_length, grid.replaying, grid.sealed = 0, False, False

    _review_crowding(grid)
    grid.crowded <<= 1
    grid.count = 1

    if elapsed <= 0:
        counters.begin(grid.counter, value)
    elif grid.counter.hint:
        counters.weigh(grid.counter, grid.latest_value, value, elapsed)
        _follow_counter_name(grid)
    if grid.angle.hint:
        _follow_angle_name(grid, value)

    grid.total, grid.weight = 0.0, 0.0
    if grid.combine != Combine.RATE:
        _combine(grid, batch, value, True)
    elif elapsed > 0:
        _count(grid, batch, elapsed, value)
    else:
        set_aside(batch, Reason.COUNTER_START)
    grid.latest, grid.latest_value, grid.latest_start = utc, value, batch.cursor.start
    if not grid.combining:
        sample_slot(grid, batch)


@helper
def join_slot(grid: Record, batch: Batch, utc: int, value: float) -> None:
    """Add another reading to the newest slot."""
    in_order = utc >= grid.latest
    if grid.counter.hint and utc > grid.latest:
        counters.weigh(grid.counter, grid.latest_value, value, utc - grid.latest)
    if grid.angle.hint and not is_angle(grid.kind):
        _follow_angle_name(grid, value)
    if grid.combine != Combine.RATE:
        _combine(grid, batch, value, in_order)
    elif not in_order or (utc == grid.latest and value < grid.latest_value):
        set_aside(batch, Reason.LATE)
        return
    else:
        _count(grid, batch, utc - grid.latest, value)
    grid.count += 1
    grid.crowded |= 1
    if in_order:
        grid.shares_stamps |= utc == grid.latest
        grid.latest, grid.latest_value, grid.latest_start = utc, value, batch.cursor.start
    if not (grid.combining and grid.owed):
        sample_slot(grid, batch)
