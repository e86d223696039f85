"""What a cell is given and what it must do. `core/rows.py` describes the rows and the block."""

from abc import ABC, abstractmethod

import numpy as np

from stream_gnm.core.limits import MAX_CELLS, MAX_HORIZON, MAX_KNOTS, MAX_SEASONS, MEMORY
from stream_gnm.core.rows import (
    BRISK,
    CONTEXT,
    ECHO,
    FAST,
    GLACIAL,
    HINTS,
    LEVELS,
    LONG_MEDIAN,
    PATHS,
    RECENT_MEDIAN,
    ROW,
    SEASONAL,
    SLOW,
    SWING,
    TERMS,
    Block,
)
from stream_gnm.core.types import Array, Record

__all__ = [
    "BRISK",
    "CONTEXT",
    "ECHO",
    "FAST",
    "GLACIAL",
    "HINTS",
    "LEVELS",
    "LONG_MEDIAN",
    "MAX_CELLS",
    "MAX_HORIZON",
    "MAX_KNOTS",
    "MAX_SEASONS",
    "MEMORY",
    "PATHS",
    "RECENT_MEDIAN",
    "ROW",
    "SEASONAL",
    "SLOW",
    "SWING",
    "TERMS",
    "Array",
    "Block",
    "Cell",
    "Record",
]


class Cell(ABC):
    """A forecasting model, run for every series.

    A cell's forecast for a row may depend on that series' readings up to that row, and on
    nothing else. `check_cell` tests this.
    """

    name: str
    prior: float = 0.0  # log2 of the weight it starts with, relative to an ordinary cell
    # Arrays that outlive a change of horizon, since they hold more than relearning can teach.
    for_any_horizon: tuple[str, ...] = ()
    by_knot: tuple[str, ...] = ()  # with an entry a knot; a new knot takes the nearest old one's

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        """The arrays that the cell keeps, as the dtype of one series' entry. They start as 0."""
        return {}

    @abstractmethod
    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        """Learn from each row in turn and fill `out[row, horizon]`, with NaN if not ready."""

    def forget(self, series: int) -> None:  # noqa: B027
        """Drop anything held outside `state` for a series, whose index may be used again."""

    def fingerprint(self) -> str:
        """Text that changes when stored state would no longer suit the cell."""
        return self.name
