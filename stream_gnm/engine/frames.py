"""Readings from what people have to hand, and forecasts as a pandas frame."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Forecasts, Readings

if TYPE_CHECKING:
    import pandas as pd

STAMP = np.dtype("datetime64[us]")
_WHOLE = (int, np.integer)
_NAMES_AT_ONCE = 4096


def _micros(timestamps: Any) -> np.ndarray:
    if hasattr(getattr(timestamps, "dtype", None), "tz"):  # pandas, with a zone: never as objects
        timestamps = timestamps.array if hasattr(timestamps, "array") else timestamps
        timestamps = timestamps.tz_convert(None)
    times = np.atleast_1d(timestamps)
    if times.dtype.kind in "iufb" and len(times):
        raise UserError(
            "timestamps are numbers with no unit; pass them as np.asarray(t, 'datetime64[s]')"
        )
    if times.dtype.kind != "M" and len(times):
        import pandas as pd

        try:
            times = pd.to_datetime(times, utc=True, format="ISO8601").tz_convert(None).to_numpy()
        except (TypeError, ValueError) as error:
            raise UserError(f"timestamps must be datetimes or ISO 8601 text: {error}") from None
    return np.asarray(times, STAMP).view(np.int64)


def _floats(values: Any) -> np.ndarray:
    try:
        if hasattr(values, "filled"):  # a masked array, whose hidden values are not readings
            values = values.astype(np.float64).filled(np.nan)
        return np.array(values, np.float64, copy=None, ndmin=1)
    except (TypeError, ValueError) as error:
        raise UserError(f"values must be numbers: {error}") from None


class _Names(Sequence[str]):
    """Names that become text a slice at a time, so that a large call never holds them all."""

    def __init__(self, series: Any) -> None:
        self._series = series

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self[index : index + 1 or None][0]
        return _as_text(self._series[index])

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _NAMES_AT_ONCE):
            yield from self[start : start + _NAMES_AT_ONCE]


def _as_text(series: Any) -> list[str]:
    """Whole numbers, such as ids, name series by their digits, as they do in files and messages."""
    names = series.tolist() if hasattr(series, "tolist") else series
    return [str(name) if isinstance(name, _WHOLE) else name for name in names]


def _names(series: Any, count: int) -> Sequence[str]:
    is_many = count > _NAMES_AT_ONCE
    if isinstance(series, (str, *_WHOLE)):
        name = str(series)
        return _Names(np.broadcast_to(np.array(name, object), count)) if is_many else [name] * count
    series = getattr(series, "array", series)  # a pandas column, without its index
    can_slice = isinstance(series, list | tuple) or hasattr(series, "ndim")
    return _Names(series) if is_many and can_slice else _as_text(series)


def as_readings(series: Any, timestamps: Any, values: Any) -> Readings:
    """Readings from lists, arrays, pandas columns or single values. One name may serve them all."""
    micros, floats = _micros(timestamps), _floats(values)
    names = _names(series, len(floats))
    if not (len(names),) == micros.shape == floats.shape:
        raise UserError(
            f"got {len(names)} series names, timestamps of shape {micros.shape} and values of "
            f"shape {floats.shape}; give one of each for every reading"
        )
    return Readings(names, micros, floats)


def frame_readings(frame: "pd.DataFrame") -> Readings:
    """A frame's readings, oldest first, whatever the order of its rows."""
    given = as_readings(*_columns(frame))
    order = np.argsort(given.micros, kind="stable")
    names = list(given.series)
    names = [names[index] for index in order.tolist()]
    return Readings(names, given.micros[order], given.values[order])


def _columns(frame: "pd.DataFrame") -> tuple[Any, Any, Any]:
    """The series, timestamps and values of a long frame, or of a wide one indexed by time."""
    import pandas as pd

    if {"series", "timestamp", "value"} <= set(frame.columns):
        return frame["series"], frame["timestamp"], frame["value"]
    if isinstance(frame.index, pd.DatetimeIndex):
        names = [str(column) for column in frame.columns]
        values = frame.to_numpy(na_value=np.nan).ravel()
        return names * len(frame), frame.index.repeat(len(names)), values
    raise UserError(
        "a frame needs the columns series, timestamp and value, "
        "or a DatetimeIndex and a column for each series"
    )


def to_frame(forecasts: Forecasts, future_times: np.ndarray) -> "pd.DataFrame":
    """A row for each forecast and step ahead."""
    import pandas as pd

    horizon = forecasts.mean.shape[1]
    columns = {
        "series": forecasts.series.repeat(horizon),
        "origin": pd.to_datetime(forecasts.timestamp.repeat(horizon), utc=True),
        "ahead": np.tile(np.arange(1, horizon + 1), len(forecasts)),
        "timestamp": pd.to_datetime(future_times.ravel(), utc=True),
        "mean": forecasts.mean.ravel(),
    }
    for index, level in enumerate(forecasts.levels):
        columns[f"lower_{level:g}"] = forecasts.lower[:, index].ravel()
        columns[f"upper_{level:g}"] = forecasts.upper[:, index].ravel()
    columns |= {"median": forecasts.median.ravel(), "kind": forecasts.kind.repeat(horizon)}
    return pd.DataFrame(columns)
