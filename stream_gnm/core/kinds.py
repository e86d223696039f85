"""The kinds of value that a series may hold."""

from enum import IntEnum
from typing import Literal

import numpy as np

from stream_gnm.core.types import Array

KindName = Literal["gauge", "counter", "meter", "count", "angle", "state"]
TURN = 360.0  # degrees


class Kind(IntEnum):
    """What the grid tells the models of a series. The first two leave it to its behaviour."""

    ANY = 0
    NOT_CUMULATIVE = 1  # its format calls it a gauge
    GAUGE = 2
    COUNTER = 3
    METER = 4
    COUNT = 5
    STATE = 6
    ANGLE = 7  # from 0 to 360
    SIGNED_ANGLE = 8  # from -180 to 180


class Hint(IntEnum):
    """How far a name suggests a kind."""

    NONE = 0
    WEAK = 1  # gauges are often named so too
    STRONG = 2


_NAMES = np.array([kind.name.lower().removeprefix("signed_") for kind in Kind], object)


def kind_names(codes: Array) -> Array:
    """The published word for each settled kind."""
    return _NAMES[codes.astype(np.intp)]
