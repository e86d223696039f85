"""Scores every forecast, at every horizon, when the step that it was made for arrives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_gnm.core.kinds import TURN
from stream_gnm.core.types import Array, Forecasts, Record
from stream_gnm.core.units import DAY_SECONDS, DAYS_A_WEEK, DAYS_A_YEAR
from stream_gnm.grid.calendar import shortest_cycles
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.angles import short_way

ENSEMBLE, LAST_VALUE, SEASONAL_NAIVE = "ensemble", "last_value", "seasonal_naive"
_BASELINES = 2  # the last two of those
_MEDIAN = -1  # among the paths issued
_INSIDE, _OUT_OF = range(2)  # the counts of an interval's coverage

_WEEK_SECONDS, _YEAR_SECONDS = DAYS_A_WEEK * DAY_SECONDS, DAYS_A_YEAR * DAY_SECONDS
_SEASON_TOLERANCE = 0.02
_LONGEST_SEASON = 2**17  # steps

_PLACE = np.dtype([("slot", np.int64), ("first_slot", np.int64), ("is_rate", np.bool_)])
TALLY = np.dtype([("count", np.int64), ("squared", np.float64), ("absolute", np.float64)])


class _Rows(NamedTuple):
    """Forecasts, as the kernel reads them."""

    series: Array
    advance: Array
    is_closed: Array  # a reading in closed time, for which nothing was forecast
    value: Array
    season: Array  # for the seasonal naive forecast
    mean: Array
    median: Array
    cell_mean: Array
    lower: Array
    upper: Array
    is_rate: Array
    is_angle: Array


class _State(NamedTuple):
    """What is kept for each series."""

    places: Array
    values: Array  # a ring by slot; a gap holds the value before it
    issued_at: Array  # a ring by slot, of the slot at which each entry of `issued` was made
    issued: Array  # the paths of each model, each lower bound, each upper one, and the median
    tallies: Array
    coverage: Array


@lean_kernel
def _score(row_arrays: tuple, state_arrays: tuple, warmup: int) -> None:
    rows, state = _Rows(*row_arrays), _State(*state_arrays)
    horizon = rows.mean.shape[1]
    for i, s in enumerate(rows.series):
        if rows.is_closed[i]:
            continue
        place, issued, issued_at = state.places[s], state.issued[s], state.issued_at[s]
        _take_value(place, state.values[s], rows.advance[i], rows.value[i], horizon)
        if place.is_rate != rows.is_rate[i]:  # the errors so far were in another unit
            place.is_rate = rows.is_rate[i]
            _clear(state.tallies[s], state.coverage[s])
        turn = place.slot % horizon
        for h in range(min(horizon, place.slot - place.first_slot - warmup)):
            if issued_at[turn - 1 - h] == place.slot - 1 - h:
                paths = issued[turn - 1 - h]
                tally, coverage = state.tallies[s, h], state.coverage[s, h]
                _judge(paths, h, rows.value[i], rows.is_angle[i], tally, coverage)
        issued_at[turn] = place.slot
        _issue(rows, i, place, state.values[s], issued[turn])


@helper
def _take_value(place: Record, values: Array, advance: int, value: float, horizon: int) -> None:
    for skipped in range(1, min(advance, len(values))):
        values[(place.slot + skipped) % len(values)] = values[place.slot % len(values)]
    if advance == 0:  # a new start, out of reach of every earlier forecast
        place.slot = place.first_slot = place.slot + horizon + 1
    place.slot += advance
    values[place.slot % len(values)] = value


@helper
def _clear(tallies: Array, coverage: Array) -> None:
    for tally in tallies.flat:
        tally.count, tally.squared, tally.absolute = 0, 0.0, 0.0
    coverage[:] = 0


@helper
def _judge(
    paths: Array, h: int, actual: float, is_angle: bool, tally: Array, coverage: Array
) -> None:
    """Score at one horizon the paths that one slot issued.

    The ensemble, which is first, has its squared error from the mean and its absolute one from the
    median, since each is the forecast that makes that error least.
    """
    models, levels = len(tally), len(coverage)
    for model in range(models):
        error = paths[model, h] - actual
        error = abs(short_way(error) if is_angle else error)
        if error < np.inf:
            tally[model].count += 1
            tally[model].squared += error * error
            is_own = model > 0 or is_angle  # an angle's median is its mean
            tally[model].absolute += error if is_own else abs(paths[_MEDIAN, h] - actual)
    for level in range(levels):
        lower, upper = paths[models + level, h], paths[models + levels + level, h]
        is_round = is_angle and (actual - lower) % TURN <= upper - lower
        coverage[level, _INSIDE] += lower <= actual <= upper or is_round
        coverage[level, _OUT_OF] += lower <= upper


@helper
def _issue(rows: _Rows, i: int, place: Record, values: Array, paths: Array) -> None:
    baselines = paths[1 + rows.cell_mean.shape[1] :]
    bounds = baselines[_BASELINES:]
    _copy(rows.mean[i : i + 1], paths)
    _copy(rows.median[i : i + 1], paths[_MEDIAN:])
    _copy(rows.cell_mean[i], paths[1:])
    is_known = rows.season[i] <= place.slot - place.first_slot + 1
    _seasonal_naive(values, place.slot, 1, baselines[0])
    _seasonal_naive(values, place.slot, rows.season[i] if is_known else 1, baselines[1])
    _copy(rows.lower[i], bounds)
    _copy(rows.upper[i], bounds[rows.lower.shape[1] :])


@helper
def _seasonal_naive(values: Array, slot: int, season: int, path: Array) -> None:
    first = (slot + 1 - season) % len(values) - len(values)  # negative, so that it wraps by itself
    for h in range(len(path)):
        path[h] = values[first + h] if h < season else path[h - season]


@helper
def _copy(paths: Array, into: Array) -> None:
    for path in range(len(paths)):
        for h in range(paths.shape[1]):
            into[path, h] = paths[path, h]


def naive_season(forecasts: Forecasts) -> np.ndarray:
    """For each row, the day, week or year that its step implies, in whole steps.

    Where the engine has found seasons and that is not one of them, it is the longest found.
    """
    step = np.where(forecasts.step_seconds > 0, forecasts.step_seconds, np.inf)
    is_shorter = [step < DAY_SECONDS, step < _WEEK_SECONDS]
    cycle = np.select(is_shorter, [DAY_SECONDS, _WEEK_SECONDS], _YEAR_SECONDS) / step
    calendars = np.asarray(forecasts.calendar)
    closes = calendars["week_slots"] > 0
    cycle[closes] = shortest_cycles(calendars[closes])
    longest = forecasts.seasons.max(axis=1)
    is_found = abs(forecasts.seasons - cycle[:, None]).min(axis=1) <= _SEASON_TOLERANCE * cycle
    return np.rint(np.where(is_found | (longest == 0), cycle, longest).clip(1)).astype(np.int64)


class Scorer:
    """Running errors of a few series: of the ensemble, of each cell, and of the two baselines."""

    def __init__(
        self, names: Sequence[str], counts: Sequence[int], sample: Forecasts, warmup: int
    ) -> None:
        self._index = {name: index for index, name in enumerate(names)}
        self._warmup = warmup
        self._reach = np.minimum(2 * np.array(counts), _LONGEST_SEASON)
        series, models = len(names), 1 + len(sample.cells) + _BASELINES
        _, levels, horizon = sample.lower.shape
        self.tallies = np.zeros((series, horizon, models), TALLY)
        self.held = np.zeros((series, horizon, levels, 2), np.int64)  # inside, out of so many
        self._state = _State(
            places=np.zeros(series, _PLACE),
            values=np.zeros((series, self._reach.max())),
            issued_at=np.zeros((series, horizon), np.int64),
            issued=np.empty((series, horizon, models + 2 * levels + 1, horizon)),
            tallies=self.tallies,
            coverage=self.held,
        )

    def add(self, forecasts: Forecasts) -> None:
        """Take the next rows."""
        if not len(forecasts):
            return
        series = np.fromiter(map(self._index.get, forecasts.series), np.int64, len(forecasts))
        season = naive_season(forecasts)
        season[season > self._reach[series]] = 1
        paths = forecasts.mean, forecasts.median, forecasts.cell_mean
        bounds = forecasts.lower, forecasts.upper
        is_closed = np.asarray(forecasts.calendar)["repeats"] > 0
        kinds = forecasts.is_rate, forecasts.kind == "angle"
        rows = (
            series,
            forecasts.advance,
            is_closed,
            forecasts.value,
            season,
            *paths,
            *bounds,
            *kinds,
        )
        _score(rows, tuple(self._state), self._warmup)
