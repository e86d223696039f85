"""One blend of the cells at every horizon, from its weights and corrections at the knots."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_CELLS
from stream_gnm.core.types import Array, Record
from stream_gnm.gates.horizons import interpolate
from stream_gnm.jit import helper, scratch
from stream_gnm.jit.layers import STRIP
from stream_gnm.jit.maths import TINY, bounded
from stream_gnm.jit.vectors import Vector, load, store, zeros


class Blend(NamedTuple):
    moves: Array  # (cells, horizon): each forecast less the last value
    weights: Array  # (knots, lanes)
    pulls: Array  # (knots,)


@helper
def _blend_strip(blend: Blend, shares: Array, start: int) -> tuple[Vector, Vector]:
    """The blend, and the cells' mean distance from it before it is pulled."""
    centre = distance = pull = closeness = zeros(STRIP)
    moves, weights = blend.moves, scratch((MAX_CELLS, STRIP), np.float32)
    for c in range(len(moves)):
        store(weights[c], interpolate(shares, blend.weights[:, c]))
        centre += load(weights[c], STRIP) * load(moves[c, start:], STRIP)
    for c in range(len(moves)):
        distance += load(weights[c], STRIP) * abs(load(moves[c, start:], STRIP) - centre)
    per_distance = 1 / max(distance, TINY)
    for c in range(len(moves)):  # one step of reweighted least squares towards their median
        departure = load(moves[c, start:], STRIP) - centre
        weight = load(weights[c], STRIP) / (1 + abs(departure) * per_distance)
        pull, closeness = pull + weight * departure, closeness + weight
    return centre + interpolate(shares, blend.pulls) * pull / max(closeness, TINY), distance


@helper
def combine(blend: Blend, shares: Array, value: float, path: Array, distances: Array) -> None:
    """Fill in the forecast, and whole strips of the cells' distance from it."""
    moves = scratch(STRIP, np.float32)
    for strip in range(len(shares)):
        start = strip * STRIP
        blended, distance = _blend_strip(blend, shares[strip], start)
        store(moves, blended)
        store(distances[start:], distance)
        part = path[start : start + STRIP]
        for h in range(len(part)):
            part[h] = value + moves[h]


@helper
def shift(path: Array, row: Record, shares: Array, at_knots: Array, swing: Array) -> None:
    """Move a forecast within its bounds, and further where the season is unsettled."""
    shifts = scratch(STRIP, np.float32)
    for strip in range(len(shares)):
        store(shifts, interpolate(shares[strip], at_knots))
        part, ahead = path[strip * STRIP : (strip + 1) * STRIP], swing[strip * STRIP + 1 :]
        for h in range(len(part)):
            part[h] = bounded(row, part[h] + shifts[h] * ahead[h])
