"""The times at which a series rests at one value, as a solar panel at night or a shop on Sunday.

Each slot of the day, and of the week, counts the cycles in a row through which the series rested.
Forecasts for a slot are pinned to the resting value if streaks of its length have held far more
often than chance would have it, which the zeros of a sparse count never do.
"""

import numpy as np

from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays, Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import fill

SLOTS = 96  # in a day, at most
STREAKS = (2, 8, 32)  # the least length of each grade of streak
GRADES = len(STREAKS) + 1  # grade 0 has none
RECORD = 1024  # slots that the record of each grade remembers
LEAK = 0.05  # a grade's streaks may break this share as often as a slot of any grade moves
LEAST_PROOF = 0.5  # breaks that it must have to spare, if the series mostly rests
NEAR = 0.002  # of the series' range, within which a reading may be at rest
EXACT = 0.8  # the share of such readings that, being equal, make the rest exact
REACH = 4  # mean deviations that a rest which is not exact may stray

REST = np.dtype(
    [
        ("day", np.float64),  # in steps; any main season stands for one
        ("votes", np.float64),  # for the value, by which another may replace it
        ("value", np.float64),
        ("previous", np.float64),  # reading
        ("centre", np.float64),  # of the readings near it
        ("deviation", np.float64),
        ("exactness", np.float64),
        ("near", np.int64),  # how many those are
        ("first_slot", np.int64),
        ("slot", np.int64),  # the one being watched, counted by the clock
        ("has_moved", np.bool_),  # in that slot
        ("is_doubted", np.bool_),
        ("is_trusted", np.uint8, (GRADES,)),
        ("tries", np.float32, (GRADES,)),
        ("breaks", np.float32, (GRADES,)),
        ("daily", np.uint8, (SLOTS,)),
        ("weekly", np.uint8, (DAYS_A_WEEK * SLOTS,)),
    ],
    align=True,
)


class Rests(Stage):
    """Pins the mean, the median and the intervals."""

    name = "rests"
    is_model = True

    def layout(self, setup: Setup) -> Layout:
        return {"rest": REST}

    def bind(self, setup: Setup, work: Arrays) -> None:
        shape, names = (setup.block_rows, -1, setup.horizon), ("mean", "median", "lower", "upper")
        self._paths = tuple(work[name].reshape(shape) for name in names)

    def step(self, block: Block) -> None:
        _step(block.rows, self.state["rest"], self._paths)


@helper
def _day(row: Record) -> float:
    """A seventh of a season that may be a week, or else the main one."""
    day = row.periods[row.main]
    for period in row.periods:
        if period > 0 and period % DAYS_A_WEEK == 0:
            day = period / DAYS_A_WEEK
    return day


@helper
def _slots(rest: Record) -> int:
    return min(int(rest.day), SLOTS)


@helper
def _slot_at(rest: Record, clock: int) -> int:
    return int((clock + 0.5) * _slots(rest) / rest.day)


@helper
def _start_over(rest: Record, reading: float) -> None:
    if rest.near > 1:
        for counts in (rest.daily[:], rest.weekly[:], rest.is_trusted[:]):
            fill(counts, 0)
        for counts in (rest.tries[:], rest.breaks[:]):
            fill(counts, 0.0)
    rest.value = rest.centre = reading
    rest.votes, rest.near = 0.0, 0


@helper
def _is_at_rest(rest: Record, row: Record) -> bool:
    """Follow the value that the series holds most, by Boyer and Moore's vote, and compare."""
    reading, is_repeat = row.reading, row.reading == rest.previous
    if abs(reading - rest.centre) > NEAR * (row.high - row.low):
        rest.votes -= DAYS_A_WEEK if is_repeat else 1
        if rest.votes > 0:
            return False
        _start_over(rest, reading)
    # So a day of rest outlasts six of work.
    rest.votes = min(rest.votes + DAYS_A_WEEK + 1, (DAYS_A_WEEK + 1) * rest.day)
    if is_repeat and rest.exactness <= EXACT:
        rest.value = reading
    rest.near += 1
    rate = 1 / min(rest.near, SLOTS)
    rest.centre += rate * (reading - rest.centre)
    rest.deviation += rate * (abs(reading - rest.centre) - rest.deviation)
    rest.exactness += rate * ((reading == rest.value) - rest.exactness)
    return reading == rest.value or rest.exactness <= EXACT


@helper
def _is_daily(rest: Record, slot: int) -> bool:
    """Whether a slot has rested for a week of days, or on each of the few so far."""
    watched = (rest.slot - rest.first_slot) // _slots(rest)
    return rest.daily[slot % _slots(rest)] >= min(max(watched, STREAKS[0] + 1), DAYS_A_WEEK)


@helper
def _grade(rest: Record, slot: int) -> int:
    slots, grade = _slots(rest), 0
    daily, weekly = rest.daily[slot % slots], rest.weekly[slot % (DAYS_A_WEEK * slots)]
    streak = daily if _is_daily(rest, slot) else weekly
    for least in STREAKS:
        grade += streak >= least
    return grade


@helper
def _keep_record(rest: Record, grade: int) -> None:
    """A grade is trusted on its own record, helped by that of shorter streaks."""
    rest.tries[grade] += 1
    rest.breaks[grade] += rest.has_moved
    tries = breaks = proof = 0.0
    for g in range(GRADES):
        rest.tries[g] *= 1 - 1 / RECORD
        rest.breaks[g] *= 1 - 1 / RECORD
        tries, breaks = tries + rest.tries[g], breaks + rest.breaks[g]
    for g in range(1, GRADES):
        proof = max(proof, 0.0) + LEAK * rest.tries[g] * breaks / tries - rest.breaks[g]
        rest.is_trusted[g] = proof > LEAST_PROOF * (1 - breaks / tries)


@helper
def _close_slot(rest: Record) -> None:
    slots = _slots(rest)
    of_day, of_week = rest.slot % slots, rest.slot % (DAYS_A_WEEK * slots)
    _keep_record(rest, _grade(rest, rest.slot))
    if rest.has_moved and _is_daily(rest, rest.slot):  # an earlier dawn holds for every weekday
        for day in range(DAYS_A_WEEK):
            rest.weekly[of_day + day * slots] = 0
    rest.daily[of_day] = 0 if rest.has_moved else min(rest.daily[of_day] + 1, STREAKS[-1])
    rest.weekly[of_week] = 0 if rest.has_moved else min(rest.weekly[of_week] + 1, STREAKS[-1])


@helper
def _watch(rest: Record, row: Record) -> None:
    is_at_rest, slot = _is_at_rest(rest, row), _slot_at(rest, row.clock)
    if rest.near == 1:  # most series never come back to a value, and pay no more than this
        rest.first_slot = slot
    elif slot != rest.slot:
        _close_slot(rest)
    rest.has_moved = not is_at_rest or (rest.has_moved and slot == rest.slot)
    rest.slot = slot
    is_settling = 2 * abs(row.reading - rest.centre) <= abs(rest.previous - rest.centre)
    disagrees = not (is_at_rest or is_settling)  # which a late dusk does not
    rest.is_doubted = disagrees and rest.is_trusted[_grade(rest, slot)] > 0
    rest.previous = row.reading


@helper
def _pin(rest: Record, clock: int, paths: tuple, i: int) -> None:
    is_exact = rest.exactness > EXACT
    low = rest.value if is_exact else rest.centre - REACH * rest.deviation
    high = rest.value if is_exact else rest.centre + REACH * rest.deviation
    known_slot, is_pinned, is_doubted = -1, False, rest.is_doubted
    for h in range(paths[0].shape[2]):
        slot = _slot_at(rest, clock + h + 1)
        if slot != known_slot:
            known_slot, is_pinned = slot, rest.is_trusted[_grade(rest, slot)] > 0
        is_doubted &= is_pinned  # a reading that disagrees speaks only of the present rest
        if is_doubted or not is_pinned:
            continue
        for path in paths:
            for level in range(path.shape[1]):
                path[i, level, h] = min(max(path[i, level, h], low), high)


@lean_kernel
def _step(rows: Array, rests: Array, paths: tuple) -> None:
    for i in range(len(rows)):
        row, rest, day = rows[i], rests[rows[i].series], _day(rows[i])
        if day == 0:
            continue
        if day != rest.day:
            rest.day = day
            _start_over(rest, row.reading)
        _watch(rest, row)
        trusted = 0
        for grade in range(GRADES):
            trusted += rest.is_trusted[grade]
        if trusted:
            _pin(rest, row.clock, paths, i)
