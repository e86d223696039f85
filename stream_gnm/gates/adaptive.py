"""Weights for each horizon, from each cell's recent errors.

At each knot a cell's log-weight adds up three things:

- its loss, over a short memory and a long one;
- its recent loss at the nearer knots, whose errors are known sooner;
- credit for having leaned the way that the blend was wrong, which rewards a cell that is
  mediocre alone but errs differently from the rest.

While a series is breaking out of its range, as a disk does when it starts to fill, that record was
earned on other behaviour, so only the newest errors count. Weights between knots are interpolated.

Weighing by a negative power of each forecast's discounted loss is the scheme of Bates and Granger
(1969), "The combination of forecasts", Journal of the Operational Research Society 20.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_CELLS, MAX_HORIZON
from stream_gnm.core.rows import GLACIAL, Block
from stream_gnm.core.setup import Change, Setup, Shared
from stream_gnm.core.stage import Arrays, Layout
from stream_gnm.core.types import Array, Record
from stream_gnm.gates.contract import Gate
from stream_gnm.jit import helper, lean_kernel, scratch
from stream_gnm.jit.maths import clip, exp2, f32, log2

# The powers of each loss in a weight.
OF_RECENT, OF_LASTING, OF_NEARER, OF_NEWEST = 1.0, 5.0, 1.5, 12.0
BREAKOUT = 0.6  # the share of recent steps at a new extreme that makes one
NO_CHANCE = -1000.0  # the prior of a cell that is not ready

STANDINGS = np.dtype(
    [
        ("count", np.float64),
        ("miss", np.float64),  # the mean error of all cells, in which losses are measured
        ("recent", np.float32, (MAX_CELLS,)),
        ("newest", np.float32, (MAX_CELLS,)),
        ("lasting", np.float32, (MAX_CELLS,)),
        ("credit", np.float32, (MAX_CELLS,)),
        ("weights", np.float32, (MAX_CELLS,)),
    ]
)


@helper
def _learn_miss(standings: Record, miss: float) -> float:
    """Follow the mean error of the cells, and return the inverse of the unit of loss."""
    standings.count += 1
    tamed = min(miss, 10 * standings.miss) if standings.miss > 0 else miss
    standings.miss += max(1 / standings.count, 0.02) * (tamed - standings.miss)
    return 1 / (0.1 * miss + 0.9 * standings.miss)


@helper
def _learn_losses(standings: Record, relative: Array, blend: float, knot: int) -> None:
    youth = 1 / standings.count
    quick, slow = f32(max(youth, 1 / (10 + 2 * knot))), f32(max(youth, 1 / (1200 + 25 * knot)))
    pull = f32(0.12 / (1 + 0.2 * knot)) * clip(blend, f32(1))
    for c in range(MAX_CELLS):
        size = min(abs(relative[c]), f32(20))
        loss = size + f32(0.3) * size * size
        standings.newest[c] += f32(0.3) * (size - standings.newest[c])
        standings.recent[c] += quick * (loss - standings.recent[c])
        standings.lasting[c] += slow * (loss - standings.lasting[c])
        credit = standings.credit[c] + pull * clip(blend - relative[c], f32(3))
        standings.credit[c] = f32(0.999) * credit


@helper
def _judge(standings: Record, errors: Array, knot: int) -> None:
    """Update a knot's standings with the errors that have just been revealed."""
    total = judged = blend_error = 0.0
    for c in range(len(errors)):
        error = errors[c] if errors[c] == errors[c] else 0.0
        total += abs(error)
        blend_error += standings.weights[c] * error
        judged += errors[c] == errors[c]
    if total == 0:
        return
    miss = total / judged
    per_miss = _learn_miss(standings, miss)
    relative, blend = scratch(MAX_CELLS, np.float32), f32(blend_error * per_miss)
    absent = f32(np.copysign(1.2 * miss * per_miss, blend))  # charged to a cell that was not ready
    for c in range(MAX_CELLS):
        relative[c] = absent
    for c in range(len(errors)):
        relative[c] = errors[c] * per_miss if errors[c] == errors[c] else absent
    _learn_losses(standings, relative, blend, knot)


@helper
def _reweigh(all_standings: Array, knots: Array, priors: Array) -> None:
    earned, nearer = scratch(MAX_CELLS, np.float32), scratch(MAX_CELLS, np.float32)
    shares = scratch(MAX_CELLS, np.float32)
    for c in range(MAX_CELLS):
        earned[c] = nearer[c] = 0.0
    for k in range(len(knots)):
        own, total = all_standings[k], f32(0)
        # What a far knot has seen is scarce and stale, so it leans on the knot before.
        trust = f32(own.count / (own.count + knots[k] + 3) / (1 + knots[k] / 100))
        for c in range(MAX_CELLS):
            recent, lasting = log2(own.recent[c] + f32(1e-3)), log2(own.lasting[c] + f32(1e-3))
            record = own.credit[c] - f32(OF_RECENT) * recent - f32(OF_LASTING) * lasting
            earned[c] += trust * (record - earned[c])
            merit = priors[c] + earned[c] - f32(OF_NEARER) * nearer[c]
            shares[c] = exp2(merit) if priors[c] > NO_CHANCE else f32(0)
            total += shares[c]
            nearer[c] += trust * f32(0.5) * (recent - nearer[c])
        for c in range(MAX_CELLS):
            own.weights[c] = shares[c] / total if total > 0 else f32(0)


@helper
def _break_out(all_standings: Array, priors: Array, share: float) -> None:
    """Hand a share of the weight to the cells with the least of the newest errors."""
    merit, shares = scratch(MAX_CELLS, np.float32), scratch(MAX_CELLS, np.float32)
    for c in range(MAX_CELLS):
        merit[c] = 0.0
    for k in range(len(all_standings)):
        own, total = all_standings[k], f32(0)
        for c in range(MAX_CELLS):
            if own.count > 0:
                merit[c] += f32(0.25) * (
                    -f32(OF_NEWEST) * log2(own.newest[c] + f32(0.01)) - merit[c]
                )
            shares[c] = exp2(merit[c]) if priors[c] > NO_CHANCE else f32(0)
            total += shares[c]
        for c in range(MAX_CELLS if total > 0 else 0):
            own.weights[c] += f32(share) * (shares[c] / total - own.weights[c])


@helper
def _watch_range(push: float, row: Record) -> float:
    """A moving mean of whether the series is at a new high (1), a new low (-1) or neither."""
    margin, level = row.scale / 2, row.levels[GLACIAL]
    is_high = row.high - row.value < margin and row.adjusted - level > 3 * row.scale
    is_low = (
        row.value - row.low < margin
        and level - row.adjusted > 3 * row.scale
        and row.value > row.floor
    )
    # A season's peak also sets a few new highs, so there the run must be longer.
    return push + (int(is_high) - int(is_low) - push) / (6 + min(row.lag, 200) / 5)


@helper
def _blend(row: Record, standings: Array, knots: Array, moves: Array, mean: Array) -> None:
    h = 0
    for k in range(len(knots)):
        later, earlier = standings[k].weights, standings[max(k - 1, 0)].weights
        pace = f32(1) / f32(knots[k] - h)
        while h < knots[k]:
            back, move = f32(knots[k] - 1 - h) * pace, f32(0)
            for c in range(MAX_CELLS):
                move += (later[c] + back * (earlier[c] - later[c])) * moves[h, c]
            mean[h] = min(max(row.value + move, row.floor), row.ceiling)
            h += 1


class _Given(NamedTuple):
    knots: Array
    priors: Array
    forecasts: Array
    errors: Array


@helper
def _note_cells(given: _Given, i: int, value: float, chances: Array, moves: Array) -> None:
    """Each cell's prior, and each of its forecasts as a move from the last value."""
    for c in range(len(given.forecasts)):
        path = given.forecasts[c, i]
        is_ready = path[0] == path[0]
        chances[c] = given.priors[c] if is_ready else NO_CHANCE
        for h in range(len(path)):
            moves[h, c] = path[h] - value if is_ready else 0.0


@helper
def _publish(weights: Array, published: Array) -> None:
    """They add up to 1 in double precision."""
    total = 0.0
    for c in range(len(published)):
        total += weights[c]
    for c in range(len(published)):
        published[c] = weights[c] / total if total > 0 else 0.0


@lean_kernel
def _weigh(
    rows: Array, inputs: tuple, all_standings: Array, pushes: Array, mean: Array, weights: Array
) -> None:
    given, chances = _Given(*inputs), scratch(MAX_CELLS, np.float32)
    moves = scratch((MAX_HORIZON, MAX_CELLS), np.float32)
    knots, horizon = given.knots, mean.shape[1]
    for c in range(MAX_CELLS):
        chances[c] = NO_CHANCE
    for h in range(horizon):
        for c in range(MAX_CELLS):
            moves[h, c] = 0.0
    for i in range(len(rows)):
        row, standings = rows[i], all_standings[rows[i].series]
        for k in range(len(knots)):
            if knots[k] < row.seen:
                _judge(standings[k], given.errors[i, k], knots[k])
        _note_cells(given, i, row.value, chances, moves)
        _reweigh(standings, knots, chances)
        push = pushes[row.series] = _watch_range(pushes[row.series], row)
        if abs(push) > BREAKOUT:
            _break_out(standings, chances, min((abs(push) - BREAKOUT) / 0.2, 1.0))
        _blend(row, standings, knots, moves, mean[i])
        _publish(standings[0].weights, weights[i])


class AdaptiveGate(Gate):
    name = "adaptive"
    shaped_by = ("horizon", "cells")

    def __init__(self, priors: Sequence[float]) -> None:
        self.priors = np.array(priors, np.float32)

    def layout(self, setup: Setup) -> Layout:
        standings = np.dtype((STANDINGS, (len(setup.knots),)))
        return {"standings": standings, "push": np.dtype(np.float64)}

    def bind(self, setup: Setup, work: Arrays) -> None:
        given = _Given(setup.knots, self.priors, work["forecasts"], work["cell_errors"])
        own = self.state["standings"], self.state["push"]
        self._arrays = tuple(given), *own, work["mean"], work["weights"]
        self._mean, self._median = work["mean"], work["median"]

    def step(self, block: Block) -> None:
        _weigh(block.rows, *self._arrays)
        self._median[: len(block.rows)] = self._mean[: len(block.rows)]

    def needs_relearning(self, change: Change) -> bool:
        return change.adds_cells

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        """A new knot takes the record of the nearest, which is longer than the history."""
        self.state["push"][row["series"]] = stored["push"]
        if len(change.cells.new):
            standings = self.state["standings"][row["series"]]
            for new, old in enumerate(change.nearest_knots):
                _inherit_knot(standings[new], stored["standings"][old], change.cells)


def _inherit_knot(standings: Record, stored: Record, cells: Shared) -> None:
    """Kept cells keep their record. A new one stands to them as it did in relearning."""
    for loss in ("recent", "newest", "lasting"):
        relearned, kept = standings[loss][cells.new], stored[loss][cells.old]
        if relearned.any():
            standings[loss] *= kept.sum() / relearned.sum()
    standings["credit"] += (stored["credit"][cells.old] - standings["credit"][cells.new]).mean()
    standings["count"], standings["miss"], standings["weights"] = stored["count"], stored["miss"], 0
    for field in ("recent", "newest", "lasting", "credit", "weights"):
        standings[field][cells.new] = stored[field][cells.old]
