"""Analogues Complexing: find past windows like the present one, and combine what followed them."""

import numpy as np

from stream_gnm.cells.contract import MEMORY, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import add_scaled, coming, f32, fill

WINDOW = 16
SHORTLIST = 12
SEARCH_EVERY = 12  # readings
STRETCH = 8  # steps of the history, which give at most one analogue
LEVEL_SHARE = 0.9  # of a difference in level that the distance forgives
LEAST_DISTANCE = 1e-12  # keeps the weight of an exact match finite
NEWEST_DECAY = 0.9  # of the gap at the newest value, beyond the whole window's

PART = 8  # of the window, compared in one sweep of the history
VALUES_PER_CACHE_LINE = 16

MODEL = np.dtype(
    [
        ("count", np.int64),  # analogues on the shortlist
        ("searched", np.int64),  # the history's length at the last search
        ("lags", np.int32, (SHORTLIST,)),  # how far back each analogue lies
    ],
    align=True,
)


class Analogues(VersionedCell):
    """Nearest-neighbour forecasting, on windows of 16 steps.

        ŷ(h) = Σ w[a] (y[t + h - lag[a]] + offset[a]) / Σ w[a]        w[a] = 1 / distance[a]²

    An analogue's offset is how far it lies below the present window, and its distance is the sum
    of their squared differences, with most of the offset forgiven. Every few steps the whole
    history is searched for a shortlist, which is weighed again at each step.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> model = Forecaster(cells=[Analogues()], seasons=[])
    >>> for y in [3, 1, 4, 1, 5, 9, 2] * 30:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(7)]
    [3, 1, 4, 1, 5, 9, 2]

    References
    ----------
    Bouška and Kordík. Time series prediction by means of GMDH Analogues Complexing and GAME.
    """

    name = "analogues"
    version = 2

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": MODEL}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.past, state["model"], out)


@lean_kernel
def _step(rows: Array, past: Array, models: Array, out: Array) -> None:
    distances, offsets = scratch(SHORTLIST, np.float32), scratch(SHORTLIST, np.float32)
    horizon = out.shape[1]
    for i in range(len(rows)):
        row, following = rows[i], rows[coming(rows, i)]
        model, values = models[row.series], past[row.series, row.end - row.known : row.end]
        if len(values) < WINDOW + horizon + STRETCH:
            model.count = 0
            fill(out[i], np.nan)
            continue
        if following.series != row.series:
            _prefetch_shortlist(models[following.series], past, following, horizon)

        is_due = (row.seen + row.seed) % SEARCH_EVERY == 0
        if is_due or model.count == 0 or len(values) < model.searched:
            _search(model, values, horizon)
        _compare_shortlist(model, values, distances, offsets)
        _combine(model, row, values, distances, offsets, out[i])


@helper
def _prefetch_shortlist(model: Record, past: Array, row: Record, horizon: int) -> None:
    values = past[row.series]
    for lag in model.lags[: model.count]:
        first, last = row.end - lag - WINDOW, row.end - lag + horizon - 1
        for place in range(first, last + VALUES_PER_CACHE_LINE, VALUES_PER_CACHE_LINE):
            prefetch(values, place)


@helper
def _distance(squares: float, total: float) -> float:
    """From Σ d² and Σ d, where d are the differences between two windows."""
    return squares - f32(LEVEL_SHARE / WINDOW) * total * total


@helper
def _search(model: Record, values: Array, nearest_lag: int) -> None:
    """Make the shortlist afresh, from the nearest window of each stretch."""
    distances, listed = scratch(MEMORY, np.float32), scratch(SHORTLIST, np.float32)
    count = len(values) - WINDOW - nearest_lag + 1
    _compare_all(values, distances[:count])
    model.count, model.searched = 0, len(values)
    for last in range(count - 1, STRETCH - 2, -STRETCH):  # newest first, so that it wins ties
        least = distances[last]
        for back in range(1, STRETCH):
            least = min(least, distances[np.uint64(last - back)])
        if model.count == SHORTLIST and least >= listed[SHORTLIST - 1]:
            continue
        start = last
        while distances[start] > least:
            start -= 1
        _insert(model, listed, least, len(values) - WINDOW - start)


@helper
def _compare_all(values: Array, distances: Array) -> None:
    """The present window's distance from the one that starts at each place."""
    totals, present = scratch(MEMORY, np.float32), values[len(values) - WINDOW :]
    fill(distances, 0.0)
    fill(totals[: len(distances)], 0.0)
    for part in range(0, WINDOW, PART):
        earlier, now = values[part:], present[part:]
        for start in range(len(distances)):
            squares, total = distances[start], totals[start]
            for j in range(PART):
                # An unsigned index spares the test for a negative one, so the loop vectorises.
                difference = earlier[np.uint64(start + j)] - now[j]
                squares += difference * difference
                total += difference
            distances[start], totals[start] = squares, total
    for start in range(len(distances)):
        distances[start] = _distance(distances[start], totals[start])


@helper
def _insert(model: Record, listed: Array, distance: float, lag: int) -> None:
    """Put an analogue on the shortlist, whose distances `listed` holds in ascending order."""
    place = min(model.count, SHORTLIST - 1)
    while place > 0 and listed[place - 1] > distance:
        listed[place], model.lags[place] = listed[place - 1], model.lags[place - 1]
        place -= 1
    listed[place], model.lags[place] = distance, lag
    model.count = min(model.count + 1, SHORTLIST)


@helper
def _compare_shortlist(model: Record, values: Array, distances: Array, offsets: Array) -> None:
    present = values[len(values) - WINDOW :]
    for a in range(model.count):
        window = values[len(values) - WINDOW - model.lags[a] :]
        squares = total = f32(0)
        for j in range(WINDOW):
            difference = present[j] - window[j]
            squares += difference * difference
            total += difference
        distances[a], offsets[a] = _distance(squares, total), total / WINDOW


@helper
def _combine(
    model: Record, row: Record, values: Array, distances: Array, offsets: Array, path: Array
) -> None:
    least = f32(np.inf)
    for a in range(model.count):
        least = min(least, distances[a])
    fill(path, 0.0)
    total_weight = offset = newest_offset = 0.0
    for a in range(model.count):
        weight = ((least + LEAST_DISTANCE) / (distances[a] + LEAST_DISTANCE)) ** 2
        end = len(values) - model.lags[a]
        add_scaled(path, weight, values[end:])
        total_weight += weight
        offset += weight * offsets[a]
        newest_offset += weight * (values[-1] - values[end - 1])
    excess = newest_offset - offset
    for h in range(len(path)):
        path[h] = row.anchor + row.unit * (path[h] + offset + excess) / total_weight
        excess *= NEWEST_DECAY
