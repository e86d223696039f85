"""What a gate is given and what it must do."""

from abc import ABC, abstractmethod

import numpy as np

from stream_gnm.core.rows import Block
from stream_gnm.core.types import Array


class Gate(ABC):
    """Weighs the cells' forecasts into the one that is published."""

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        """The arrays that the gate keeps, as a cell declares them."""
        return {}

    @abstractmethod
    def step(
        self,
        block: Block,
        state: dict[str, Array],
        forecasts: Array,
        errors: Array,
        mean: Array,
        weights: Array,
    ) -> None:
        """Fill `mean[row, horizon]`, and `weights[row, cell]` for one step ahead.

        `forecasts[cell, row]` is either all finite or all NaN. `errors[row, knot, cell]` are
        those that this row reveals, NaN where there is none. With no cell ready, the mean is
        the row's value and every weight is 0.
        """
