"""What the time grid tells the ensemble: readings that have found their slot."""

import numpy as np

from stream_gnm.jit import lean_kernel

TICK = np.dtype(
    [
        ("row", np.int64),  # the series' place in the state arrays
        # Steps since the series' newest slot. A positive one gives a forecast row; 0 or less
        # repairs the history that many steps back and gives none. A series' first tick has 1.
        ("advance", np.int64),
        ("value", np.float64),  # finite; NaN, from `arrange` alone, repeats the last reading
        ("step_seconds", np.float64),  # 0 while unknown; the mean length for months and weekdays
        ("clock_shift", np.int64),  # steps by which local time jumped since the previous tick
        ("floor", np.float64),  # bounds on the forecast; infinite where there are none
        ("ceiling", np.float64),
        ("restart", np.bool_),  # the step changed, so all that was learned is void
        ("held", np.bool_),  # the value stood still through the gap before this tick
        ("weekdays", np.bool_),  # the grid skips weekends, so a week is five steps
    ],
    align=True,
)

LONGEST_HOLD = 2048  # steps of a held value that are learned one by one
_WORTH_SORTING = 256


@lean_kernel
def survey(ticks: np.ndarray) -> tuple[int, bool]:
    """The number of ticks that take a step, and whether `arrange` has work to do."""
    steps = held = returns = 0
    for t in range(len(ticks)):
        tick = ticks[t]
        steps += tick.advance > 0
        held += tick.held and tick.advance > 1
        returns += t > 0 and tick.row == ticks[0].row != ticks[t - 1].row
    return steps, held > 0 or (returns > 2 and steps >= _WORTH_SORTING)


def arrange(ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Put each series' ticks together, which is kinder to the cache, and spell out held steps.

    Returns the new ticks, and where each row that the old ones ask for is among their rows.
    """
    order = np.argsort(ticks["row"], kind="stable")
    ticks = ticks[order]
    copies = np.where(ticks["held"], ticks["advance"].clip(1, LONGEST_HOLD), 1)
    own = np.cumsum(copies) - 1
    arranged = np.repeat(ticks, copies)
    if len(arranged) > len(ticks):
        is_held = np.ones(len(arranged), bool)
        is_held[own] = False
        arranged["value"][is_held] = np.nan
        arranged["advance"][np.repeat(copies > 1, copies)] = 1
        arranged["advance"][own - copies + 1] = ticks["advance"] - copies + 1
        arranged["clock_shift"][is_held] = 0
    rows = np.where(ticks["advance"] > 0, np.cumsum(arranged["advance"] > 0)[own] - 1, -1)
    in_input_order = np.empty_like(rows)
    in_input_order[order] = rows
    return arranged, in_input_order[in_input_order >= 0]


def ticks_of(values: np.ndarray, row: int, step_seconds: float) -> np.ndarray:
    """The ticks of one series, from its values on a grid with NaN in the gaps."""
    present = np.flatnonzero(np.isfinite(values))
    ticks = np.zeros(len(present), TICK)
    ticks["row"], ticks["value"], ticks["step_seconds"] = row, values[present], step_seconds
    ticks["advance"] = np.diff(present, prepend=present[:1] - 1)
    ticks["floor"], ticks["ceiling"] = -np.inf, np.inf
    return ticks
