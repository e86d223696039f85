"""The seasonal naive forecast of a running total, whose increases repeat and whose values do not.

ŷ(h) = y[t] + mean over k of (y[t + h - km] - y[t - km])
"""

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import fill

CHECKS = 8  # points of each cycle, which must not fall
CYCLES = 7  # at most, over which increases are averaged


@helper
def cycles_rising(history: Array, row: Record) -> int:
    """For how many whole cycles the series has risen and not fallen; 0 if under two."""
    newest, checked = row.end - 1, 0
    later = history[newest]
    while checked < CYCLES * CHECKS and row.lag > 0:
        back = round((checked + 1) * row.lag / CHECKS)
        if back >= row.known or history[newest - back] > later:
            break
        later, checked = history[newest - back], checked + 1
    return checked // CHECKS if checked >= 2 * CHECKS and later < history[newest] else 0


@helper
def repeat_increases(history: Array, row: Record, cycles: int, path: Array) -> None:
    fill(path, row.value)
    lag = round(row.lag)
    for cycle in range(1, cycles + 1):
        then = history[row.end - 1 - round(cycle * row.lag) :]
        for h in range(min(len(path), lag - 1)):
            path[h] += row.unit * (then[h + 1] - then[0]) / cycles
    whole = history[row.end - 1] - history[row.end - 1 - round(cycles * row.lag)]
    for h in range(lag - 1, len(path)):
        path[h] = (path[h - lag] if h >= lag else row.value) + row.unit * whole / cycles
