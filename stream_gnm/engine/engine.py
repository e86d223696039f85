"""The engine: readings of any mix of series in, forecasts and alerts out."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stream_gnm.alerts.watch import Watch
from stream_gnm.core.errors import UserError
from stream_gnm.core.kinds import kind_names
from stream_gnm.core.labels import Descriptions
from stream_gnm.core.limits import MAX_NAME_LENGTH
from stream_gnm.core.readings import rows_of
from stream_gnm.core.records import copy_by_name
from stream_gnm.core.table import NO_INFO, SeriesTable
from stream_gnm.core.types import Alert, Forecasts, Readings, SeriesInfo
from stream_gnm.core.units import SECOND
from stream_gnm.engine import frames, storage
from stream_gnm.engine.checkpoints import Checkpoints
from stream_gnm.engine.ensemble import Ensemble
from stream_gnm.engine.results import Results
from stream_gnm.engine.settings import (
    EngineSettings,
    engine_settings,
    stored_settings,
)
from stream_gnm.grid.calendar import CALENDAR, mean_step_seconds
from stream_gnm.grid.records import GRID
from stream_gnm.grid.timekeeper import Placed, Timekeeper
from stream_gnm.grid.upgrade import upgrade_weekdays

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

CHUNK_READINGS = 24_576  # taken at a time, which bounds a call's working memory
_MANY_NEW_SERIES = 4096  # in one chunk
_STEP_FIELDS = ("source", "value", "step_seconds", "is_rate", "advance")
_CALENDAR_BYTES = np.dtype((np.void, CALENDAR.itemsize))  # copied faster than field by field
_MICROSECOND = timedelta(microseconds=1)


class Engine:
    """Forecasts many series at once. Each depends on its own readings alone, however batched.

    Keywords are those of `EngineSettings`. `keep_cells` keeps each cell's own forecast.

    >>> engine = Engine(horizon=3, step="1h")
    >>> times = np.datetime64("2027-01-02T00") + np.arange(48)
    >>> out = engine.update(["pump-7"] * 48, times, np.full(48, 21.5))
    >>> out.mean[-1].round(1).tolist()
    [21.5, 21.5, 21.5]
    """

    def __init__(self, *, keep_cells: bool = False, **settings: Any) -> None:
        self._build(engine_settings(**settings), keep_cells, data_clock=False)

    @classmethod
    def from_settings(
        cls, settings: EngineSettings, keep_cells: bool = False, data_clock: bool = False
    ) -> Self:
        """With `data_clock`, silences are judged by the readings' stamps, as suits a history."""
        engine = cls.__new__(cls)
        engine._build(settings, keep_cells, data_clock)
        return engine

    def _build(self, settings: EngineSettings, keep_cells: bool, data_clock: bool) -> None:
        self.settings = settings
        self.set_aside: Counter[str] = Counter()
        self._options = keep_cells, data_clock
        self.ensemble = Ensemble(settings, keep_cells)
        self.cells = self.ensemble.cells
        own: dict[Any, np.dtype] = {"grid": GRID, "episodes": Watch.layout(settings.alerts)}
        self.table = SeriesTable(own | self.ensemble.layout)
        self._checkpoints = Checkpoints(self.table, self.ensemble)
        self._descriptions = Descriptions()
        self._timekeeper = Timekeeper(settings, self.set_aside)
        self._watch = Watch(
            settings.alerts,
            settings.horizon,
            settings.rmse_window,
            self.table,
            data_clock,
            settings.timezone,
        )

    def __len__(self) -> int:
        return len(self.table.rows)

    def __contains__(self, name: object) -> bool:
        return name in self.table.rows

    def names(self) -> list[str]:
        return list(self.table.rows)

    # Forecasting

    def update(self, series: Any, timestamps: Any, values: Any) -> Forecasts:
        """Learn from readings, and forecast from each step that they take. Naive times are UTC."""
        return self.ingest(frames.as_readings(series, timestamps, values))

    def update_frame(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """`update` from a long or wide frame, with the forecasts as `to_frame` gives them."""
        return self.to_frame(self.ingest(frames.frame_readings(frame)))

    def ingest(self, readings: Readings, admit_new: bool = True) -> Forecasts:
        """`update` for readings that are already in the engine's own types."""
        if not len(readings.series) == len(readings.micros) == len(readings.values):
            raise ValueError("readings need a name, a time and a value each")
        if len(readings.series) > CHUNK_READINGS:
            return self._ingest_in_chunks(readings, admit_new)
        return self._forecast(*self._place(readings, admit_new))

    def _ingest_in_chunks(self, readings: Readings, admit_new: bool) -> Forecasts:
        names, count, known = readings.series, len(readings), self.table.rows.keys()
        if admit_new and len(set(names[:CHUNK_READINGS]) - known) > _MANY_NEW_SERIES:
            self._reserve(len(set(names) - known))  # so that the table moves only once
        results = Results(self.ensemble.figures, count)
        for start in range(0, count, CHUNK_READINGS):
            part = slice(start, min(start + CHUNK_READINGS, count))
            samples, steps = self._place(rows_of(readings, part), admit_new)
            steps["source"] += start
            forecasts = self._forecast(samples, steps, results.room(len(steps), part.stop))
            results.add(forecasts)
            del samples, steps  # before the next are made
        whole = results.whole(forecasts)
        whole.kind = kind_names(whole.kind)
        return whole

    def _place(self, readings: Readings, admit_new: bool) -> Placed:
        rows = self.table.find(readings.series)
        if np.count_nonzero(rows < 0):
            rows = self._admit_from(readings, rows, admit_new)
        for name, info in self._descriptions.first_words(readings).items():
            self._describe(name, info)
        # Copies, since another type or layout would have the kernel compiled again.
        micros = np.array(readings.micros, np.int64)
        values = np.array(readings.values, np.float64)
        starts = None if readings.starts is None else np.array(readings.starts, np.int64)
        return self._timekeeper.place(self.table.state["grid"], rows, micros, values, starts)

    def flush(self) -> Forecasts:
        """End the input: forecast from the slots whose readings are still being combined."""
        grids = self.table.state["grid"][: self.table.extent]
        forecasts = self._forecast(*self._timekeeper.close(grids))
        if self._watch.data_clock:
            forecasts.alerts = [*forecasts.alerts, *self.overdue()]
        return forecasts

    def seal(self) -> None:
        """End a history: the feed's readings up to each series' newest stamp will be skipped."""
        grids = self.table.state["grid"][: self.table.extent]
        grids["sealed"] = grids["slot"] > 0

    def future_times(self, forecasts: Forecasts) -> np.ndarray:
        """The time of each value in `forecasts.mean`; NaT while a series' step is unknown."""
        if forecasts.calendar is None:
            raise ValueError("these forecasts did not come from an engine")
        return self._timekeeper.future_times(forecasts.calendar, self.settings.horizon)

    def to_frame(self, forecasts: Forecasts) -> "pd.DataFrame":
        """A row for each forecast and step ahead, with its time, mean, bounds, median and kind."""
        return frames.to_frame(forecasts, self.future_times(forecasts))

    def _forecast(
        self, samples: np.ndarray, steps: np.ndarray, room: dict[str, np.ndarray] | None = None
    ) -> Forecasts:
        ensemble, rows = self.ensemble, steps["row"]
        columns: dict[str, Any] = room or ensemble.room(len(steps))
        ensemble.advance(self.table.state, samples, columns)
        columns.setdefault("cell_mean", None)
        columns["kind"] = kind_names(columns["kind"])
        for key in _STEP_FIELDS:
            columns[key] = steps[key].copy()
        columns["calendar"] = steps["calendar"].view(_CALENDAR_BYTES).copy().view(CALENDAR)
        forecasts = Forecasts(
            cells=self.cells,
            levels=self.settings.levels,
            scored_horizons=ensemble.scored_horizons,
            series=self.table.names[rows],
            info=self.table.info[rows],  # type: ignore[arg-type]
            timestamp=steps["timestamp"].view(frames.STAMP).copy(),
            **columns,
        )
        self._watch.review(steps, forecasts)
        return forecasts

    # Series that come and go

    def admit(self, name: str, info: SeriesInfo | None = None, force: bool = False) -> bool:
        """Make sure that a series exists, if its name is valid and there is room, or by `force`."""
        if name not in self.table.rows:
            if not _is_valid(name) or (len(self) >= self.settings.max_series and not force):
                return False
            self.table.add(str(name), NO_INFO)
            self._describe(name, self._descriptions.enter(name, info))
        return True

    def _describe(self, name: str, info: SeriesInfo) -> None:
        row = self.table.rows[name]
        self.table.info[row] = info
        self._timekeeper.configure(self.table.state["grid"][row], name, info)
        self._watch.configure(row)

    def _reserve(self, new_series: int) -> None:
        self.table.reserve(min(len(self) + new_series, self.settings.max_series))

    def _admit_from(self, readings: Readings, rows: np.ndarray, admit_new: bool) -> np.ndarray:
        names = readings.series[:]
        unknown = Counter(names[index] for index in np.flatnonzero(rows < 0).tolist())
        if admit_new:
            self._reserve(len(unknown))
        for name, count in unknown.items():
            if not (admit_new and self.admit(name, readings.info.get(name))):
                self._refuse(name, count)
        return self.table.find(readings.series)

    def _refuse(self, name: str, count: int) -> None:
        if _is_valid(name):
            reason = "series_limit"
            why = f"there are {self.settings.max_series:,} already; raise max_series to take more"
        else:
            reason, why = "bad_name", f"a name must be text of 1 to {MAX_NAME_LENGTH:,} characters"
        if not self.set_aside[reason]:
            logger.warning("refused series %.80r, and will only count others: %s", name, why)
        self.set_aside[reason] += count

    def drop(self, names: Iterable[str]) -> list[Alert]:
        """Forget series, and resolve whatever alerts of theirs are firing."""
        resolved = []
        for name in [names] if isinstance(names, str) else list(names):
            if (row := self.table.rows.get(name)) is not None:
                resolved += self._watch.forget(row)
                self.ensemble.bind(self.table.state)
                self.ensemble.reset(row)
                self.table.remove(name)
                self._descriptions.leave(name)
        return resolved

    def evict(self, now: Any) -> list[Alert]:
        """Drop the series whose newest reading is older at `now` than their `evict_after`."""
        micros = int(frames.as_readings("", [now], [0]).micros[0])
        latest, rows = self.table.state["grid"]["latest"].tolist(), self.table.rows.items()
        return self.drop(
            name
            for name, row in rows
            if (limit := self.evict_after(name)) and micros - latest[row] > limit / _MICROSECOND
        )

    def rhythm_seconds(self, name: str) -> tuple[float, float]:
        """A series' mean step and its longest season, each 0 if it has none."""
        row = self.table.rows[name]
        step = mean_step_seconds(self.table.state["grid"][row]["calendar"])
        return step, step * self.ensemble.longest_season(self.table.state, row)

    def evict_after(self, name: str) -> timedelta | None:
        """That setting as it applies to one series."""
        info = self.table.info[self.table.rows[name]]
        limits = (block.evict_after for block in self.settings.series if block.selects(name, info))
        return next(filter(None, limits), self.settings.evict_after)

    # Silences. The caller owns the clock, and a series' next step resolves its silence.

    def silence_limit_seconds(self, name: str) -> float | None:
        """How long a series may be quiet before its next silent rule fires, if it has one."""
        due = self._watch.next_silence(self.table.rows[name])
        return due[0] / SECOND if due else None

    @property
    def has_data_clock(self) -> bool:
        return self._watch.data_clock

    def mark_silent(self, name: str, now_micros: int) -> list[Alert]:
        """Fire the rule whose limit `silence_limit_seconds` gives."""
        return self._watch.mark_silent(self.table.rows[name], now_micros)

    def overdue(self) -> list[Alert]:
        """Fire the silences that have begun by the time of the newest reading of any series."""
        return self._watch.overdue()

    # Storing

    def export(self, name: str) -> bytes:
        """All that is known of one series, for `restore`."""
        table, row = self.table, self.table.rows[name]
        info = table.info[row]
        source = {field.name: getattr(info, field.name) for field in fields(info)}
        source["labels"] = dict(info.labels)
        facts = {"name": name, "info": source, "alerts": self._watch.facts(row)}
        return self._checkpoints.pack(row, facts)

    def restore(self, name: str, blob: bytes) -> None:
        """Add or replace a series. Other settings or models reset only what they shape."""
        self._adopt(name, self._checkpoints.unpack(blob))

    def _adopt(self, name: str, stored: storage.StoredSeries) -> None:
        self.drop([name])
        table, info = self.table, SeriesInfo(**stored.facts["info"])
        info = self._descriptions.enter(name, info, is_stored=True)
        row = table.add(name, info)
        copy_by_name(table.state["grid"][row, ...], stored.arrays["grid"])
        upgrade_weekdays(table.state["grid"][row], stored.arrays["grid"])
        self._timekeeper.configure(table.state["grid"][row], name, info)
        self._watch.restore(row, stored.facts["alerts"], stored.arrays["episodes"])
        self._checkpoints.restore(row, stored)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and every series to one file, whole or not at all."""
        header = {
            "settings": stored_settings(self.settings),
            "keep_cells": self._options[0],
            "set_aside": self.set_aside,
            "count": len(self),
        }
        storage.write_file(Path(path), header, map(self.export, self.names()))

    @classmethod
    def load(cls, path: str | PathLike[str], **changes: Any) -> Self:
        """Read what `save` wrote. Keywords change settings, and bring back cells of your own."""
        with storage.read_file(Path(path)) as (header, blobs):
            settings = {"keep_cells": header["keep_cells"]} | header["settings"] | changes
            if None in (settings.get("cells") or ()):
                raise UserError(f"{path} was saved with cells of your own; pass cells=[...] again")
            engine = cls(**settings)
            engine.set_aside.update(header["set_aside"])
            engine._adopt_all(blobs, header["count"], header["settings"])
        return engine

    def _adopt_all(
        self, blobs: Iterable[bytes], count: int, saved: Mapping[str, Any] | None = None
    ) -> None:
        self.table.reserve(count)
        for blob in blobs:
            stored = self._checkpoints.unpack(blob, saved)
            self._adopt(stored.facts["name"], stored)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.settings, self._options, self.set_aside, list(map(self.export, self.names()))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        settings, options, set_aside, blobs = state
        self._build(settings, *options)
        self.set_aside.update(set_aside)
        self._adopt_all(blobs, len(blobs))


def _is_valid(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH
