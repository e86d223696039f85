"""The result of one call, which grows in place as its readings are taken a chunk at a time."""

from collections.abc import Mapping

import numpy as np

from stream_gnm.core.types import Array


def _grow(array: Array, rows: int) -> None:
    """The allocator remaps a large array's pages, so two copies of it never exist."""
    array.resize((len(array) + rows, *array.shape[1:]), refcheck=False)


def appended(array: Array | None, values: Array) -> Array:
    """An array that owns its memory, or none yet, with more rows."""
    if array is None:
        return values
    _grow(array, len(values))
    array[len(array) - len(values) :] = values
    return array


class Columns:
    """Arrays with the same number of rows. No view of them may outlive the next `extend`."""

    def __init__(self, figures: Mapping[str, Array]) -> None:
        self._shapes = {name: figure.shape[1:] for name, figure in figures.items()}
        self.rows = 0
        self.known: dict[str, Array] = {}
        self.figures: dict[str, Array] = {}

    def extend(self, known: dict[str, Array], count: int) -> None:
        """Add rows of the known columns, which must own their memory, and room for figures."""
        first, self.rows = self.rows, self.rows + count
        if not first:
            self.known = known
            self.figures = {name: np.empty((count, *shape)) for name, shape in self._shapes.items()}
            return
        for name, values in known.items():
            appended(self.known[name], values)
        for figure in self.figures.values():
            _grow(figure, count)

    def since(self, first: int) -> dict[str, Array]:
        columns = self.known | self.figures
        return {name: column[first:] for name, column in columns.items()} if first else columns
