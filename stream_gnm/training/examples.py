"""Training examples, made by running series through the very stage that feeds the cells."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_gnm.cells.contract import Cell
from stream_gnm.core.rows import FAST, SEASONAL, Block
from stream_gnm.core.types import Array, Readings
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.settings import EngineSettings

HORIZONS = np.array([1, 2, 4, 8, 16, 28, 48])
LENGTH = 384


class Example(NamedTuple):
    """LENGTH rows of one series."""

    context: Array  # (rows, inputs)
    terms: Array  # (rows, horizons, terms)
    targets: Array  # (rows, horizons), in spreads; NaN where unknown
    spread: Array  # (rows,), relative to its mean


class Recorder(Cell):
    """A cell that forecasts nothing, and keeps what the recurrent cells would be shown."""

    name = "recorder"

    def __init__(self, horizons: Array = HORIZONS) -> None:
        self._horizons = horizons
        self._blocks: list[tuple[Array, ...]] = []

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        rows, n = block.rows.copy(), len(block.rows)
        baseline = rows["levels"][:, FAST, None] + block.outlook[:n, SEASONAL, self._horizons]
        terms = block.terms[:n, self._horizons - 1]
        self._blocks.append((rows, block.context[:n].copy(), terms, baseline))
        out[:n] = np.nan

    def take(self) -> Iterator[tuple[Array, ...]]:
        """For each series seen since the last call: its rows, context, terms and baseline."""
        parts = [np.concatenate(part) for part in zip(*self._blocks, strict=True)]
        self._blocks.clear()
        for series in np.unique(parts[0]["series"]) if parts else ():
            yield tuple(part[parts[0]["series"] == series] for part in parts)


def _cut(rows: Array, context: Array, terms: Array, baseline: Array) -> Iterator[Example]:
    """The examples in one series' rows, newest first."""
    position, spread = rows["position"], rows["spread"]
    wanted = position[:, None] + HORIZONS
    found = np.searchsorted(position, wanted).clip(max=len(rows) - 1)
    actual = np.where(position[found] == wanted, rows["value"][found], np.nan)
    targets = (actual - baseline) / np.where(spread > 0, spread, np.nan)[:, None]
    for end in range(len(rows), LENGTH - 1, -LENGTH):
        part = slice(end - LENGTH, end)
        if spread[part].any():
            pieces = context[part], terms[part], targets[part], spread[part] / spread[part].mean()
            yield Example(*(piece.astype(np.float32) for piece in pieces))


def make_examples(
    batches: Iterable[Readings],
    settings: EngineSettings | None,
    most_each: int | None = None,
    stride: int = 1,
) -> Iterator[Example]:
    """Examples from readings that come series after series; every `stride`-th is kept."""
    recorder = Recorder()
    changes = {"horizon": int(HORIZONS[-1]), "cells": (recorder,), "alerts": ()}
    engine = Engine.from_settings((settings or EngineSettings()).model_copy(update=changes))

    def every_example() -> Iterator[Example]:
        for readings in batches:
            engine.ingest(readings)
            for recorded in recorder.take():
                yield from islice(_cut(*recorded), most_each)
            engine.drop(set(engine.names()) - {readings.series[-1]})

    return islice(every_example(), 0, None, stride)
