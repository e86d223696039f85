"""The few knots at which the networks run, and every horizon from those, a strip at a time."""

import numpy as np

from stream_gnm.core.arrays import linear_shares
from stream_gnm.core.limits import MAX_HORIZON
from stream_gnm.core.setup import Change, Setup, Shared, nearest, scored_horizons
from stream_gnm.core.types import Array
from stream_gnm.jit import helper
from stream_gnm.jit.layers import STRIP
from stream_gnm.jit.vectors import Vector, load, zeros

PADDED_HORIZON = -(-MAX_HORIZON // STRIP) * STRIP


def sparse_knots(horizon: int) -> Array:
    """1, 4, 16, ... up to half the horizon, and the horizon. A short one keeps every knot."""
    knots = scored_horizons(horizon)
    inner = [knot for knot in knots[::2] if 2 * knot <= horizon]
    return np.array(knots if len(inner) < 2 else [*inner, horizon])


def nearest_knots(change: Change) -> Array:
    return nearest(sparse_knots(change.new.horizon), sparse_knots(change.old.horizon))


def shared_places(change: Change) -> Shared:
    """The places in a delay line that the networks use both before and after a change."""
    knots = np.intersect1d(sparse_knots(change.new.horizon), sparse_knots(change.old.horizon))
    is_used = np.isin([change.new.places[place][0] for place in change.places.new], knots)
    return Shared(change.places.new[is_used], change.places.old[is_used])


def knot_shares(knots: Array, horizons: Array) -> Array:
    """(knots, horizons): straight lines between the knots, over the logarithm of the horizon."""
    return np.ascontiguousarray(linear_shares(np.log(horizons), np.log(knots)).T, np.float32)


def knot_tables(setup: Setup) -> tuple[Array, Array, Array]:
    """The sparse knots, their columns among all the knots, and `shares[strip, knot]`."""
    knots = sparse_knots(setup.horizon)
    horizons = np.arange(-(-setup.horizon // STRIP) * STRIP).reshape(-1, STRIP) + 1
    shares = np.array([knot_shares(knots, strip) for strip in horizons])
    return knots, np.searchsorted(setup.knots, knots), shares


@helper
def interpolate(shares: Array, at_knots: Array) -> Vector:
    path = zeros(STRIP)
    for k in range(len(shares)):
        path += at_knots[k] * load(shares[k], STRIP)
    return path
