"""What every stage of the pipeline declares, and what it must do."""

from collections.abc import Mapping

import numpy as np

from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Change, Setup
from stream_gnm.core.types import Array, Record

Layout = dict[str, np.dtype]
Arrays = Mapping[str, Array]


class Stage:
    """One concern of the pipeline, for every series. A stage overrides only what it needs.

    What it does for a row may depend on that series' samples up to that row, and on nothing else.
    """

    name: str
    version = 1  # raise it when the stage forecasts differently, or an array changes its meaning
    shaped_by: tuple[str, ...] = ()  # the fields of `Setup` that its arrays depend on
    is_model = False  # it learns from the history, so it starts again when that is restated
    state: Arrays

    def layout(self, setup: Setup) -> Layout:
        """The arrays that the stage keeps, as the dtype of one series' entry. They start as 0."""
        return {}

    def outputs(self, setup: Setup) -> Arrays:
        """New arrays that it fills for each block, which later stages find by these names.

        One that is named after a field of `Forecasts` is published. It holds float64, and has
        `setup.block_rows` rows.
        """
        return {}

    def fingerprint(self) -> str:
        """Text that changes with the stage's method, parameters and weights."""
        return f"{self.name}:{self.version}"

    def bind(self, setup: Setup, work: Arrays) -> None:
        """Gather a kernel's arguments from `self.state` and the outputs, whenever those move.

        Pass plain tuples and name them in the kernel: a named one costs a microsecond a call.
        """

    def adjust(self, samples: Array) -> None:
        """Change samples in place, before any of them becomes a row."""

    def step(self, block: Block) -> None:
        """Learn from each row in turn, and fill the outputs."""

    def reset(self, series: int) -> None:
        """Forget all that was learned of a series."""
        for array in self.state.values():
            array[series] = np.zeros((), array.dtype)

    def can_open(self, stored: np.dtype, setup: Setup) -> bool:
        """Whether arrays stored under this fingerprint suit it. They open by field name."""
        return True

    def needs_relearning(self, change: Change) -> bool:
        """Whether a change to what shapes it leaves more to learn than `inherit` can give."""
        return True

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        """Take what still holds from the arrays of another setup, for the series of its newest row.

        The stage has been reset, and has then relearned the history if any stage had to.
        """
