"""A floor or a ceiling that a series rests on: an extreme that it keeps coming back to exactly.

A floor is the ceiling of the negated series.
"""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.jit import helper
from stream_gnm.kinds import LEAST_READINGS

LEAST_VISITS = 3  # a staircase never comes back to a step
LEAST_SHARE = 0.05  # of the readings since it was set
HOME_SHARE = 0.9  # of all readings; a series that is there so often need not have come back yet
STALE = 4096  # readings without a visit, after which an extreme is forgotten

LIMIT = np.dtype(
    [
        ("top", np.float64),
        ("passed", np.bool_),  # by one reading, which may have been a glitch
        ("passed_by", np.float64),
        ("age", np.int64),  # readings since it was set
        ("hits", np.int64),
        ("visits", np.int64),  # runs of hits
        ("void_visits", np.int64),  # those before it was passed
        ("away", np.int64),  # readings since the last hit
        ("wait", np.int64),  # the age that it must reach
    ],
    align=True,
)


@helper
def _count_afresh(limit: Record, wait: int) -> None:
    limit.age = limit.hits = limit.visits = limit.void_visits = 0
    limit.away, limit.wait = 1, wait


@helper
def _pass(limit: Record, value: float) -> None:
    # A coarse reading that creeps up rests on each value in turn, so the next must outlast this.
    outlasting = min(2 * limit.age, STALE) if limit.visits >= LEAST_VISITS else 0
    if limit.passed:
        limit.top = max(limit.passed_by, value)
        _count_afresh(limit, max(outlasting, limit.wait))
    else:
        limit.void_visits = limit.visits
    limit.passed, limit.passed_by = not limit.passed, value


@helper
def ceiling(limit: Record, value: float, readings: int) -> float:
    """Follow one more reading, and give the ceiling that holds after it, or infinity."""
    is_first = readings == 1
    if is_first or limit.away > STALE:
        limit.top, limit.passed = value, False
        _count_afresh(limit, 0 if is_first else STALE)
    elif value > limit.top:
        _pass(limit, value)
    is_hit = value == limit.top
    limit.age, limit.hits = limit.age + 1, limit.hits + is_hit
    limit.visits += is_hit and limit.away > 0
    limit.away = 0 if is_hit else limit.away + 1
    visits = limit.visits - limit.void_visits
    is_usual = visits >= LEAST_VISITS and limit.hits >= LEAST_SHARE * limit.age
    is_home = (
        limit.hits >= HOME_SHARE * readings and limit.away < LEAST_READINGS and not limit.passed
    )
    return (
        limit.top
        if (is_usual or is_home) and limit.age >= max(limit.wait, LEAST_READINGS)
        else np.inf
    )
