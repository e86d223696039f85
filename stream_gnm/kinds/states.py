"""States: a few values that a series keeps coming back to, such as modes or status codes."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.kinds import LEAST_READINGS

ROOM = 16  # values remembered; under `kind = "state"` a new one then replaces the rarest
MOST_VALUES = 8  # of a series that is taken for a state by its behaviour
LEAP_SHARE = 1 / 8  # of its moves, which skip a value; a coarse gauge goes through each in turn
LEAST_DWELL = 8  # readings in a mean stay at a label
HALF, SURE = 1 / 2, 1 / 4  # of the way to the next value; within the second, a forecast is at this
EVEN = 1.01  # the ratio within which gaps between values are alike

STATE = np.dtype(
    [
        ("values", np.float64, (ROOM,)),
        ("readings", np.int64, (ROOM,)),
        ("visits", np.int64, (ROOM,)),
        ("novelties", np.int64),  # values that were new when they came
        ("current", np.int64),
        ("moves", np.int64),
        ("leaps", np.int64),
    ],
    align=True,
)


@helper
def _known(state: Record) -> int:
    return min(state.novelties, ROOM)


@helper
def _place_of(state: Record, value: float) -> int:
    rarest = 0
    for place in range(_known(state)):
        if state["values"][place] == value:
            return place
        rarest = place if state.readings[place] < state.readings[rarest] else rarest
    place = state.novelties if state.novelties < ROOM else rarest
    state["values"][place], state.readings[place], state.visits[place] = value, 0, 0
    state.novelties += 1
    return place


@helper
def follow(state: Record, value: float) -> None:
    before = state["values"][state.current]
    if value != before or not state.novelties:
        is_leap = False
        for place in range(_known(state)):
            is_leap |= min(before, value) < state["values"][place] < max(before, value)
        state.moves, state.leaps = state.moves + (state.novelties > 0), state.leaps + is_leap
        state.current = _place_of(state, value)
        state.visits[state.current] += 1
    state.readings[state.current] += 1


@helper
def _commonest(state: Record) -> int:
    commonest = 0
    for place in range(_known(state)):
        commonest = place if state.readings[place] > state.readings[commonest] else commonest
    return commonest


@helper
def _dwells(state: Record) -> bool:
    """Whether it stays at its values, other than the one that it rests at."""
    commonest, readings, visits = _commonest(state), 0, 0
    for place in range(_known(state)):
        if place != commonest:
            readings, visits = readings + state.readings[place], visits + state.visits[place]
    return readings >= LEAST_DWELL * visits


@helper
def _spacing(state: Record) -> tuple[float, float]:
    """The least and the greatest distance between two values."""
    least, greatest = np.inf, 0.0
    for one in range(_known(state)):
        for other in range(one):
            distance = abs(state["values"][one] - state["values"][other])
            least, greatest = min(least, distance), max(greatest, distance)
    return least, greatest


@helper
def is_state(state: Record, readings: int) -> bool:
    """A count or a coarse gauge has few values too, but evenly spaced, and taken in passing."""
    values = state.novelties
    if not 1 < values <= MOST_VALUES or state.moves < 2 * values - 1 or readings < LEAST_READINGS:
        return False
    if values > 2 and state.leaps < LEAP_SHARE * state.moves:
        return False
    least, greatest = _spacing(state)
    is_uneven = values == 2 or greatest > EVEN * least * (values - 1)
    return _dwells(state) or (is_uneven and least != 1)


@helper
def has_labels(state: Record, readings: int) -> bool:
    """Whether its values only name something. Those of bursts are amounts, which must add up."""
    commonest = _commonest(state)
    is_flag = state.novelties == 2 and _spacing(state)[0] == 1
    is_idle = state["values"][commonest] == 0 and state.readings[commonest] > (1 - SURE) * readings
    return _dwells(state) and (is_flag or not is_idle)


@helper
def _taken(state: Record, forecast: float, split: float) -> float:
    """The value below a forecast, or the one above if it is over `split` of the way there."""
    below, above = -np.inf, np.inf
    for place in range(_known(state)):
        value = state["values"][place]
        below = max(below, value) if value <= forecast else below
        above = min(above, value) if value >= forecast else above
    return above if below == -np.inf or forecast - below > split * (above - below) else below


@helper
def snap(path: Array, state: Record, side: int) -> None:
    """A bound lets in the next value on its side, unless it is sure to fall short of it."""
    split = HALF - side * (HALF - SURE)
    for h in range(len(path)):
        path[h] = _taken(state, path[h], split)


@helper
def choose_labels(mean: Array, lower: Array, upper: Array, state: Record) -> None:
    """Stay at the present label unless sure of another, so that each is forecast its share."""
    present = state["values"][state.current]
    for h in range(len(mean)):
        label = _taken(state, mean[h], HALF)
        mean[h] = label if abs(mean[h] - label) <= SURE * abs(present - label) else present
        for level in range(len(lower)):
            mean[h] = min(max(mean[h], lower[level, h]), upper[level, h])
