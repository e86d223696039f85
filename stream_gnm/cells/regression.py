"""The regression on a block's features that `direct`, `rnn` and `lstm` find coefficients for.

    ŷ(h) = fast level + profile[t + h] + spread (a(h) · context + b(h) · terms[h])

A cell gives a and b at the knots, and they are interpolated between them.
"""

from operator import attrgetter
from typing import NamedTuple

from stream_gnm.cells.contract import FAST, MEMORY, SEASONAL, TERMS, Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import f32

LEAST_LEEWAY = 0.5  # of a series' range, by which a forecast may leave that range


class Features(NamedTuple):
    """The arrays of a block that the regression reads."""

    rows: Array
    outlook: Array
    context: Array
    terms: Array
    knots: Array


# numba takes a microsecond longer to be passed a named tuple, so a kernel names this one itself.
feature_arrays = attrgetter(*Features._fields)


class AtKnots(NamedTuple):
    """One row's regression at each knot."""

    from_context: Array  # (knots,): a · context
    of_terms: Array  # (knots, TERMS): b


@helper
def baseline(features: Features, i: int, horizon: int) -> float:
    """The forecast for row i that the regression adds to."""
    return features.rows[i].levels[FAST] + features.outlook[i, SEASONAL, horizon]


@helper
def plausible_range(row: Record, horizon: int) -> tuple[float, float]:
    """Features unlike any that were learned from must not throw a forecast far out."""
    leeway = (row.high - row.low) * (LEAST_LEEWAY + horizon / min(row.seen, MEMORY))
    return row.low - leeway, row.high + leeway


@helper
def forecast(features: Features, i: int, at_knots: AtKnots, path: Array) -> None:
    row, terms, knots = features.rows[i], features.terms[i], features.knots
    from_context, of_terms = at_knots
    profile, h = features.outlook[i, SEASONAL, 1:], 0
    lowest, highest = plausible_range(row, len(path))
    for k in range(len(knots)):
        before, per_step = max(k - 1, 0), f32(1) / f32(knots[k] - h)
        while h < knots[k]:
            back = f32(knots[k] - 1 - h) * per_step  # of the way to the knot before
            total = from_context[k] + back * (from_context[before] - from_context[k])
            for j in range(TERMS):
                slope = of_terms[before, j] - of_terms[k, j]
                total += (of_terms[k, j] + back * slope) * terms[h, j]
            value = row.levels[FAST] + profile[h] + row.spread * total
            path[h] = min(max(value, lowest), highest)
            h += 1
