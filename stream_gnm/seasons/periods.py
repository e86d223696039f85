"""Finding the periods of a run of values.

Shortest first, each period that is expected, in use or proposed is tested on what the earlier ones
leave unexplained.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_gnm.core.types import Array
from stream_gnm.seasons.evidence import evidence
from stream_gnm.seasons.folding import fold, subtract
from stream_gnm.seasons.proposals import LEAST_CYCLES, propose
from stream_gnm.seasons.tables import FINE_NODES

# Evidence, as a normal deviate, that a period needs. One that was searched for needs the most.
IF_PROVEN, TO_STAY, IF_EXPECTED, IF_SEARCHED = 0.0, 1.5, 3.0, 6.5
TO_TRY = 0.0  # for a profile that is used but not announced

SAME_SEASON = 0.025  # periods nearer than this share are one season
SAME_DRIFT, WHOLE_DRIFT = 0.4, 0.08  # cycles over the run: for one season, and for a whole period
SHORTFALL = 0.1  # steps by which a proposal may be under the shortest period
LEFTOVERS = 0.2  # the share of a season's strength that may outlast its subtraction
LATELY_CYCLES, LATELY_STEPS = 6, 256
FADED = 0.6  # the share of its strength below which a season is tested on recent cycles alone
LOWEST_HARMONIC, HIGHEST_HARMONIC = 1.5, 8.5
HARMONIC_SLACK, SLACK_A_CYCLE = 0.03, 0.3


@dataclass(frozen=True, slots=True)
class Found:
    period: float
    strength: float  # root mean square of its profile
    is_clear: bool  # else it is only plausible: worth a profile, but not worth announcing


def _drift(period: float, other: float, count: int) -> float:
    """Cycles by which two periods come apart over a run of values."""
    return abs(count / period - count / other)


def _is_near(period: float, other: float, count: int) -> bool:
    return _drift(period, other, count) < SAME_DRIFT or abs(period - other) < SAME_SEASON * other


def _candidates(
    values: Array, expected: Sequence[float], current: Mapping[float, float], shortest: float
) -> dict[float, float]:
    """Each period worth testing, with the evidence that it needs."""
    count = len(values)
    needs = {period: current.get(period, IF_EXPECTED) for period in expected}
    for period in propose(values) if count >= shortest * LEAST_CYCLES else ():
        if period < shortest - SHORTFALL or any(_is_near(period, p, count) for p in needs):
            continue
        if _drift(period, round(period), count) < WHOLE_DRIFT:
            period = float(round(period))
        known = any(_is_near(period, p, count) for p in current)
        needs[max(period, shortest)] = IF_EXPECTED if known else IF_SEARCHED
    for period in current:
        if period >= shortest and not any(_is_near(period, p, count) for p in needs):
            needs[period] = IF_EXPECTED
    return {p: need for p, need in needs.items() if 2 <= p <= count / LEAST_CYCLES}


def _is_harmonic(found: Found, other: Found, count: int) -> bool:
    ratio, slack = (
        other.period / found.period,
        HARMONIC_SLACK + SLACK_A_CYCLE * other.period / count,
    )
    is_multiple = LOWEST_HARMONIC < ratio < HIGHEST_HARMONIC and abs(ratio - round(ratio)) < slack
    return is_multiple and other.strength > LEFTOVERS * found.strength


def _take_out(rest: Array, period: float, need: float) -> float | None:
    """Subtract a season from the values. Returns its strength, or None if it has died out."""
    profile, newest = np.empty(min(int(period), FINE_NODES) + 1, np.float32), len(rest) - 1.0
    lately = rest[-max(int(LATELY_CYCLES * period), LATELY_STEPS) :]
    strength_lately = fold(lately, period, len(lately) - 1.0, profile)
    strength = fold(rest, period, newest, profile)
    is_doubtful = strength_lately < FADED * strength or need == IF_SEARCHED
    has_died = is_doubtful and evidence(lately, period, 0.0) < TO_STAY
    subtract(rest, period, newest, profile)
    return None if has_died else strength


def find(
    values: Array, expected: Sequence[float], current: Mapping[float, float], shortest: float = 2.0
) -> list[Found]:
    """The periods in a run of float32 values.

    `current` gives the evidence that each period in use needs. None below `shortest` is sought.
    """
    rest = values.copy()
    accepted: list[Found] = []
    for period, need in sorted(_candidates(values, expected, current, shortest).items()):
        leftovers = LEFTOVERS * max((found.strength for found in accepted), default=0.0)
        shown = evidence(rest, period, leftovers)
        # Where one calendar season holds, a faint trace of the next is probably real too.
        is_plausible = period in expected and any(found.period in expected for found in accepted)
        if shown < (min(need, TO_TRY) if is_plausible else need):
            continue
        if (strength := _take_out(rest, period, need)) is not None:
            accepted.append(Found(period, strength, shown >= need))
    return [
        found
        for found in accepted
        if found.period in expected
        or not any(_is_harmonic(found, other, len(values)) for other in accepted)
    ]
