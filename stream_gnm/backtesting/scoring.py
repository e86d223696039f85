"""Scores every forecast, at every horizon, when the step that it was made for arrives."""

from collections.abc import Sequence

import numpy as np

from stream_gnm.core.types import Forecasts
from stream_gnm.jit import helper, lean_kernel

ENSEMBLE, LAST_VALUE, SEASONAL_NAIVE = "ensemble", "last_value", "seasonal_naive"
_DAY = 86_400
_LONGEST_SEASON = 2**17  # steps

_PLACE = np.dtype([("slot", np.int64), ("first_slot", np.int64)])
TALLY = np.dtype([("count", np.int64), ("squared", np.float64), ("absolute", np.float64)])


@helper
def _seasonal_naive(values: np.ndarray, slot: int, season: int, path: np.ndarray) -> None:
    first = (slot + 1 - season) % len(values) - len(values)  # negative, so that it wraps by itself
    for h in range(len(path)):
        path[h] = values[first + h] if h < season else path[h - season]


@helper
def _judge(paths: np.ndarray, h: int, actual: float, tally: np.ndarray, held: np.ndarray) -> None:
    """Score at one horizon the paths of each model, and then of each lower and upper bound."""
    models, levels = len(tally), len(held)
    for model in range(models):
        error = abs(paths[model, h] - actual)
        if error < np.inf:
            tally[model].count += 1
            tally[model].squared += error * error
            tally[model].absolute += error
    for level in range(levels):
        lower, upper = paths[models + level, h], paths[models + levels + level, h]
        held[level, 0] += lower <= actual <= upper
        held[level, 1] += lower <= upper


@helper
def _copy(paths: np.ndarray, into: np.ndarray) -> None:
    for path in range(len(paths)):
        for h in range(paths.shape[1]):
            into[path, h] = paths[path, h]


@lean_kernel
def _score(rows: tuple, state: tuple, warmup: int) -> None:
    series, advance, value, season, mean, cell_mean, lower, upper = rows
    places, rings, issued_at, issued, tallies, held = state
    horizon, cells, levels = mean.shape[1], cell_mean.shape[1], lower.shape[1]
    for i in range(len(series)):
        s = series[i]
        place, values = places[s], rings[s]
        for skipped in range(1, min(advance[i], len(values))):
            values[(place.slot + skipped) % len(values)] = values[place.slot % len(values)]
        if advance[i] == 0:  # a new start, out of reach of every earlier forecast
            place.slot = place.first_slot = place.slot + horizon + 1
        slot = place.slot = place.slot + advance[i]
        values[slot % len(values)] = value[i]

        turn = slot % horizon
        for h in range(min(horizon, slot - place.first_slot - warmup)):
            if issued_at[s, turn - 1 - h] == slot - 1 - h:
                _judge(issued[s, turn - 1 - h], h, value[i], tallies[s, h], held[s, h])

        issued_at[s, turn], paths = slot, issued[s, turn]
        _copy(mean[i : i + 1], paths)
        _copy(cell_mean[i], paths[1:])
        is_known = season[i] <= slot - place.first_slot + 1
        _seasonal_naive(values, slot, 1, paths[cells + 1])
        _seasonal_naive(values, slot, season[i] if is_known else 1, paths[cells + 2])
        _copy(lower[i], paths[cells + 3 :])
        _copy(upper[i], paths[cells + 3 + levels :])


def naive_season(forecasts: Forecasts) -> np.ndarray:
    """For each row, the day, week or year that its step implies, in whole steps.

    Where the engine has found seasons and that is not one of them, it is the longest found.
    """
    step = np.where(forecasts.step_seconds > 0, forecasts.step_seconds, np.inf)
    cycle = np.select([step < _DAY, step < 7 * _DAY], [_DAY, 7 * _DAY], 365.25 * _DAY) / step
    cycle[np.asarray(forecasts.calendar)["weekdays"] & (step == _DAY)] = 5
    longest = forecasts.seasons.max(axis=1)
    is_found = (abs(forecasts.seasons - cycle[:, None]) <= 0.02 * cycle[:, None]).any(axis=1)
    return np.rint(np.where(is_found | (longest == 0), cycle, longest).clip(1)).astype(np.int64)


class Scorer:
    """Running errors of a few series: of the ensemble, of each cell, and of the two baselines."""

    def __init__(
        self, names: Sequence[str], counts: Sequence[int], sample: Forecasts, warmup: int
    ) -> None:
        self._index = {name: index for index, name in enumerate(names)}
        self._warmup = warmup
        self._reach = np.minimum(2 * np.array(counts), _LONGEST_SEASON)
        series, models = len(names), 1 + len(sample.cells) + 2
        _, levels, horizon = sample.lower.shape
        self.tallies = np.zeros((series, horizon, models), TALLY)
        self.held = np.zeros((series, horizon, levels, 2), np.int64)  # inside, out of so many
        self._state = (
            np.zeros(series, _PLACE),
            np.zeros((series, self._reach.max())),
            np.zeros((series, horizon), np.int64),
            np.empty((series, horizon, models + 2 * levels, horizon)),
            self.tallies,
            self.held,
        )

    def add(self, forecasts: Forecasts) -> None:
        """Take the next rows."""
        if not len(forecasts):
            return
        series = np.fromiter(map(self._index.get, forecasts.series), np.int64, len(forecasts))
        season = naive_season(forecasts)
        season[season > self._reach[series]] = 1
        paths = forecasts.mean, forecasts.cell_mean, forecasts.lower, forecasts.upper
        rows = (series, forecasts.advance, forecasts.value, season, *paths)
        _score(rows, self._state, self._warmup)
