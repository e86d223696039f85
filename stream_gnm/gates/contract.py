"""What a gate is given and what it must do."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays, Stage
from stream_gnm.core.types import Array


class Weighed(NamedTuple):
    """A gate's outputs."""

    mean: Array
    median: Array
    disagreement: Array
    weights: Array


class Gate(Stage):
    """Weighs the cells' forecasts into a `mean` and a `median` for each row and horizon.

    It also gives `weights[row, cell]`, those of the mean one step on, and `disagreement`, the
    cells' weighted distance from their blend.

    Earlier stages give it `forecasts[cell, row]`, each all finite or all NaN, and
    `cell_errors[row, knot, cell]`: those that the row reveals, NaN where there is none. With no
    cell ready, the forecast is the row's value and every weight is 0.
    """

    is_model = True

    def outputs(self, setup: Setup) -> Arrays:
        return {
            "mean": np.zeros((setup.block_rows, setup.horizon)),
            "median": np.zeros((setup.block_rows, setup.horizon)),
            "disagreement": np.zeros((setup.block_rows, setup.horizon), np.float32),
            "weights": np.zeros((setup.block_rows, len(setup.cells))),
        }
