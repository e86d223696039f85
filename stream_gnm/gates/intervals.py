"""Prediction intervals and anomaly scores.

Each side of an interval is an expected error, from `error_sizes`, times a multiplier for that knot,
side and level, which `conformal` calibrates against the intervals that were really issued.
"""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_HORIZON, MAX_KNOTS
from stream_gnm.core.records import copy_by_name
from stream_gnm.core.rows import UNPUBLISHED, Block
from stream_gnm.core.setup import Change, Setup
from stream_gnm.core.stage import Arrays, Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.gates import conformal, error_profiles, error_sizes
from stream_gnm.gates.conformal import INDEX, MULTIPLIER
from stream_gnm.gates.error_sizes import AT_KNOT, VOLATILITY, ErrorSizes
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import between_knots


class _State(NamedTuple):
    volatility: Array
    at_knots: Array
    profiles: Array
    stretch: Array  # (series, knots, levels, sides): factors on the multipliers, less 1
    issued: Array  # (series, places, sides): a delay line of the expected errors


class _Given(NamedTuple):
    knots: Array
    levels: Array  # from `level_table`
    places: Array
    targets: Array
    forecasts: Array
    mean: Array
    errors: Array


class _Side(NamedTuple):
    """The expected error on one side of one row."""

    direction: int  # -1 below, 1 above
    at_knots: Array
    shape: Array  # a factor for each horizon
    stretch: Array  # (knots, levels, sides)


@helper
def _learn(sizes: ErrorSizes, state: _State, given: _Given, row: Record, i: int) -> None:
    stretch, issued, ratios, known = state.stretch[row.series], state.issued[row.series], 0.0, 0.0
    for k in range(len(given.knots)):
        knot, error, at_knot = given.knots[k], given.errors[i, k], sizes.at_knots[k]
        if error == error and knot < row.seen:
            ratios += error_sizes.learn(at_knot, row, knot, error)
            known += 1
            pace = conformal.pace_at(knot, at_knot.count)
            conformal.calibrate(stretch[k], given.levels, issued[given.places[i, k]], error, pace)
    for which in range(2 if known else 0):
        error_profiles.learn(sizes.profiles[which], ratios / known)


@helper
def _draw(side: _Side, given: _Given, row: Record, mean: Array, edges: Array) -> None:
    """Fill `edges[level, horizon]`. Each is at least as far out as the one within it."""
    knots, levels, widths = given.knots, given.levels, scratch(MAX_KNOTS, np.float64)
    which = int(side.direction > 0)
    for k in range(len(knots)):
        widths[k] = 0.0
    for level in range(len(levels)):
        for k in range(len(knots)):
            multiplier = levels[level, MULTIPLIER] * (1 + side.stretch[k, level, which])
            widths[k] = max(side.at_knots[k] * multiplier, widths[k])
        edge = edges[int(levels[level, INDEX])]
        between_knots(edge, knots, widths)
        for h in range(len(mean)):
            reach = side.direction * max(edge[h], 0.0) * side.shape[h]
            edge[h] = min(max(mean[h] + reach, row.floor), row.ceiling)


@lean_kernel
def _bound(
    rows: Array, arrays: tuple, inputs: tuple, lower: Array, upper: Array, scores: Array
) -> None:
    state, given = _State(*arrays), _Given(*inputs)
    knots, expected = given.knots, scratch((2, MAX_KNOTS), np.float64)
    disagreement = scratch(MAX_HORIZON, np.float64)[: given.mean.shape[1]]
    shape = scratch((2, MAX_HORIZON), np.float32)
    for i in range(len(rows)):
        row, mean, series = rows[i], given.mean[i], rows[i].series
        sizes = ErrorSizes(state.volatility[series], state.at_knots[series], state.profiles[series])
        error_profiles.follow(sizes.profiles, row)
        scores[i] = error_sizes.anomaly_score(sizes, row, given.errors[i, 0])
        _learn(sizes, state, given, row, i)

        error_sizes.measure_disagreement(given.forecasts, i, mean, disagreement)
        error_sizes.relate_to_usual(sizes.at_knots, row, knots, disagreement)
        error_sizes.expect_at_knots(sizes, row, knots, expected)
        error_sizes.shape_over_horizon(sizes, row, mean, disagreement, shape)
        for which, edges in enumerate((lower[i], upper[i])):
            for k in range(len(knots)):
                error = expected[which, k] * shape[which, knots[k] - 1]
                state.issued[series, given.places[i, k], which] = error
            if given.targets[i] != UNPUBLISHED:
                side = _Side(2 * which - 1, expected[which], shape[which], state.stretch[series])
                _draw(side, given, row, mean, edges)


class Intervals(Stage):
    name = "intervals"
    shaped_by = ("horizon", "levels", "cells", "gate")
    is_model = True

    def layout(self, setup: Setup) -> Layout:
        knots = len(setup.knots)
        return {
            "volatility": VOLATILITY,
            "at_knots": np.dtype((AT_KNOT, (knots,))),
            "profiles": np.dtype((error_profiles.TABLE, (2,))),
            "stretch": np.dtype((np.float64, (knots, len(setup.levels), 2))),
            "issued": np.dtype((np.float64, (len(setup.places), 2))),
        }

    def outputs(self, setup: Setup) -> Arrays:
        edges = setup.block_rows, len(setup.levels), setup.horizon
        return {
            "lower": np.zeros(edges),
            "upper": np.zeros(edges),
            "anomaly_score": np.zeros(setup.block_rows),
        }

    def bind(self, setup: Setup, work: Arrays) -> None:
        of_block = (work[name] for name in ("places", "targets", "forecasts", "mean", "errors"))
        given = _Given(setup.knots, conformal.level_table(setup.levels), *of_block)
        out = work["lower"], work["upper"], work["anomaly_score"]
        self._arrays = tuple(_State(**self.state)), tuple(given), *out

    def step(self, block: Block) -> None:
        _bound(block.rows, *self._arrays)

    def needs_relearning(self, change: Change) -> bool:
        return change.touches("horizon") or _has_other_errors(change)

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        own = _State(**{name: array[row["series"], ...] for name, array in self.state.items()})
        knots, places = change.knots, change.places
        shares = conformal.level_shares(change.new.levels, change.old.levels)
        own.stretch[:] = shares @ stored["stretch"][change.nearest_knots]
        copy_by_name(own.profiles, stored["profiles"])
        if not _has_other_errors(change):
            copy_by_name(own.volatility, stored["volatility"])
            for new, old in zip(*knots, strict=True):
                copy_by_name(own.at_knots[new, ...], stored["at_knots"][old, ...])
            own.at_knots["disagreement"][knots.new] *= len(change.new.cells) / len(change.old.cells)
            own.issued[places.new] = stored["issued"][places.old]


def _has_other_errors(change: Change) -> bool:
    """Whether the mean now comes mostly from other models, whose errors have another size."""
    most = max(len(change.new.cells), len(change.old.cells))
    return change.touches("gate") or 2 * len(change.cells.new) <= most
