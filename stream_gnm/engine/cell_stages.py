"""The cells as stages, and the stages that check and keep what they forecast."""

import numpy as np

from stream_gnm.cells.contract import Cell
from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Change, Setup
from stream_gnm.core.stage import Arrays, Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import lean_kernel
from stream_gnm.jit.maths import bounded

FARTHEST_FORECAST = 1e30  # from the last value; the gate works in float32


class CellStage(Stage):
    """Runs one cell, which fills `forecasts[index]`. A cell need know nothing of stages."""

    shaped_by = ("horizon",)
    is_model = True

    def __init__(self, cell: Cell, index: int) -> None:
        self.cell, self._index, self.name = cell, index, f"cell {cell.name}"
        self._fingerprint = f"{self.name}:{cell.fingerprint()}"  # before use can change the cell

    def layout(self, setup: Setup) -> Layout:
        return {name: np.dtype(dtype) for name, dtype in self.cell.layout(setup.knots).items()}

    def fingerprint(self) -> str:
        return self._fingerprint

    def bind(self, setup: Setup, work: Arrays) -> None:
        self._own, self._out = dict(self.state), work["forecasts"][self._index]

    def step(self, block: Block) -> None:
        self.cell.step(block, self._own, self._out)

    def reset(self, series: int) -> None:
        super().reset(series)
        self.cell.forget(series)

    def can_open(self, stored: np.dtype, setup: Setup) -> bool:
        return {name: stored[name] for name in stored.names or ()} == self.layout(setup)

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        for name in self.cell.for_any_horizon:
            self.state[name][row["series"]] = stored[name]
        for name in self.cell.by_knot:
            self.state[name][row["series"]] = stored[name][change.nearest_knots]
        row["revision"] += 1  # so that no cell goes on with a path from relearning


@lean_kernel
def _vet(rows: Array, forecasts: Array, seasons: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        for cell in range(len(forecasts)):
            path, unusable = forecasts[cell, i], False
            for h in range(len(path)):
                unusable |= not abs(path[h] - row.value) < FARTHEST_FORECAST
            for h in range(len(path)):
                path[h] = np.nan if unusable else bounded(row, path[h])
        for s in range(MAX_SEASONS):
            seasons[i, s] = row.seasons[s]


class Vetting(Stage):
    """Holds the cells' forecasts within bounds, and voids any that is not finite throughout.

    It also publishes each row's seasons, which spares those a kernel of their own.
    """

    name = "vetting"

    def outputs(self, setup: Setup) -> Arrays:
        return {
            "forecasts": np.zeros((len(setup.cells), setup.block_rows, setup.horizon)),
            "seasons": np.zeros((setup.block_rows, MAX_SEASONS)),
        }

    def bind(self, setup: Setup, work: Arrays) -> None:
        self._arrays = work["forecasts"], work["seasons"]

    def step(self, block: Block) -> None:
        _vet(block.rows, *self._arrays)


class CellMeans(Stage):
    """Publishes each cell's own forecast."""

    name = "cell_means"

    def outputs(self, setup: Setup) -> Arrays:
        return {"cell_mean": np.zeros((setup.block_rows, len(setup.cells), setup.horizon))}

    def bind(self, setup: Setup, work: Arrays) -> None:
        self._by_row, self._out = work["forecasts"].swapaxes(0, 1), work["cell_mean"]

    def step(self, block: Block) -> None:
        self._out[: len(block.rows)] = self._by_row[: len(block.rows)]
