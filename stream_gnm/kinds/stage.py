"""The stage that settles each row's kind, and makes every published path suit it."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.kinds import TURN, Kind
from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays, Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.angles import is_angle, wrap
from stream_gnm.jit.maths import bounded
from stream_gnm.kinds import counts, limits, meters, states

_LOWER, _MEDIAN, _UPPER, _MEAN = -1, 0, 1, 2  # a path's side

BEHAVIOUR = np.dtype(
    [
        ("readings", np.int64),
        ("floor", limits.LIMIT),
        ("ceiling", limits.LIMIT),
        ("meter", meters.METER),
        ("count", counts.COUNT),
        ("state", states.STATE),
    ],
    align=True,
)


class _Paths(NamedTuple):
    mean: Array
    median: Array
    lower: Array
    upper: Array
    cell_mean: Array  # of no cells, unless they are published


class _Shape(NamedTuple):
    """What one row's paths must keep to."""

    kind: int
    reading: float
    floor: float
    ceiling: float


@helper
def _present(row: Record) -> float:
    """The reading, unless the models set it aside as far out of range."""
    return row.reading if abs(row.reading - row.value) <= row.high - row.low else row.value


@helper
def _settle(seen: Record, row: Record) -> int:
    """Learn from a row, and give its kind."""
    if row.kind == Kind.STATE:
        states.follow(seen.state, row.reading)
    if row.kind >= Kind.GAUGE:
        return int(row.kind)
    value, is_first = _present(row), seen.readings == 1
    is_count = counts.follow(seen.count, value if is_first else seen.meter.recent[0], row.reading)
    meters.follow(seen.meter, value, is_first)
    if seen.state.novelties <= states.MOST_VALUES:
        states.follow(seen.state, row.reading)
    if states.is_state(seen.state, seen.readings):
        return Kind.STATE.value
    if seen.meter.believed and row.kind == Kind.ANY:
        return Kind.METER.value
    return Kind.COUNT.value if is_count else Kind.GAUGE.value


@helper
def _shape(path: Array, shape: _Shape, state: Record, side: int) -> None:
    """A mean may lie between the values that a series takes, but a quantile may not."""
    if shape.kind == Kind.METER:
        meters.keep_rising(path, shape.reading)
    elif side != _MEAN and shape.kind == Kind.COUNT:
        counts.make_whole(path)
    elif side != _MEAN and shape.kind == Kind.STATE:
        states.snap(path, state, side)
    for h in range(len(path)):
        path[h] = min(max(path[h], shape.floor), shape.ceiling)


@helper
def _shape_row(paths: _Paths, i: int, shape: _Shape, state: Record) -> None:
    _shape(paths.mean[i], shape, state, _MEAN)
    _shape(paths.median[i], shape, state, _MEDIAN)
    for level in range(paths.lower.shape[1]):
        _shape(paths.lower[i, level], shape, state, _LOWER)
        _shape(paths.upper[i, level], shape, state, _UPPER)
    for cell in range(paths.cell_mean.shape[1]):
        if paths.cell_mean[i, cell, 0] == paths.cell_mean[i, cell, 0]:
            _shape(paths.cell_mean[i, cell], shape, state, _MEAN)


@helper
def _hold_mean(paths: _Paths, i: int) -> None:
    """Every interval holds the mean, even that of a count which is nearly always 0."""
    for level in range(paths.lower.shape[1]):
        for h, mean in enumerate(paths.mean[i]):
            paths.lower[i, level, h] = min(paths.lower[i, level, h], mean)
            paths.upper[i, level, h] = max(paths.upper[i, level, h], mean)


@helper
def _wrap_row(paths: _Paths, i: int, kind: int) -> None:
    """Bring each direction onto the dial. Its bounds stay either side of it, and so may be off."""
    for h in range(paths.mean.shape[1]):
        unwrapped = paths.median[i, h]
        paths.mean[i, h] = paths.median[i, h] = direction = wrap(unwrapped, kind)
        for level in range(paths.lower.shape[1]):
            below, above = (
                unwrapped - paths.lower[i, level, h],
                paths.upper[i, level, h] - unwrapped,
            )
            paths.lower[i, level, h] = direction - min(below, TURN / 2)
            paths.upper[i, level, h] = direction + min(above, TURN / 2)
        for cell in range(paths.cell_mean.shape[1]):
            paths.cell_mean[i, cell, h] = wrap(paths.cell_mean[i, cell, h], kind)


@lean_kernel
def _suit(rows: Array, behaviours: Array, outputs: tuple, kinds: Array) -> None:
    paths = _Paths(*outputs)
    for i in range(len(rows)):
        row, seen = rows[i], behaviours[rows[i].series]
        seen.readings += 1
        kinds[i] = kind = _settle(seen, row)
        if is_angle(kind):
            _wrap_row(paths, i, kind)
            continue
        floor = -limits.ceiling(seen.floor, -row.reading, seen.readings)
        ceiling = limits.ceiling(seen.ceiling, row.reading, seen.readings)
        floor = max(floor, 0.0) if kind == Kind.COUNT else floor
        if Kind.METER <= kind <= Kind.STATE or floor > row.floor or ceiling < row.ceiling:
            floor = bounded(row, floor)
            ceiling = max(min(ceiling, row.ceiling), floor)
            _shape_row(paths, i, _Shape(kind, _present(row), floor, ceiling), seen.state)
        if kind == Kind.STATE and (
            row.kind == kind or states.has_labels(seen.state, seen.readings)
        ):
            states.choose_labels(paths.mean[i], paths.lower[i], paths.upper[i], seen.state)
        if Kind.COUNT <= kind <= Kind.STATE:
            _hold_mean(paths, i)


class Kinds(Stage):
    """Publishes `kind` as a code. The grid has already made rates and unwrapped angles."""

    name = "kinds"

    def layout(self, setup: Setup) -> Layout:
        return {"behaviour": BEHAVIOUR}

    def outputs(self, setup: Setup) -> Arrays:
        return {"kind": np.zeros(setup.block_rows)}

    def bind(self, setup: Setup, work: Arrays) -> None:
        arrays = {"cell_mean": np.zeros((setup.block_rows, 0, setup.horizon)), **work}
        paths = tuple(arrays[name] for name in _Paths._fields)
        self._arrays = self.state["behaviour"], paths, work["kind"]

    def step(self, block: Block) -> None:
        _suit(block.rows, *self._arrays)
