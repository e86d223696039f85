"""The grid as the engine calls it: settings in, kernels run, readings set aside counted."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from stream_gnm.core.rows import SAMPLE
from stream_gnm.core.types import SeriesInfo
from stream_gnm.grid import place, review
from stream_gnm.grid.calendar import future_micros, give_step, zone_table
from stream_gnm.grid.quantity import set_quantity
from stream_gnm.grid.records import CURSOR, STEP, Reason
from stream_gnm.grid.settings import GridSettings

_NO_STARTS = np.empty(0, np.int64)
_REASONS = [reason.name.lower() for reason in Reason]

Placed = tuple[np.ndarray, np.ndarray]  # of SAMPLE, and of STEP for those that give a row


class Timekeeper:
    """Runs the grids of all series, which the caller stores."""

    def __init__(self, settings: GridSettings, set_aside: Counter[str]) -> None:
        self._settings = settings
        self._set_aside = set_aside
        self._zone = zone_table(settings.timezone)
        self._missing = np.array(settings.missing, np.float64)

    def configure(self, grid: np.void, name: str, info: SeriesInfo) -> None:
        """Apply the settings to a new or restored grid. Another step or quantity starts afresh."""
        blocks = [block for block in self._settings.series if block.selects(name, info)]

        def setting(key: str) -> Any:
            values = (getattr(source, key, None) for source in (*blocks, self._settings))
            return next((value for value in values if value is not None), None)

        step, held = setting("step"), setting("fill") == "hold"
        grid["step_given"], grid["held"], grid["sent_as_rate"] = bool(step), held, info.is_rate
        grid["floor"], grid["ceiling"] = setting("bounds") or (-math.inf, math.inf)
        is_void = set_quantity(grid, name, info, (*blocks, self._settings))

        if step:
            is_void |= give_step(grid["calendar"], step)
        if is_void:
            grid["slot"] = grid["owed"] = grid["former_slot"] = grid["crowded"] = 0

    def place(
        self,
        grids: np.ndarray,
        rows: np.ndarray,
        micros: np.ndarray,
        values: np.ndarray,
        starts: np.ndarray | None = None,
    ) -> Placed:
        room = place.SAMPLES_A_READING * len(rows)
        readings = micros, values, _NO_STARTS if starts is None else starts
        return self._run(place.place, room, grids, rows, readings, self._missing)

    def close(self, grids: np.ndarray) -> Placed:
        rows = np.flatnonzero((grids["owed"] > 0) | grids["waiting"])
        return self._run(place.close, len(rows), grids, rows)

    def future_times(self, calendars: np.ndarray, horizon: int) -> np.ndarray:
        micros = future_micros(np.ascontiguousarray(calendars), self._zone, horizon)
        return micros.view("datetime64[us]")

    def _run(self, kernel: Callable[..., Any], room: int, *inputs: Any) -> Placed:
        cursor, samples, steps = np.zeros(1, CURSOR), np.empty(room, SAMPLE), np.empty(room, STEP)
        while kernel(*inputs, (cursor, samples, steps, self._zone)):
            written = cursor[0]["samples"]
            if len(samples) < (needed := written + review.MOST_SAMPLES + room):
                samples, earlier = np.empty(2 * needed, SAMPLE), samples
                samples[:written] = earlier[:written]
            review.review(inputs[0], (cursor, samples, steps, self._zone))
        tally = cursor[0]
        for reason, count in zip(_REASONS, tally["set_aside"].tolist(), strict=True):
            if count:
                self._set_aside[reason] += count
        return samples[: tally["samples"]], steps[: tally["steps"]]
