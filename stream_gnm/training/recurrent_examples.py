"""What the recurrent cells saw in a running engine, beside what came next."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_gnm.cells.contract import Cell
from stream_gnm.core.rows import FAST, SEASONAL, Block
from stream_gnm.core.types import Array, Readings
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.training.targets import Table, values_ahead

HORIZONS = np.array([1, 2, 4, 8, 16, 28, 48])
LENGTH = 384
MOST_EACH = 2  # examples from one series


class Examples(NamedTuple):
    """Runs of LENGTH rows, or one such. A short series is padded with unknown targets."""

    context: Table  # (rows, inputs)
    terms: Table  # (rows, horizons, terms)
    targets: Table  # (rows, horizons), in spreads; NaN where unknown
    spread: Table  # (rows,), relative to its mean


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

    def take(self) -> list[Array]:
        """The rows, context, terms and baseline seen since the last call."""
        parts = [np.concatenate(part) for part in zip(*self._blocks, strict=True)]
        self._blocks.clear()
        return parts


def _cut(rows: Array, context: Array, terms: Array, baseline: Array) -> Iterator[Examples]:
    """The examples in one series' rows, newest first."""
    spread = rows["spread"]
    targets = (values_ahead(rows, HORIZONS) - baseline) / np.where(spread > 0, spread, np.nan)[
        :, None
    ]
    for end in range(len(rows), min(LENGTH, len(rows)) - 1, -LENGTH):
        part = slice(max(end - LENGTH, 0), end)
        if spread[part].any():
            pieces = context[part], terms[part], targets[part], spread[part] / spread[part].mean()
            yield Examples(*map(_padded, pieces, (0, 0, np.nan, 0)))


def _padded(rows: Array, filler: float) -> Array:
    padding = np.full((LENGTH - len(rows), *rows.shape[1:]), filler)
    return np.concatenate([rows, padding], dtype=np.float32)


def make_examples(series: Iterable[Readings], settings: EngineSettings) -> Examples:
    recorder, examples = Recorder(), list[Examples]()
    changes = {"horizon": int(HORIZONS[-1]), "cells": (recorder,), "gate": "paper", "alerts": ()}
    engine = Engine.from_settings(settings.model_copy(update=changes))
    for readings in series:
        engine.ingest(readings)
        engine.drop(engine.names())
        if recorded := recorder.take():
            examples += islice(_cut(*recorded), MOST_EACH)
    return Examples(*map(np.stack, zip(*examples, strict=True)))
