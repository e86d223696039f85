"""The result of a large call, gathered in place as its readings are taken a chunk at a time."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from stream_gnm.core.types import Alert, Array, Forecasts

SPARE_SHARE = 0.02  # of the rows that the readings are expected to give


class Results:
    """Call `room` and `add` for each chunk. Views from `room` must not be used after the next."""

    def __init__(self, figures: Mapping[str, Array], readings: int) -> None:
        self._figures, self._readings = figures, readings
        self._columns: dict[str, Array] = {}
        self._alerts: list[Alert] = []
        self._rows = self._capacity = 0
        self._chunk = slice(0)

    def room(self, rows: int, readings_taken: int) -> dict[str, Array]:
        """Where the figures of a chunk go, given the readings taken so far, with its own."""
        self._chunk = slice(self._rows, self._rows + rows)
        self._rows += rows
        if self._rows > self._capacity:
            rows_a_reading = min(self._rows / readings_taken * (1 + SPARE_SHARE), 1)
            self._resize(self._rows + math.ceil((self._readings - readings_taken) * rows_a_reading))
        return {name: self._part(name, figure) for name, figure in self._figures.items()}

    def add(self, chunk: Forecasts) -> None:
        self._alerts += chunk.alerts
        for field in fields(chunk):
            values = getattr(chunk, field.name)
            if isinstance(values, np.ndarray) and field.name not in self._figures:
                self._part(field.name, values)[:] = values

    def whole(self, last_chunk: Forecasts) -> Forecasts:
        self._resize(self._rows)
        return replace(last_chunk, alerts=self._alerts, **self._columns)  # type: ignore[arg-type]

    def _part(self, name: str, like: Array) -> Array:
        if name not in self._columns:
            self._columns[name] = np.empty((self._capacity, *like.shape[1:]), like.dtype)
        return self._columns[name][self._chunk]

    def _resize(self, capacity: int) -> None:
        self._capacity = capacity
        for column in self._columns.values():
            column.resize((capacity, *column.shape[1:]), refcheck=False)
