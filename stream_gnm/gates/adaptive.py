"""The learned gate: a small network weighs the cells at each knot, for the mean and the median.

A perceptron reads the series' situation. It puts out a coefficient for each trait of a cell, such
as its recent loss, and the biases of a few hidden units over those traits. A cell's log-weight is
linear in its traits and its units, so all cells share the weights and any cell fits in. A built-in
one also has a learned identity among its traits.

At each horizon a blend is then pulled, by a learned amount, towards the bulk of its cells and away
from one that stands alone. It is also shifted a little, and `totals` makes up what the mean still
lacks. All of these are interpolated between knots.

Learning the weights across many series follows Montero-Manso and others (2020), "FFORMA:
feature-based forecast model averaging", International Journal of Forecasting 36.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_CELLS, MAX_KNOTS
from stream_gnm.core.rows import SEASONAL, SWING, Block
from stream_gnm.core.setup import Change, Setup
from stream_gnm.core.stage import Arrays, Layout
from stream_gnm.core.types import Array, Record
from stream_gnm.core.weights import Weights
from stream_gnm.gates import blending, situation, standings, totals
from stream_gnm.gates.blending import Blend
from stream_gnm.gates.contract import Gate, Weighed
from stream_gnm.gates.errors import ERRORS, find_units
from stream_gnm.gates.horizons import (
    PADDED_HORIZON,
    knot_tables,
    nearest_knots,
    shared_places,
    sparse_knots,
)
from stream_gnm.gates.situation import INPUTS, MIDDLING, MOTION, OWN_RATIOS, OWN_SIGNED, Situation
from stream_gnm.gates.standings import MEAN, TRAITS
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.layers import STRIP, add_rows, perceptron
from stream_gnm.jit.maths import coming, copy, f32, inverse, longest_period, tanh
from stream_gnm.jit.vectors import Vector, load, store, total, zeros

IDENTITY = UNITS = 8
CELL_INPUTS = TRAITS + IDENTITY
# Where each part of the perceptron's output starts, after the coefficients of the two blends.
UNIT_BIASES = 2 * CELL_INPUTS
SHIFTS = UNIT_BIASES + UNITS
PULLS = SHIFTS + 2
OUTPUTS = 2 * STRIP
LARGEST_SHIFT = 0.5  # usual errors


class _Network(NamedTuple):
    layers: tuple
    into_units: Array  # (UNITS, CELL_INPUTS)
    from_units: Array  # (2, UNITS)
    identities: Array  # (IDENTITY, MAX_CELLS)
    priors: Array


class _Given(NamedTuple):
    knots: Array  # these three from `knot_tables`
    columns: Array
    shares: Array
    places: Array
    matured: Array
    context: Array
    outlook: Array
    forecasts: Array
    cell_errors: Array


class _State(NamedTuple):
    standings: Array
    errors: Array
    motion: Array
    means: Array  # a delay line, before their shortfall was added
    shortfalls: Array


class Seen(NamedTuple):
    """What the network saw at each row and knot of a block. Only training gives these rows."""

    inputs: Array
    traits: Array
    units: Array


class _Desk(NamedTuple):
    """Working arrays for one row."""

    moves: Array  # (cells, horizon): each forecast less the last value
    at_knots: Array  # (knots, lanes): the same
    revealed: Array  # (knots, lanes): the errors
    is_ready: Array
    inputs: Array
    traits: Array  # then the identity
    outputs: Array
    weights: Array  # (2, knots, lanes)
    shifts: Array  # (2, knots), as is the next
    pulls: Array


@helper
def _note_cells(desk: _Desk, given: _Given, i: int, value: float) -> None:
    for c in range(len(given.forecasts)):
        path, moves = given.forecasts[c, i], desk.moves[c]
        desk.is_ready[c] = is_ready = path[0] == path[0]
        for h in range(len(path)):
            moves[h] = path[h] - value if is_ready else 0.0
        for k in range(len(given.knots)):
            desk.at_knots[k, c] = moves[given.knots[k] - 1]
            desk.revealed[k, c] = given.cell_errors[i, given.columns[k], c]


@helper
def _learn(desk: _Desk, now: Situation, state: _State, given: _Given, i: int) -> None:
    row, series = now.row, now.row.series
    by_knot, shortfalls = state.standings[series], state.shortfalls[series]
    for k in range(len(now.knots)):
        knot, column, errors = now.knots[k], given.columns[k], now.errors[k]
        if given.matured[i, column] and knot < row.seen:
            standings.judge(by_knot[k], errors, row, knot, load(desk.revealed[k], by_knot[k].last))
            error = row.value - state.means[row.series, given.places[i, column]]
            shortfalls[k] = totals.learn_shortfall(shortfalls[k], errors, row, knot, error)


@helper
def _make_up_shortfall(state: _State, given: _Given, row: Record, i: int, mean: Array) -> None:
    series, knots, share = row.series, given.knots, 0.0
    for k in range(len(knots)):
        state.means[series, given.places[i, given.columns[k]]] = mean[knots[k] - 1]
        standing, errors = state.standings[series, k], state.errors[series, k]
        share = max(share, totals.skew_share(standing, errors, knots[k]))
    if share and len(given.forecasts) > 1:
        shifts = scratch(MAX_KNOTS, np.float32)
        for k in range(len(knots)):
            shifts[k] = share * state.shortfalls[series, k]
        blending.shift(mean, row, given.shares, shifts, given.outlook[i, SWING])


@helper
def _describe(desk: _Desk, now: Situation, standing: Record, k: int, seasonal: Array) -> None:
    inputs, is_ready = desk.inputs, load(desk.is_ready, standing.last)
    standings.describe_record(standing, k == 0, desk.traits)
    standings.reweigh(standing, desk.traits, is_ready)
    moves, per_unit = load(desk.at_knots[k], is_ready), inverse(now.errors[k].unit)
    change = seasonal[now.knots[k]] - seasonal[0]
    move, distance = standings.describe_moves(standing, moves, change, per_unit, desk.traits)
    inputs[OWN_SIGNED], inputs[OWN_SIGNED + 1] = move, change * per_unit
    inputs[OWN_RATIOS], inputs[OWN_RATIOS + 1] = distance, move
    inputs[OWN_RATIOS + 2] = total(is_ready) / MIDDLING
    situation.describe(now, k, inputs)


@helper
def _weigh_cells(desk: _Desk, network: _Network, k: int, is_ready: Vector) -> None:
    traits, outputs, units = desk.traits, desk.outputs, scratch((UNITS, MAX_CELLS), np.float32)
    for unit in range(UNITS):
        bias = zeros(is_ready) + outputs[UNIT_BIASES + unit]
        store(units[unit], max(add_rows(bias, network.into_units[unit], traits, CELL_INPUTS), 0))
    for blend in range(2):
        merits = add_rows(load(network.priors, is_ready), network.from_units[blend], units, UNITS)
        merits = add_rows(merits, outputs[blend * CELL_INPUTS :], traits, CELL_INPUTS)
        store(desk.weights[blend, k], standings.softmax(merits, is_ready))


@helper
def _find_corrections(desk: _Desk, unit: float, k: int) -> None:
    for blend in range(2):
        desk.shifts[blend, k] = LARGEST_SHIFT * unit * tanh(desk.outputs[SHIFTS + blend])
        desk.pulls[blend, k] = 2 * tanh(desk.outputs[PULLS + blend])


@helper
def _fall_back(desk: _Desk, now: Situation, standing: Record, k: int) -> None:
    """A record that was relearned may not span a season, which the network was never shown.

    Until it does, the online blends stand in for the rest.
    """
    # A young series' record is as long as it can be.
    longest = min(longest_period(now.row), now.row.seen / 2 - 1)
    if now.errors[0].count < longest:
        spanned = (now.errors[0].count / longest) ** 2
        for blend in range(2):
            online = load(standing.weights[blend], standing.last)
            weights = desk.weights[blend, k]
            store(weights, online + spanned * (load(weights, online) - online))
            desk.shifts[blend, k] *= spanned
            desk.pulls[blend, k] *= spanned


@helper
def _blend(desk: _Desk, given: _Given, row: Record, i: int, out: Weighed) -> None:
    moves, distances = desk.moves[: len(given.forecasts)], scratch(PADDED_HORIZON, np.float32)
    for which, path in enumerate((out.mean[i], out.median[i])):
        blend = Blend(moves, desk.weights[which], desk.pulls[which])
        blending.combine(blend, given.shares, row.value, path, distances)
        blending.shift(path, row, given.shares, desk.shifts[which], given.outlook[i, SWING])
        if which == MEAN:
            copy(out.disagreement[i], distances)


@helper
def _publish(weights: Array, published: Array) -> None:
    """They add up to 1 in double precision."""
    whole = 0.0
    for c in range(len(published)):
        whole += weights[c]
    for c in range(len(published)):
        published[c] = weights[c] * inverse(whole)


@helper
def _show(desk: _Desk, unit: float, seen: Seen, i: int, k: int) -> None:
    seen.units[i, k] = unit
    copy(seen.inputs[i, k], desk.inputs)
    for c in range(seen.traits.shape[2]):
        copy(seen.traits[i, k, c], desk.traits[:, c])


@helper
def _clear(desk: _Desk, identities: Array, strips: int) -> None:
    """Lanes that hold no cell, and the end of the last strip, must hold numbers."""
    blank = zeros(MAX_CELLS)
    store(desk.is_ready, blank)
    for j in range(CELL_INPUTS):
        store(desk.traits[j], load(identities[j - TRAITS], blank) if j >= TRAITS else blank)
    for k in range(MAX_KNOTS):
        store(desk.at_knots[k], blank)
        store(desk.revealed[k], blank + np.nan)
    for c in range(MAX_CELLS):
        store(desk.moves[c, (strips - 1) * STRIP :], zeros(STRIP))


@lean_kernel
def _weigh(
    rows: Array, weights: tuple, inputs: tuple, arrays: tuple, outputs: tuple, shown: tuple
) -> None:
    network, given, state = _Network(*weights), _Given(*inputs), _State(*arrays)
    out, seen, knots = Weighed(*outputs), Seen(*shown), given.knots
    desk = _Desk(
        scratch((MAX_CELLS, PADDED_HORIZON), np.float32),
        scratch((MAX_KNOTS, MAX_CELLS), np.float32), scratch((MAX_KNOTS, MAX_CELLS), np.float32),
        scratch(MAX_CELLS, np.float32), scratch(INPUTS, np.float32),
        scratch((CELL_INPUTS, MAX_CELLS), np.float32), scratch(OUTPUTS, np.float32),
        scratch((2, MAX_KNOTS, MAX_CELLS), np.float32), scratch((2, MAX_KNOTS), np.float32),
        scratch((2, MAX_KNOTS), np.float32),
    )  # fmt: skip
    _clear(desk, network.identities, len(given.shares))
    for i in range(len(rows)):
        row, series, following = rows[i], rows[i].series, rows[coming(rows, i)].series
        prefetch(state.standings, following)
        prefetch(state.errors, following)
        by_knot = state.standings[series]
        now = Situation(row, given.context[i], state.motion[series], state.errors[series], knots)
        _note_cells(desk, given, i, row.value)
        is_ready = load(desk.is_ready, by_knot[0].last)
        is_blend = total(is_ready) > 1  # a lone cell speaks for itself
        if row.reading == row.value:  # a fault says nothing of the cells
            _learn(desk, now, state, given, i)
        situation.follow(now.motion, row)
        find_units(now.errors, row, knots)
        for k in range(len(knots)):
            _describe(desk, now, by_knot[k], k, given.outlook[i, SEASONAL])
            perceptron(network.layers, desk.inputs, desk.outputs)
            _weigh_cells(desk, network, k, is_ready)
            _find_corrections(desk, now.errors[k].unit if is_blend else 0.0, k)
            _fall_back(desk, now, by_knot[k], k)
            if len(seen.inputs):
                _show(desk, now.errors[k].unit, seen, i, k)
        _blend(desk, given, row, i, out)
        _make_up_shortfall(state, given, row, i, out.mean[i])
        _publish(desk.weights[MEAN, 0], out.weights[i])


class AdaptiveGate(Gate):
    """`priors` gives each cell's by name, in the ensemble's order."""

    name, version = "adaptive", 2
    shaped_by = ("horizon", "cells")

    def __init__(self, priors: Mapping[str, float], weights: Weights) -> None:
        identities, padded = np.zeros((IDENTITY, MAX_CELLS), f32), np.zeros(MAX_CELLS, f32)
        padded[: len(priors)] = list(priors.values())
        for lane, name in enumerate(priors):
            if (key := f"gate.identity.{name}") in weights.arrays:
                identities[:, lane] = weights.matrix(key, IDENTITY)
        self._network = _Network(
            situation.perceptron_layers(weights, "gate", OUTPUTS),
            weights.matrix("gate.into_units", UNITS, CELL_INPUTS),
            weights.matrix("gate.from_units", 2, UNITS),
            identities,
            padded,
        )
        self._digest = weights.digest("gate")
        self.watch(0, 0, 0)

    def watch(self, rows: int, knots: int, cells: int) -> Seen:
        """Keep what the network sees in each block from now on."""
        shapes = (INPUTS,), (cells, TRAITS), ()
        seen = Seen(*(np.zeros((rows, knots, *shape), f32) for shape in shapes))
        self._seen = tuple(seen)
        return seen

    def fingerprint(self) -> str:
        return f"{super().fingerprint()}:{self._digest}"

    def layout(self, setup: Setup) -> Layout:
        knots = (len(sparse_knots(setup.horizon)),)
        return {
            "standings": np.dtype((standings.standing_dtype(len(setup.cells)), knots)),
            "errors": np.dtype((ERRORS, knots)),
            "motion": MOTION,
            "means": np.dtype((np.float64, (len(setup.places),))),
            "shortfalls": np.dtype((np.float64, knots)),
        }

    def bind(self, setup: Setup, work: Arrays) -> None:
        of_block = (work[name] for name in _Given._fields[3:])
        given = *knot_tables(setup), *of_block
        outputs = tuple(work[name] for name in Weighed._fields)
        self._arrays = tuple(self._network), given, tuple(_State(**self.state)), outputs

    def step(self, block: Block) -> None:
        _weigh(block.rows, *self._arrays, self._seen)

    def needs_relearning(self, change: Change) -> bool:
        return change.adds_cells

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        """A new knot takes the record of the nearest, which is longer than the history."""
        own = _State(**{name: array[row["series"], ...] for name, array in self.state.items()})
        own.motion[...] = stored["motion"]
        own.means[:], places = row["value"], shared_places(change)
        own.means[places.new] = stored["means"][places.old]
        if len(change.cells.new):
            old = nearest_knots(change)
            own.errors[:], own.shortfalls[:] = stored["errors"][old], stored["shortfalls"][old]
            standings.inherit(own.standings, stored["standings"][old], change.cells)
