"""One series as the dashboard knows it: its newest message, and a packed row for each past one."""

import math
import struct
import sys
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stream_gnm.formats.messages import ForecastMessage

FULL_DEPTH = 1000  # rows of history, where memory allows
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Layout:
    """The row of history for forecasts of one shape. Shared by all series that have it."""

    def __init__(self, cells: tuple[str, ...], horizon: int, level: str | None) -> None:
        self.cells, self.horizon, self.level = cells, horizon, level
        self.leads = (1, (horizon + 1) // 2, horizon)  # steps ahead whose forecasts are kept
        # Forecasts are kept as distances from the value, so that float32 loses nothing of a
        # small signal on a large offset.
        self.dtype = np.dtype(
            [
                ("time", "<f8"),
                ("value", "<f8"),
                ("to_next", "<f4"),  # seconds until the next slot
                ("rmse", "<f4"),
                ("naive_rmse", "<f4"),
                ("mean", "<f4", 3),
                ("lower", "<f4", 3),
                ("upper", "<f4", 3),
                ("weights", "<f2", (len(cells),)),
            ]
        )
        self._row = struct.Struct(f"<2d12f{len(cells)}e")
        self.row_bytes = self._row.size

    def pack(self, time: float, message: ForecastMessage) -> bytes:
        """A row. Raises a LookupError if the message's lists disagree in length."""
        _, middle, last = self.leads
        mean = lower = upper = message.mean
        if self.level is not None:
            lower, upper = message.lower[self.level], message.upper[self.level]
        value, weights = message.value, message.weights.values()
        singles = (seconds_ahead(message, 1), message.rmse, message.naive_rmse)
        ahead = (
            *(mean[0], mean[middle - 1], mean[last - 1]),
            *(lower[0], lower[middle - 1], lower[last - 1]),
            *(upper[0], upper[middle - 1], upper[last - 1]),
        )
        try:
            distances = [one - value for one in ahead]  # type: ignore[operator]
            return self._row.pack(time, value, *singles, *distances, *weights)
        except (TypeError, OverflowError, struct.error):  # a figure is null, or out of range
            value = _or_nan(value)
            figures = [*map(_or_nan, singles), *(_or_nan(one) - value for one in ahead)]
            figures = [one if abs(one) <= _FLOAT32_MAX else math.nan for one in figures]
            shares = [min(max(weight or 0, 0), 1) for weight in weights]
            return self._row.pack(time, value, *figures, *shares)


layout_of = lru_cache(64)(Layout)


@dataclass(slots=True, eq=False)
class Series:
    """One thread calls `take`. Each of its changes is atomic, so others may read at any time."""

    name: str
    message: bytes = b""  # the newest, which is a third the size of its decoded form
    time: float = -math.inf  # its origin, in seconds since 1970
    step: float = 0.0
    reach: float = 0.0  # seconds from the origin to the horizon
    kind: str = ""
    has_times: bool = False  # whether the message states them
    heard: float = 0.0  # when it was read, by the monotonic clock
    error_ratio: float | None = None
    seconds_to_breach: float | None = None
    past: tuple[Layout, bytearray] = (Layout((), 1, None), bytearray())
    watched: bool = False  # whether it keeps a full history, however many series there are
    label_text: str = ""  # its labels as Prometheus reads them, once they have been asked for

    def take(self, raw: bytes, message: ForecastMessage, heard: float, depth: int) -> None:
        """Make this the newest forecast. Raises a LookupError, unchanged, if it is misshapen."""
        time = message.timestamp.timestamp()
        level = next(iter(message.lower), None)
        layout = layout_of(tuple(message.weights), len(message.mean), level)
        row, reach = layout.pack(time, message), seconds_ahead(message, layout.horizon)
        if layout is not self.past[0] or time < self.time:  # new settings, or a clock set back
            self.past = (layout, bytearray(row))
        elif time > self.time:
            self.past[1].extend(row)
            self.trim(depth)
        self.message, self.time, self.heard = raw, time, heard
        self.step, self.reach = message.step_seconds or 0.0, reach
        self.kind, self.has_times = sys.intern(message.kind), bool(message.times)
        self.error_ratio, self.seconds_to_breach = error_ratio(message), message.seconds_to_breach

    def trim(self, depth: int) -> None:
        layout, rows = self.past
        del rows[: -layout.row_bytes * (FULL_DEPTH if self.watched else depth)]

    def history(self, depth: int = FULL_DEPTH) -> tuple[Layout, np.ndarray]:
        """A copy of the newest rows, oldest first."""
        layout, rows = self.past
        return layout, np.frombuffer(rows[-layout.row_bytes * depth :], layout.dtype)

    def is_stale(self, now: float) -> bool:
        """Whether all that it forecast has come to pass, with no word since."""
        return now - self.heard > max(self.reach, 900)


def seconds_ahead(message: ForecastMessage, steps: int) -> float:
    """From the origin to the slot so many steps later; 0 while the step is unknown."""
    if message.times:
        return message.times[steps - 1].timestamp() - message.timestamp.timestamp()
    return steps * (message.step_seconds or 0.0)


def error_ratio(message: ForecastMessage) -> float | None:
    """The RMSE over that of repeating the last value."""
    rmse, naive = message.rmse, message.naive_rmse
    return rmse / naive if rmse is not None and naive else None


def _or_nan(figure: float | None) -> float:
    return math.nan if figure is None else figure
