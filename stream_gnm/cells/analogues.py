"""Analogues Complexing: find past windows like the present one, and combine what followed them.

Every few steps the whole history is searched for a shortlist. At each step the shortlist is
weighed again by its distance from the newest window, after removing each window's own level.
"""

import numpy as np

from stream_gnm.cells.contract import MEMORY, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.maths import add_scaled, coming, f32, fill

WINDOW = 16
PART = 8  # of the window, compared in one sweep of the history
SHORTLIST = 12
SEARCH_EVERY = 8
LEVEL_SHARE = 0.9  # of a difference in level that is forgiven
STRETCH = 8  # of the history, which gives at most one analogue

MODEL = np.dtype(
    [("count", np.int64), ("searched", np.int64), ("lags", np.int32, (SHORTLIST,))], align=True
)


@helper
def _search(model: Record, values: Array, nearest_lag: int) -> None:
    distances, offsets = scratch(MEMORY, np.float32), scratch(MEMORY, np.float32)
    best = scratch(SHORTLIST, np.float32)
    count = len(values) - WINDOW - nearest_lag + 1
    present = values[len(values) - WINDOW :]
    fill(distances[:count], 0.0)
    fill(offsets[:count], 0.0)
    for part in range(0, WINDOW, PART):
        earlier, now = values[part:], present[part:]
        for start in range(count):
            squares, offset = distances[start], offsets[start]
            for j in range(PART):
                difference = earlier[np.uint64(start + j)] - now[j]
                squares += difference * difference
                offset += difference
            distances[start], offsets[start] = squares, offset
    for start in range(count):
        distances[start] -= f32(LEVEL_SHARE / WINDOW) * offsets[start] ** 2

    model.count = 0
    for last in range(count - 1, STRETCH - 2, -STRETCH):  # newest first, so that it wins ties
        least = distances[last]
        for back in range(1, STRETCH):
            least = min(least, distances[np.uint64(last - back)])
        if model.count == SHORTLIST and least >= best[SHORTLIST - 1]:
            continue
        start = last
        while distances[start] > least:
            start -= 1
        place = min(model.count, SHORTLIST - 1)
        while place > 0 and best[place - 1] > least:
            best[place], model.lags[place] = best[place - 1], model.lags[place - 1]
            place -= 1
        best[place], model.lags[place] = least, len(values) - WINDOW - start
        model.count = min(model.count + 1, SHORTLIST)


@helper
def _fetch_shortlist(model: Record, past: Array, end: int, horizon: int) -> None:
    for lag in model.lags[: model.count]:
        for place in range(end - lag - WINDOW, end - lag + horizon + 15, 16):  # a cache line each
            prefetch(past, place)


@lean_kernel
def _step(rows: Array, past: Array, models: Array, out: Array) -> None:
    distances, offsets = scratch(SHORTLIST, np.float32), scratch(SHORTLIST, np.float32)
    horizon = out.shape[1]
    for i in range(len(rows)):
        row, path = rows[i], out[i]
        model, values = models[row.series], past[row.series, row.end - row.known : row.end]
        if len(values) < WINDOW + horizon + STRETCH:
            model.count = 0
            fill(path, np.nan)
            continue
        following = rows[coming(rows, i)]
        if following.series != row.series:
            _fetch_shortlist(
                models[following.series], past[following.series], following.end, horizon
            )
        is_due = (row.seen + row.seed) % SEARCH_EVERY == 0
        if is_due or model.count == 0 or len(values) < model.searched:
            _search(model, values, horizon)
            model.searched = len(values)

        present, least = values[len(values) - WINDOW :], f32(np.inf)
        for a in range(model.count):
            window = values[len(values) - WINDOW - model.lags[a] :]
            squares = offset = f32(0)
            for j in range(WINDOW):
                difference = present[j] - window[j]
                squares += difference * difference
                offset += difference
            distances[a] = squares - f32(LEVEL_SHARE / WINDOW) * offset * offset
            offsets[a] = offset / WINDOW
            least = min(least, distances[a])

        fill(path, 0.0)
        total = level = newest = 0.0
        for a in range(model.count):
            weight = ((least + 1e-12) / (distances[a] + 1e-12)) ** 2
            end = len(values) - model.lags[a]
            add_scaled(path, weight, values[end:])
            total += weight
            level += weight * offsets[a]
            newest += weight * (present[-1] - values[end - 1])
        # The newest difference matters most at first, the whole window's later on.
        excess = (newest - level) * 0.7
        for h in range(horizon):
            path[h] = row.anchor + row.unit * (path[h] + level + excess) / total
            excess *= 0.9


class Analogues(VersionedCell):
    name = "analogues"
    prior = 1.5

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"model": MODEL}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.past, state["model"], out)
