"""The settings that shape stored arrays, and how two sets of them line up."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stream_gnm.core.types import Array

# A block's working arrays should stay in the processor's cache, so its rows suit the horizon.
BLOCK_FORECASTS = 4096  # rows times the horizon
FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS = 16, 128


def scored_horizons(horizon: int) -> tuple[int, ...]:
    """The knots: 1, 2, 4, ... and the horizon."""
    return (*(2**power for power in range((horizon - 1).bit_length())), horizon)


@dataclass(frozen=True)
class Setup:
    """What the stages' arrays were made for. It is stored beside them."""

    horizon: int
    levels: tuple[float, ...]
    rmse_window: int
    seasons: tuple[float, ...] | None
    cells: tuple[str, ...]  # each one's name and fingerprint
    gate: str  # its fingerprint

    @cached_property
    def knots(self) -> Array:
        return np.array(scored_horizons(self.horizon))

    @property
    def block_rows(self) -> int:
        return min(max(BLOCK_FORECASTS // self.horizon, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS)

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        """The knot, and the position modulo that knot, of each place in a delay line."""
        return [(knot, turn) for knot in scored_horizons(self.horizon) for turn in range(knot)]


class Shared(NamedTuple):
    """Where the items that two axes have in common lie on each."""

    new: Array
    old: Array


def _shared(new: Sequence[Hashable], old: Sequence[Hashable]) -> Shared:
    found = {item: index for index, item in enumerate(old)}
    pairs = [(index, found[item]) for index, item in enumerate(new) if item in found]
    return Shared(*np.array(pairs, np.int64).reshape(-1, 2).T)


def nearest(new: Array, old: Array) -> Array:
    """For each new knot, the place of the old one that is nearest in ratio."""
    return np.abs(np.log(new[:, None] / old)).argmin(axis=1)


class Change:
    """From the setup that stored a series to the one that restores it."""

    def __init__(self, old: Setup, new: Setup) -> None:
        self.old, self.new = old, new
        self.knots = _shared(new.knots.tolist(), old.knots.tolist())
        self.nearest_knots = nearest(new.knots, old.knots)
        self.places = _shared(new.places, old.places)
        self.cells = _shared(new.cells, old.cells)
        self.adds_cells = len(self.cells.new) < len(new.cells)

    def touches(self, *settings: str) -> bool:
        return any(getattr(self.old, name) != getattr(self.new, name) for name in settings)
