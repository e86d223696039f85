"""What a gate is given and what it must do."""

import numpy as np

from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays, Stage


class Gate(Stage):
    """Weighs the cells' forecasts into `mean[row, horizon]`, with `weights[row, cell]` one step on.

    Earlier stages give it `forecasts[cell, row]`, each all finite or all NaN, and
    `cell_errors[row, knot, cell]`: those that the row reveals, NaN where there is none. With no
    cell ready, the mean is the row's value and every weight is 0.
    """

    is_model = True

    def outputs(self, setup: Setup) -> Arrays:
        return {
            "mean": np.zeros((setup.block_rows, setup.horizon)),
            "median": np.zeros((setup.block_rows, setup.horizon)),
            "weights": np.zeros((setup.block_rows, len(setup.cells))),
        }
