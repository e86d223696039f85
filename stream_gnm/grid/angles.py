"""Angles: whether a series named like one is one, and its readings with the wrap taken out."""

import math

import numpy as np

from stream_gnm.core.kinds import TURN, Hint, Kind
from stream_gnm.core.types import Record
from stream_gnm.jit import helper
from stream_gnm.jit.angles import is_angle, short_way

WRAP_JUMP = 0.75 * TURN
STRAY_COST, MOST_DOUBT = 4, 64  # a reading off the dial adds the first; any other takes 1 off
CENTRE_SPAN = 16  # readings

ANGLE = np.dtype(
    [
        ("hint", np.uint8),  # NONE unless only its name says that it may be an angle
        ("doubt", np.int64),  # past MOST_DOUBT, it is no angle for good
        ("last", np.float64),  # the newest reading, unwrapped
        ("centre", np.float64),  # a moving mean of those, kept within half a turn of `last`
        ("steadiness", np.float64),  # by how much `centre` has been nearer the next than `last`
    ],
    align=True,
)


@helper
def is_on_dial(value: float) -> bool:
    return -TURN / 2 <= value <= TURN


@helper
def judge(grid: Record, value: float) -> bool:
    """Whether a series named like an angle is one, given one more reading."""
    angle, before = grid.angle, grid.latest_value
    if angle.doubt <= MOST_DOUBT:
        angle.doubt = max(angle.doubt - 1, 0) if is_on_dial(value) else angle.doubt + STRAY_COST
    if is_angle(grid.kind) or angle.doubt:
        return is_angle(grid.kind) and angle.doubt <= MOST_DOUBT
    if angle.hint == Hint.STRONG:
        return abs(value) > math.tau  # so it is not in radians
    return grid.sampled and abs(value - before) > WRAP_JUMP


@helper
def begin(grid: Record, value: float) -> None:
    grid.angle.last = grid.angle.centre = value
    grid.kind = Kind.SIGNED_ANGLE.value if value < 0 else Kind.ANGLE.value


@helper
def near(reference: float, value: float) -> float:
    """The reading, moved by whole turns to within half a turn of the reference."""
    return value + TURN * np.rint((reference - value) / TURN)


@helper
def unwrap(grid: Record, value: float) -> float:
    """Follow a turning series from its last reading, and a scattered one from its centre.

    Followed from its last reading, a scattered one would slip by whole turns.
    """
    angle = grid.angle
    if not 0 <= value <= TURN / 2:
        grid.kind = Kind.SIGNED_ANGLE.value if value < 0 else Kind.ANGLE.value
    from_centre = short_way(value - angle.centre)
    gain = abs(short_way(value - angle.last)) - abs(from_centre)
    angle.last = near(angle.centre if angle.steadiness > 0 else angle.last, value)
    angle.centre = angle.last - from_centre * (1 - 1 / CENTRE_SPAN)
    angle.steadiness += (gain - angle.steadiness) / CENTRE_SPAN**2
    return angle.last
