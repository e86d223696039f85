"""Forecasts and alerts to bytes."""

from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np
import orjson

from stream_gnm.core.types import Alert, Forecasts
from stream_gnm.formats import OUTPUT_FORMATS
from stream_gnm.formats.messages import AlertMessage
from stream_gnm.formats.settings import FormatSettings
from stream_gnm.formats.spacing import times_to_state
from stream_gnm.formats.times import to_datetime

_BLOCK = 256  # rows written at once: their pieces of text then fit in the processor's cache

FutureTimes = Callable[[Forecasts], np.ndarray]  # as `Engine.future_times`


class Encoder:
    """Writes forecasts in the output format of the settings.

    Without `future_times`, every forecast is taken to be evenly spaced.
    """

    def __init__(self, settings: FormatSettings, future_times: FutureTimes | None = None) -> None:
        module = import_module(f"stream_gnm.formats.{OUTPUT_FORMATS[settings.output_format]}")
        self._encode, self._future_times = module.encode, future_times

    def encode(self, forecasts: Forecasts, rows: Any = slice(None)) -> list[bytes]:
        """A message, free of line breaks, for each row. `rows` is a mask or indices to keep."""
        chosen, messages = np.arange(len(forecasts))[rows], []
        if not len(chosen):
            return []
        times = self._times(forecasts)
        for start in range(0, len(chosen), _BLOCK):
            block = chosen[start : start + _BLOCK]
            messages += self._encode(forecasts, block, times[block])
        return messages

    def _times(self, forecasts: Forecasts) -> np.ndarray:
        if self._future_times is None:
            return np.full(forecasts.mean.shape, "NaT", "datetime64[us]")
        return times_to_state(forecasts, self._future_times(forecasts))


def encode_alert(alert: Alert) -> bytes:
    """An alert's message, which is JSON in any output format."""
    message = {field.name: getattr(alert, field.name) for field in fields(AlertMessage)}
    for name in ("started", "timestamp", "expected_at"):
        if message[name] is not None:
            message[name] = to_datetime(message[name])
    return orjson.dumps(message, default=dict, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY)
