"""Lays a series' rows out along a chart's time axis."""

import numpy as np

DAY = 86_400
_WEEKDAYS_TO_TELL = 10


class Timeline:
    """The rows' times, with one more inside each gap so that the chart's line breaks there."""

    def __init__(self, times: np.ndarray, to_next: np.ndarray, step: float | None) -> None:
        """`to_next` is the time from each row to the next slot, which spans any closed hours."""
        self._step = step or 1.0
        self._last = times[-1]
        self._weekday: np.datetime64 | None = None  # the last one, if the grid skips weekends
        closed = np.where(to_next[:-1] > 0, to_next[:-1] - self._step, 0)
        advances = (np.diff(times) - closed) / self._step if step else np.ones(len(times) - 1)
        # Messages of release 0.1.0 state no times, so their weekends must be guessed.
        if DAY <= self._step < 1.5 * DAY and len(times) >= _WEEKDAYS_TO_TELL and not closed.any():
            days = np.floor((times + _offset_from_midnight(times)) / DAY).astype("datetime64[D]")
            if np.is_busday(days).all():
                advances, self._weekday = np.busday_count(days[:-1], days[1:]), days[-1]
        advances = np.maximum(np.rint(advances), 1)
        self._slots = np.concatenate([[0], np.cumsum(advances)])
        # Output that is thinned has wide strides throughout, and those are no gaps.
        usual = np.median(advances) if len(advances) else 1
        self._gaps = np.flatnonzero(advances > 3 * usual) + 1
        self.times = np.insert(times, self._gaps, (times[self._gaps - 1] + times[self._gaps]) / 2)

    def spread(self, column: np.ndarray) -> np.ndarray:
        """A figure for each of `times`, from one for each row."""
        return np.insert(column, self._gaps, np.nan)

    def arrived(self, forecasts: np.ndarray, steps: int) -> np.ndarray:
        """Each row's forecast for `steps` ahead, moved to the time that it was made for."""
        origins = np.searchsorted(self._slots, self._slots - steps)
        made = self._slots[origins] == self._slots - steps
        return self.spread(np.where(made, forecasts[origins], np.nan))

    def ahead(self, horizon: int) -> np.ndarray:
        """The times of the steps after the last row, for a message that does not state them."""
        steps = np.arange(1, horizon + 1)
        if self._weekday is None:
            return self._last + steps * self._step
        days = np.busday_offset(self._weekday, steps) - self._weekday
        return self._last + days.astype(float) * DAY


def _offset_from_midnight(times: np.ndarray) -> float:
    """Half a day where Mondays start on Sunday in UTC, as they do east of Greenwich."""
    on_sunday = (times // DAY + 4) % 7 == 0
    return DAY / 2 if on_sunday.any() else 0
