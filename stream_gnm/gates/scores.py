"""Errors of the forecasts that were really issued, and their RMSE over a sliding window."""

import numpy as np

from stream_gnm.core.rows import Block
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel, prefetch
from stream_gnm.jit.maths import coming


def layout(knots: Array, cells: int, window: int) -> dict[str, np.dtype]:
    places, columns = int(knots.sum()), len(knots) + 1
    return {
        "cell_pending": np.dtype((np.float64, (places, cells))),
        "cell_window": np.dtype((np.float32, (window, cells))),
        "cell_totals": np.dtype((np.float64, (2, cells))),
        "pending": np.dtype((np.float64, (places + 1,))),  # the last holds the last reading
        "window": np.dtype((np.float64, (window, columns))),
        "totals": np.dtype((np.float64, (2, columns))),
    }


def score_cells(
    block: Block, state: dict[str, Array], forecasts: Array, errors: Array, rmse: Array
) -> None:
    """Fill `errors[row, knot, cell]` and the one-step `rmse[row, cell]`."""
    _score_cells(
        block.rows, block.places, block.matured, block.knots, forecasts,
        state["cell_pending"], state["cell_window"], state["cell_totals"], errors, rmse,
    )  # fmt: skip


def score_published(
    block: Block, state: dict[str, Array], mean: Array, errors: Array, rmse: Array
) -> None:
    """Fill `errors` and `rmse`: a column for each knot, then one for the naive forecast."""
    _score_published(
        block.rows, block.places, block.matured, block.knots, mean,
        state["pending"], state["window"], state["totals"], errors, rmse,
    )  # fmt: skip


@helper
def _slide(row: Record, errors: Array, window: Array, totals: Array, rmse: Array) -> None:
    """RMSE of each column over the series' last rows, leaving out errors that are NaN."""
    length, squares, counts = len(window), totals[0], totals[1]
    oldest, is_full = window[(row.number - 1) % length], row.number > length
    imprecise = row.number % length == 0
    for column in range(len(oldest)):
        leaving = np.float64(oldest[column])
        oldest[column] = errors[column]
        entering = np.float64(oldest[column])
        leaves, enters = is_full & (leaving == leaving), entering == entering
        counts[column] += np.float64(enters) - np.float64(leaves)
        before = squares[column]
        squares[column] += (entering**2 if enters else 0.0) - (leaving**2 if leaves else 0.0)
        imprecise |= not squares[column] >= before / 4
    # A running sum keeps the rounding of large errors that have left, so it is redone.
    if imprecise:
        for column in range(len(oldest)):
            squares[column] = 0.0
        for step in range(min(row.number, length)):
            for column in range(len(oldest)):
                error = np.float64(window[step, column])
                squares[column] += error**2 if error == error else 0.0
    for column in range(len(oldest)):
        rmse[column] = np.sqrt(squares[column] / counts[column])


@lean_kernel
def _score_cells(
    rows: Array,
    places: Array,
    matured: Array,
    knots: Array,
    forecasts: Array,
    pending: Array,
    windows: Array,
    totals: Array,
    errors: Array,
    rmse: Array,
) -> None:
    for i in range(len(rows)):
        row, following = rows[i], rows[coming(rows, i)]
        if following.series != row.series:
            prefetch(totals, following.series)
            prefetch(windows[following.series], (following.number - 1) % windows.shape[1])
            for k in range(len(knots)):
                prefetch(pending[following.series], places[i + 1, k])
        for k in range(len(knots)):
            waiting, missed = pending[row.series, places[i, k]], errors[i, k]
            reading, ahead = row.reading if matured[i, k] else np.nan, knots[k] - 1
            for cell in range(len(waiting)):
                missed[cell] = reading - waiting[cell]
                waiting[cell] = forecasts[cell, i, ahead]
        _slide(row, errors[i, 0], windows[row.series], totals[row.series], rmse[i])


@lean_kernel
def _score_published(
    rows: Array,
    places: Array,
    matured: Array,
    knots: Array,
    mean: Array,
    pending: Array,
    windows: Array,
    totals: Array,
    errors: Array,
    rmse: Array,
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        waiting = pending[row.series]
        for k in range(len(knots)):
            errors[i, k] = row.reading - waiting[places[i, k]] if matured[i, k] else np.nan
            waiting[places[i, k]] = mean[i, knots[k] - 1]
        errors[i, -1] = row.reading - waiting[-1] if matured[i, 0] else np.nan
        waiting[-1] = row.reading
        _slide(row, errors[i], windows[row.series], totals[row.series], rmse[i])
