"""Arithmetic on the circle, in degrees."""

import numpy as np

from stream_gnm.core.kinds import TURN, Kind
from stream_gnm.jit.decorators import helper


@helper
def is_angle(kind: int) -> bool:
    return kind == Kind.ANGLE or kind == Kind.SIGNED_ANGLE


@helper
def short_way(difference: float) -> float:
    """The same turn, from -180 to 180."""
    return difference - TURN * np.rint(difference / TURN)


@helper
def wrap(angle: float, kind: int) -> float:
    """The same direction, in the range that the series reports in."""
    if kind == Kind.SIGNED_ANGLE:
        return short_way(angle)
    return angle % TURN % TURN  # the first rounds a tiny negative angle up to a whole turn


@helper
def error_of(forecast: float, reading: float, kind: int) -> float:
    """A reading less its forecast, which for an angle is the short way round."""
    return short_way(reading - forecast) if is_angle(kind) else reading - forecast
