"""The errors at each time of a season, over the usual error."""

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import fill

BINS = 64
MAIN, SHORT = range(2)  # a day, say, and a job that runs every few steps within it
SHORT_RATIO = 7.5  # by which a longer season must exceed a short one, to be the main one instead
SAME_PERIOD = 0.02
PRIOR_CYCLES, LEAST_RATE = 3, 0.05
_NUDGE = 0.01  # of a step, against rounding at a bin's edge

TABLE = np.dtype(
    [
        ("period", np.float64),
        ("phase", np.float64),  # in steps
        ("steps", np.int64),
        ("excess", np.float32, (BINS,)),  # the ratio less 1
    ]
)


@helper
def follow(tables: Array, row: Record) -> None:
    """Move the tables on to a row, and start one again if its season has changed."""
    main, strongest = row.main, row.periods[row.main]
    has_longer = main + 1 < MAX_SEASONS and row.periods[main + 1] > SHORT_RATIO * strongest
    if strongest <= BINS and has_longer:
        main += 1
    short = row.periods[0] if main > 0 and row.periods[0] <= BINS else 0.0
    for which, period in enumerate((row.periods[main], short)):
        table = tables[which]
        if abs(period - table.period) > SAME_PERIOD * period:
            table.steps = 0
            fill(table.excess, 0.0)
        table.period = period
        table.phase = (table.phase + row.advance) % period if period else 0.0


@helper
def _bin(table: Record, ahead: int) -> int:
    cycles = (table.phase + ahead + _NUDGE) / table.period
    return int((cycles - np.floor(cycles)) * min(int(table.period), BINS))


@helper
def at(table: Record, ahead: int) -> float:
    return 1 + table.excess[_bin(table, ahead)] if table.period else 1.0


@helper
def look_ahead(table: Record, path: Array) -> None:
    """Fill a path with the ratio at each coming step."""
    if table.period == 0:
        fill(path, 1.0)
        return
    bins = min(int(table.period), BINS)
    pace = bins / table.period
    place = (table.phase + _NUDGE) * pace
    for h in range(len(path)):
        place += pace
        while place >= bins:
            place -= bins
        path[h] = 1 + table.excess[np.uint32(place)]


@helper
def learn(table: Record, ratio: float) -> None:
    if table.period:
        table.steps += 1
        rate = max(1 / (table.steps / table.period + PRIOR_CYCLES), LEAST_RATE)
        rate *= min(BINS / table.period, 1.0)
        table.excess[_bin(table, 0)] += rate * (ratio - at(table, 0))
