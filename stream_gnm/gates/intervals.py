"""Prediction intervals and anomaly scores, around the median of either gate.

Each side of an interval is a width from `quantiles`, times a multiplier for that knot, side and
level, which `conformal` calibrates against the intervals that were really issued.
"""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_KNOTS
from stream_gnm.core.records import copy_by_name
from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Change, Setup
from stream_gnm.core.stage import Arrays, Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.core.weights import Weights
from stream_gnm.gates import conformal, error_profiles, quantiles, situation
from stream_gnm.gates import errors as error_records
from stream_gnm.gates.anomaly import anomaly_score
from stream_gnm.gates.conformal import INDEX, SCALE
from stream_gnm.gates.error_profiles import MAIN
from stream_gnm.gates.errors import ERRORS, LASTING, SPANS, USUAL
from stream_gnm.gates.horizons import (
    PADDED_HORIZON,
    interpolate,
    knot_tables,
    nearest_knots,
    shared_places,
    sparse_knots,
)
from stream_gnm.gates.quantiles import OUTPUTS, SHAPES, Paths
from stream_gnm.gates.situation import INPUTS, MOTION, OWN_RATIOS, OWN_SIGNED, Situation
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.angles import error_of
from stream_gnm.jit.layers import STRIP, perceptron
from stream_gnm.jit.maths import TINY, coming, exp2, f32, fill, inverse, log2
from stream_gnm.jit.vectors import load, store, zeros

LARGEST_HARDNESS = 8.0  # times the lasting error


class _State(NamedTuple):
    errors: Array
    motion: Array
    profiles: Array
    disagreements: Array  # (series, knots): the usual one
    stretch: Array  # (series, knots, levels, sides): the multipliers, in doublings
    medians: Array  # (series, places): a delay line
    widths: Array  # (series, places, levels, sides): likewise


class _Given(NamedTuple):
    knots: Array  # these three from `knot_tables`
    columns: Array
    shares: Array
    levels: Array  # from `level_table`
    places: Array
    matured: Array
    context: Array
    outlook: Array
    mean: Array
    median: Array
    disagreement: Array


class _Out(NamedTuple):
    lower: Array
    upper: Array
    anomaly_score: Array


class Seen(NamedTuple):
    """What the network saw at each row of a block. Only training gives these rows."""

    inputs: Array  # by knot
    shapes: Array  # by horizon
    units: Array


class _Desk(NamedTuple):
    """Working arrays for one row."""

    inputs: Array
    outputs: Array  # by knot, as is the next
    usual: Array  # the logarithm of the unit
    units: Array  # by horizon, as are the next two
    shapes: Array
    widths: Array


@helper
def _learn(now: Situation, state: _State, given: _Given, i: int) -> float:
    """Learn the errors that a row reveals, and return its anomaly score."""
    row, series, score, hardness, known = now.row, now.row.series, np.nan, 0.0, 0
    for k in range(len(now.knots)):
        knot, place, errors = now.knots[k], given.places[i, given.columns[k]], now.errors[k]
        if not (given.matured[i, given.columns[k]] and knot < row.seen):
            continue
        error = error_of(state.medians[series, place], row.reading, row.kind)
        if k == 0:
            score = anomaly_score(errors, state.profiles[series], error)
        if row.reading == row.value:  # a fault says nothing of the series
            error_records.learn(errors, row, knot, error)
            hardness += min(abs(error) * inverse(errors.sizes[LASTING]), LARGEST_HARDNESS)
            known += 1
            pace, issued = conformal.pace_at(knot, errors.count), state.widths[series, place]
            conformal.calibrate(state.stretch[series, k], given.levels, issued, error, pace)
    for which in range(2 if known else 0):
        error_profiles.learn(state.profiles[series, which], hardness / known)
    return score


@helper
def _describe(desk: _Desk, now: Situation, state: _State, given: _Given, i: int, k: int) -> None:
    row, inputs, h = now.row, desk.inputs, now.knots[k] - 1
    usual, per_unit = state.disagreements[row.series], inverse(now.errors[k].unit)
    disagreement = given.disagreement[i, h]
    usual[k] += (disagreement - usual[k]) / min(row.seen, SPANS[USUAL])
    inputs[OWN_SIGNED] = (given.median[i, h] - row.value) * per_unit
    inputs[OWN_SIGNED + 1] = (given.mean[i, h] - given.median[i, h]) * per_unit
    inputs[OWN_RATIOS], inputs[OWN_RATIOS + 1] = disagreement * per_unit, usual[k] * per_unit
    inputs[OWN_RATIOS + 2] = error_profiles.at(state.profiles[row.series, MAIN], -2)
    situation.describe(now, k, inputs)


@helper
def _find_widths(desk: _Desk, shares: Array) -> None:
    for strip in range(len(shares)):
        start = strip * STRIP
        units = max(exp2(interpolate(shares[strip], desk.usual)) - 2 * TINY, 0)  # 0 for a constant
        store(desk.units[start:], units)
        quantiles.take_logarithms(desk.shapes, start, units)
        for side in range(2):
            width = quantiles.reference_width(desk.outputs, shares[strip], desk.shapes, start, side)
            store(desk.widths[side, start:], units * width)


@helper
def _draw(desk: _Desk, state: _State, given: _Given, row: Record, i: int, edges: tuple) -> None:
    """Fill each side's `[level, horizon]`. Every interval holds the mean and those within it."""
    knots, levels, mean, median = given.knots, given.levels, given.mean[i], given.median[i]
    factors, widths = scratch(MAX_KNOTS, np.float32), scratch(PADDED_HORIZON, np.float32)
    for side in range(2):
        fill(factors, 0.0)
        for level in range(len(levels)):
            for k in range(len(knots)):
                power = quantiles.log_multiplier(desk.outputs[k], side, levels[level])
                power += state.stretch[row.series, k, level, side]
                factors[k] = max(levels[level, SCALE] * exp2(power), factors[k])
            for strip in range(len(given.shares)):
                reference = load(desk.widths[side, strip * STRIP :], STRIP)
                store(
                    widths[strip * STRIP :], reference * interpolate(given.shares[strip], factors)
                )
            for k in range(len(knots)):
                state.widths[row.series, given.places[i, given.columns[k]], level, side] = widths[
                    knots[k] - 1
                ]
            edge = edges[side][int(levels[level, INDEX])]
            for h in range(len(median)):
                if side:
                    edge[h] = min(max(median[h] + widths[h], mean[h]), row.ceiling)
                else:
                    edge[h] = max(min(median[h] - widths[h], mean[h]), row.floor)


@helper
def _show(desk: _Desk, seen: Seen, i: int) -> None:
    for h in range(seen.units.shape[1]):
        seen.units[i, h] = desk.units[h]
        for shape in range(SHAPES):
            seen.shapes[i, h, shape] = desk.shapes[shape, h]


@lean_kernel
def _bound(
    rows: Array, layers: tuple, inputs: tuple, arrays: tuple, outputs: tuple, shown: tuple
) -> None:
    state, given, out, seen = _State(*arrays), _Given(*inputs), _Out(*outputs), Seen(*shown)
    knots = given.knots
    desk = _Desk(
        scratch(INPUTS, np.float32), scratch((MAX_KNOTS, OUTPUTS), np.float32),
        scratch(MAX_KNOTS, np.float32), scratch(PADDED_HORIZON, np.float32),
        scratch((SHAPES, PADDED_HORIZON), np.float32), scratch((2, PADDED_HORIZON), np.float32),
    )  # fmt: skip
    for shape in range(SHAPES):  # the end of the last strip must hold numbers
        store(desk.shapes[shape, (len(given.shares) - 1) * STRIP :], zeros(STRIP))
    for i in range(len(rows)):
        row, series, following = rows[i], rows[i].series, rows[coming(rows, i)].series
        prefetch(state.errors, following)
        prefetch(state.profiles, following)
        prefetch(state.medians, following)
        prefetch(state.widths, following)
        now = Situation(row, given.context[i], state.motion[series], state.errors[series], knots)
        error_profiles.follow(state.profiles[series], row)
        out.anomaly_score[i] = _learn(now, state, given, i)
        situation.follow(now.motion, row)
        error_records.find_units(now.errors, row, knots)
        for k in range(len(knots)):
            _describe(desk, now, state, given, i, k)
            perceptron(layers, desk.inputs, desk.outputs[k])
            desk.usual[k] = log2(max(now.errors[k].unit, TINY))
            state.medians[series, given.places[i, given.columns[k]]] = given.median[i, knots[k] - 1]
            for j in range(INPUTS if len(seen.inputs) else 0):
                seen.inputs[i, k, j] = desk.inputs[j]
        paths = Paths(given.median[i], given.disagreement[i], given.outlook[i])
        quantiles.find_shapes(row, paths, state.profiles[series], desk.shapes)
        _find_widths(desk, given.shares)
        _draw(desk, state, given, row, i, (out.lower[i], out.upper[i]))
        if len(seen.inputs):
            _show(desk, seen, i)


class Intervals(Stage):
    name, version = "intervals", 2
    shaped_by = ("horizon", "levels", "cells", "gate")
    is_model = True

    def __init__(self, weights: Weights) -> None:
        self._layers = situation.perceptron_layers(weights, "quantiles", OUTPUTS)
        self._digest = weights.digest("quantiles")
        self.watch(0, 0, 0)

    def watch(self, rows: int, knots: int, horizon: int) -> Seen:
        """Keep what the network sees in each block from now on."""
        shapes = (knots, INPUTS), (horizon, SHAPES), (horizon,)
        seen = Seen(*(np.zeros((rows, *shape), f32) for shape in shapes))
        self._seen = tuple(seen)
        return seen

    def fingerprint(self) -> str:
        return f"{super().fingerprint()}:{self._digest}"

    def layout(self, setup: Setup) -> Layout:
        knots, places, levels = (
            len(sparse_knots(setup.horizon)),
            len(setup.places),
            len(setup.levels),
        )
        return {
            "errors": np.dtype((ERRORS, (knots,))),
            "motion": MOTION,
            "profiles": np.dtype((error_profiles.TABLE, (2,))),
            "disagreements": np.dtype((np.float64, (knots,))),
            "stretch": np.dtype((np.float64, (knots, levels, 2))),
            "medians": np.dtype((np.float64, (places,))),
            "widths": np.dtype((np.float32, (places, levels, 2))),
        }

    def outputs(self, setup: Setup) -> Arrays:
        edges = setup.block_rows, len(setup.levels), setup.horizon
        return _Out(np.zeros(edges), np.zeros(edges), np.zeros(setup.block_rows))._asdict()

    def bind(self, setup: Setup, work: Arrays) -> None:
        of_block = (work[name] for name in _Given._fields[4:])
        given = *knot_tables(setup), conformal.level_table(setup.levels), *of_block
        outputs = tuple(work[name] for name in _Out._fields)
        self._arrays = self._layers, given, tuple(_State(**self.state)), outputs

    def step(self, block: Block) -> None:
        _bound(block.rows, *self._arrays, self._seen)

    def needs_relearning(self, change: Change) -> bool:
        return change.touches("horizon") or _has_other_errors(change)

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        own = _State(**{name: array[row["series"], ...] for name, array in self.state.items()})
        shares = conformal.level_shares(change.new.levels, change.old.levels)
        own.stretch[:] = shares @ stored["stretch"][nearest_knots(change)]
        copy_by_name(own.profiles, stored["profiles"])
        if _has_other_errors(change):
            return
        knots = sparse_knots(change.new.horizon), sparse_knots(change.old.horizon)
        _, new, old = np.intersect1d(*knots, return_indices=True)
        own.motion[...], own.errors[new] = stored["motion"], stored["errors"][old]
        own.disagreements[new] = stored["disagreements"][old]
        new, old = shared_places(change)
        own.medians[new] = stored["medians"][old]
        widths = stored["widths"][old] / conformal.level_table(change.old.levels)[:, SCALE, None]
        own.widths[new] = conformal.level_table(change.new.levels)[:, SCALE, None] * (
            shares @ widths
        )


def _has_other_errors(change: Change) -> bool:
    """Whether the median now comes mostly from other models, whose errors have another size."""
    most = max(len(change.new.cells), len(change.old.cells))
    return change.touches("gate") or 2 * len(change.cells.new) <= most
