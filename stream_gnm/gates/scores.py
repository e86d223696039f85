"""Errors of the forecasts that were really issued, and their RMSE over a sliding window."""

from typing import NamedTuple

import numpy as np

from stream_gnm.core.limits import MAX_KNOTS
from stream_gnm.core.rows import Block
from stream_gnm.core.setup import Change, Setup, Shared
from stream_gnm.core.stage import Arrays, Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.jit.angles import error_of
from stream_gnm.jit.maths import coming

SQUARES, COUNTS = range(2)
LEAST_KEPT = 1 / 4  # of a running sum in one step, below which its rounding would show
_MOST_COLUMNS = MAX_KNOTS + 1


class Ledger(NamedTuple):
    """The arrays of every series. A column is a cell, or a knot."""

    pending: Array  # a delay line of what was issued
    windows: Array  # a ring of errors by the row's number, NaN where there was none
    totals: Array  # the sum of the ring's squares and their count, for each column


class Due(NamedTuple):
    """Where each row of a block stands in the delay line."""

    knots: Array
    places: Array
    matured: Array


@helper
def _add_up_again(window: Array, length: int, squares: Array) -> None:
    for column in range(len(squares)):
        squares[column] = 0.0
    for step in range(length):
        for column in range(len(squares)):
            error = np.float64(window[step, column])
            squares[column] += error**2 if error == error else 0.0


@helper
def _slide(row: Record, errors: Array, window: Array, totals: Array, rmse: Array) -> None:
    """RMSE of each column over the series' last rows, leaving out errors that are NaN."""
    length, squares, counts = len(window), totals[SQUARES], totals[COUNTS]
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
        imprecise |= not squares[column] >= before * LEAST_KEPT
    if imprecise:
        _add_up_again(window, min(row.number, length), squares)
    for column in range(len(oldest)):
        rmse[column] = np.sqrt(squares[column] / counts[column])


@helper
def _fetch(ledger: Ledger, row: Record, places: Array) -> None:
    prefetch(ledger.totals, row.series)
    prefetch(ledger.windows[row.series], (row.number - 1) % ledger.windows.shape[1])
    for k in range(len(places)):
        prefetch(ledger.pending[row.series], places[k])


@lean_kernel
def _score_cells(
    rows: Array, places: tuple, state: tuple, forecasts: Array, errors: Array, rmse: Array
) -> None:
    due, ledger = Due(*places), Ledger(*state)
    for i in range(len(rows)):
        row, following = rows[i], rows[coming(rows, i)]
        if following.series != row.series:
            _fetch(ledger, following, due.places[i + 1])
        for k in range(len(due.knots)):
            waiting, missed = ledger.pending[row.series, due.places[i, k]], errors[i, k]
            reading, ahead = row.reading if due.matured[i, k] else np.nan, due.knots[k] - 1
            for cell in range(len(waiting)):
                missed[cell] = error_of(waiting[cell], reading, row.kind)
                waiting[cell] = forecasts[cell, i, ahead]
        _slide(row, errors[i, 0], ledger.windows[row.series], ledger.totals[row.series], rmse[i])


class _Rmse(NamedTuple):
    rmse: Array
    naive_rmse: Array
    horizon_rmse: Array


@lean_kernel
def _score_mean(
    rows: Array, places: tuple, state: tuple, mean: Array, errors: Array, rmse: tuple
) -> None:
    due, ledger, out = Due(*places), Ledger(*state), _Rmse(*rmse)
    columns = scratch(_MOST_COLUMNS, np.float64)[: errors.shape[1]]
    for i in range(len(rows)):
        row = rows[i]
        waiting = ledger.pending[row.series]
        for k in range(len(due.knots)):
            place = due.places[i, k]
            error = error_of(waiting[place], row.reading, row.kind)
            errors[i, k] = error if due.matured[i, k] else np.nan
            waiting[place] = mean[i, due.knots[k] - 1]
        errors[i, -1] = (
            error_of(waiting[-1], row.reading, row.kind) if due.matured[i, 0] else np.nan
        )
        waiting[-1] = row.reading
        _slide(row, errors[i], ledger.windows[row.series], ledger.totals[row.series], columns)
        out.rmse[i], out.naive_rmse[i] = columns[0], columns[-1]
        for k in range(len(due.knots)):
            out.horizon_rmse[i, k] = columns[k]


class _Scores(Stage):
    """Errors that were never seen are left out, so scores need no relearning."""

    def bind(self, setup: Setup, work: Arrays) -> None:
        self._ledger = Ledger(**self.state)
        self._shared = (setup.knots, work["places"], work["matured"]), tuple(self._ledger)

    def reset(self, series: int) -> None:
        self.state["pending"][series] = self.state["windows"][series] = np.nan
        self.state["totals"][series] = 0

    def needs_relearning(self, change: Change) -> bool:
        return False

    def _inherit_window(self, row: Record, stored: Array, columns: Shared) -> None:
        window, totals = self._ledger.windows[row["series"]], self._ledger.totals[row["series"]]
        kept = np.arange(max(row["number"] - min(len(window), len(stored)), 0), row["number"])
        window[:, columns.new] = np.nan
        window[np.ix_(kept % len(window), columns.new)] = stored[
            np.ix_(kept % len(stored), columns.old)
        ]
        totals[SQUARES] = np.nansum(np.square(window, dtype=np.float64), axis=0)
        totals[COUNTS] = np.count_nonzero(~np.isnan(window), axis=0)


class CellScores(_Scores):
    """Gives `cell_errors[row, knot, cell]`, and each cell's RMSE one step ahead."""

    name = "cell_scores"
    shaped_by = ("horizon", "rmse_window", "cells")

    def layout(self, setup: Setup) -> Layout:
        cells = len(setup.cells)
        return {
            "pending": np.dtype((np.float64, (len(setup.places), cells))),
            "windows": np.dtype((np.float32, (setup.rmse_window, cells))),
            "totals": np.dtype((np.float64, (2, cells))),
        }

    def outputs(self, setup: Setup) -> Arrays:
        return {
            "cell_errors": np.zeros((setup.block_rows, len(setup.knots), len(setup.cells))),
            "cell_rmse": np.zeros((setup.block_rows, len(setup.cells))),
        }

    def bind(self, setup: Setup, work: Arrays) -> None:
        super().bind(setup, work)
        self._arrays = *self._shared, work["forecasts"], work["cell_errors"], work["cell_rmse"]

    def step(self, block: Block) -> None:
        _score_cells(block.rows, *self._arrays)

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        places, cells = change.places, change.cells
        issued = stored["pending"][np.ix_(places.old, cells.old)]
        self._ledger.pending[row["series"]][np.ix_(places.new, cells.new)] = issued
        self._inherit_window(row, stored["windows"], cells)


class MeanScores(_Scores):
    """Gives `errors[row]`, at each knot and then of the naive forecast, and their RMSE."""

    name = "mean_scores"
    shaped_by = ("horizon", "rmse_window")

    def layout(self, setup: Setup) -> Layout:
        columns = len(setup.knots) + 1
        return {
            "pending": np.dtype((np.float64, (len(setup.places) + 1,))),  # and the last reading
            "windows": np.dtype((np.float64, (setup.rmse_window, columns))),
            "totals": np.dtype((np.float64, (2, columns))),
        }

    def outputs(self, setup: Setup) -> Arrays:
        return {
            "errors": np.zeros((setup.block_rows, len(setup.knots) + 1)),
            "rmse": np.zeros(setup.block_rows),
            "naive_rmse": np.zeros(setup.block_rows),
            "horizon_rmse": np.zeros((setup.block_rows, len(setup.knots))),
        }

    def bind(self, setup: Setup, work: Arrays) -> None:
        super().bind(setup, work)
        out = work["rmse"], work["naive_rmse"], work["horizon_rmse"]
        self._arrays = *self._shared, work["mean"], work["errors"], out

    def step(self, block: Block) -> None:
        _score_mean(block.rows, *self._arrays)

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        places, columns = _and_last(change.places), _and_last(change.knots)
        self._ledger.pending[row["series"]][places.new] = stored["pending"][places.old]
        self._inherit_window(row, stored["windows"], columns)


def _and_last(shared: Shared) -> Shared:
    return Shared(np.append(shared.new, -1), np.append(shared.old, -1))
