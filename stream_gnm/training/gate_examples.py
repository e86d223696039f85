"""What the gate's and the intervals' networks saw in a running engine, beside what came next."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from stream_gnm.cells.recurrent import Lstm
from stream_gnm.core.rows import SWING, Block
from stream_gnm.core.types import Array, Readings
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.gates.adaptive import AdaptiveGate
from stream_gnm.gates.horizons import sparse_knots
from stream_gnm.training.targets import Table, values_ahead

HORIZONS = np.array([1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48])
KNOTS = sparse_knots(int(HORIZONS[-1]))
# Errors are measured against those of the series at about the same age, and each age gives so many.
AGES, ROWS_AN_AGE = (2, 16, 64, 256, 1024), (3, 12, 24, 24, 24)
LEAST_ERROR = 0.03  # of a series' scale, so that one that is forecast exactly does not dominate
SHORTEST_SPELL = 100  # steps
FARTHEST_MOVE = 1e4  # errors


class Examples(NamedTuple):
    """Rows of any series. Values are moves from the row's own, in its series' typical errors."""

    importance: Table  # what makes up for drawing the rows with large errors more often
    cells: Table  # (rows, cells): each one's place among the known names, from 1; 0 if unknown
    is_ready: Table
    gate_inputs: Table  # (rows, knots, inputs)
    traits: Table  # (rows, knots, cells, traits)
    gate_units: Table
    moves: Table  # (rows, horizons, cells)
    swing: Table  # (rows, horizons), as are the next four
    actual: Table  # NaN where unknown
    units: Table
    typical_size: Table  # of the median's errors
    typical_square: Table  # of the mean's
    blends: Table  # (rows, horizons, 2): the mean and the median that were issued
    inputs: Table  # of the intervals' network
    shapes: Table
    bounds: Table  # (rows, 2)


class Stranger(Lstm):
    """Stands for a user's cell: good in some spells, and in others poor or wild."""

    def __init__(self, number: int, weights: Path) -> None:
        super().__init__(weights)
        self.name, self._number = f"stranger {number}", number

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        super().step(block, state, out)
        rows, seed = block.rows, block.rows["seed"]
        spell = (rows["position"] + seed) // (SHORTEST_SPELL << seed % 5)
        luck = np.sin((spell + seed % 1000) * (self._number + np.e) * 1e3)
        miss = np.where(np.abs(luck) < 0.6, 0, np.sign(luck) * 10 ** (seed % 97 / 40 - 0.4))
        out[: len(rows)] += (miss * rows["spread"])[:, None]


class Recorder:
    """An engine whose networks are watched. `names` are the cells that have an identity."""

    def __init__(self, settings: EngineSettings, names: Sequence[str]) -> None:
        changes = {"horizon": int(HORIZONS[-1]), "gate": "adaptive", "alerts": ()}
        self._engine = Engine.from_settings(settings.model_copy(update=changes))
        ensemble, cells = self._engine.ensemble, self._engine.cells
        setup, self._work = ensemble.setup, ensemble.work
        assert isinstance(ensemble.gate, AdaptiveGate)
        self._gate = ensemble.gate.watch(setup.block_rows, len(KNOTS), len(cells))
        self._intervals = ensemble.intervals.watch(setup.block_rows, len(KNOTS), setup.horizon)
        self._identities = np.array([names.index(c) + 1 if c in names else 0 for c in cells])
        self._blocks: list[dict[str, Array]] = []
        ensemble.observe(ensemble.intervals, self._keep)

    def _keep(self, block: Block) -> None:
        work, n, ahead = self._work, len(block.rows), HORIZONS - 1
        self._blocks.append(
            {
                "rows": block.rows.copy(),
                "gate_inputs": self._gate.inputs[:n].copy(),
                "traits": self._gate.traits[:n].copy(),
                "gate_units": self._gate.units[:n].copy(),
                "moves": work["forecasts"][:, :n, ahead].transpose(1, 2, 0),
                "swing": block.outlook[:n, SWING, HORIZONS],
                "mean": work["mean"][:n, ahead],
                "median": work["median"][:n, ahead],
                "units": self._intervals.units[:n, ahead],
                "inputs": self._intervals.inputs[:n].copy(),
                "shapes": self._intervals.shapes[:n, ahead],
            }
        )

    def examples(self, series: Readings, rng: Generator) -> Iterator[Examples]:
        self._blocks.clear()
        self._engine.ingest(series)
        self._engine.drop(self._engine.names())
        if not self._blocks:
            return
        rows, mean, median = (self._joined(name) for name in ("rows", "mean", "median"))
        actual = values_ahead(rows, HORIZONS)
        is_usable = np.isfinite(actual).any(axis=1) & (rows["scale"] > 0)
        for age, count in enumerate(ROWS_AN_AGE):
            chosen = np.flatnonzero(is_usable & (np.digitize(rows["seen"], AGES) == age + 1))
            squares, sizes = (actual - mean)[chosen] ** 2, np.abs(actual - median)[chosen]
            if len(chosen) < count:
                continue
            least = LEAST_ERROR * rows["scale"][chosen].mean()
            square, size = _typical(squares + least**2), _typical(sizes + least)
            chances = 1 + np.nanmean(squares / square, axis=1)
            drawn = rng.choice(len(chosen), count, p=chances / chances.sum())
            importance = chances.mean() / chances[drawn]
            yield self._gather(chosen[drawn], importance, actual[chosen[drawn]], size, square)

    def _joined(self, name: str) -> Array:
        return np.concatenate([block[name] for block in self._blocks])

    def _gather(
        self, chosen: Array, importance: Array, actual: Array, size: Array, square: Array
    ) -> Examples:
        starts = np.cumsum([0, *(len(block["rows"]) for block in self._blocks)])
        blocks = np.searchsorted(starts, chosen, "right") - 1
        places = list(zip(blocks, chosen - starts[blocks], strict=True))
        seen = {
            key: np.array([self._blocks[b][key][i] for b, i in places]) for key in self._blocks[0]
        }
        rows, unit, count = seen["rows"], size.mean(), len(chosen)
        value = rows["value"][:, None]

        def scaled(figures: Array) -> Array:
            return (figures / unit).clip(-FARTHEST_MOVE, FARTHEST_MOVE).astype(np.float32)

        return Examples(
            importance=importance.astype(np.float32),
            cells=np.tile(self._identities, (count, 1)),
            is_ready=np.isfinite(seen["moves"][:, 0]),
            moves=np.nan_to_num(scaled(seen["moves"] - value[..., None])),
            actual=scaled(actual - value),
            blends=scaled(np.stack([seen["mean"] - value, seen["median"] - value], axis=-1)),
            bounds=scaled(np.column_stack([rows["floor"], rows["ceiling"]]) - value),
            typical_size=np.tile(scaled(size), (count, 1)),
            typical_square=np.tile(scaled(square / unit), (count, 1)),
            **{name: scaled(seen[name]) for name in ("gate_units", "units")},
            **{
                name: seen[name].astype(np.float16)
                for name in ("gate_inputs", "traits", "swing", "inputs", "shapes")
            },
        )


def _typical(losses: Array) -> Array:
    """Each horizon's mean, drawn halfway to the mean of all, so that far ones count for more."""
    overall = np.nanmean(losses)
    means = (np.nansum(losses, axis=0) + overall) / (np.isfinite(losses).sum(axis=0) + 1)
    return np.sqrt(means * overall)


def join(parts: Sequence[Examples]) -> Examples:
    """Ensembles with fewer cells are padded with cells that are never ready."""
    most = max(part.cells.shape[1] for part in parts)
    cell_axes = {"cells": 1, "is_ready": 1, "traits": 2, "moves": 2}

    def padded(array: Array, axis: int | None) -> Array:
        if axis is None or array.shape[axis] == most:
            return array
        return np.pad(array, [(0, most - n if a == axis else 0) for a, n in enumerate(array.shape)])

    return Examples(
        *(
            np.concatenate([padded(getattr(part, name), cell_axes.get(name)) for part in parts])
            for name in Examples._fields
        )
    )
