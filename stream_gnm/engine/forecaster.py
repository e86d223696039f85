"""One series at a time, as a river forecaster."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from river import time_series

from stream_gnm.core.durations import step_length
from stream_gnm.core.errors import UserError
from stream_gnm.core.kinds import TURN, Kind, KindName
from stream_gnm.core.rows import SAMPLE, UNPUBLISHED
from stream_gnm.core.settings import did_you_mean
from stream_gnm.core.types import SeriesInfo
from stream_gnm.core.units import SECOND
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.model_settings import ModelSettings
from stream_gnm.grid.records import GRID
from stream_gnm.grid.settings import GridSettings
from stream_gnm.grid.timekeeper import Timekeeper

_SERIES, _SCRATCH = "series", "scratch"


class Forecaster(time_series.base.Forecaster):
    """The ensemble behind river's interface, for one evenly spaced series.

    Parameters
    ----------
    horizon
        Steps ahead that the cells forecast directly. Beyond it, they run on their own forecasts.
    step
        The time between readings, such as "1h". It tells the models where to look for seasons.
    kind
        The kind of value. A counter, whose rate is forecast, and an angle are never inferred.
    settings
        Other model settings, such as `cells`, `gate` and `seasons`.

    Examples
    --------
    >>> model = Forecaster(horizon=3)
    >>> for y in [21.5] * 30:
    ...     model.learn_one(y)
    >>> [round(y, 1) for y in model.forecast(3)]
    [21.5, 21.5, 21.5]
    """

    def __init__(
        self,
        horizon: int = 20,
        step: timedelta | str | None = None,
        kind: KindName | None = None,
        **settings: Any,
    ) -> None:
        self.horizon = horizon
        self.step = step
        self.kind = kind
        self.settings = settings
        if ignored := settings.keys() - ModelSettings.model_fields.keys():
            hint = did_you_mean(min(ignored), list(ModelSettings.model_fields))
            raise UserError(f"Forecaster has no setting {min(ignored)!r}{hint}")

        # Readings are steps already, so they skip the engine's time grid.
        self._engine = Engine(horizon=horizon, step=step, kind=kind, **settings)
        self._engine.admit(_SERIES)
        given = self._engine.settings.step
        self._sample = np.zeros(1, SAMPLE)
        self._sample["floor"], self._sample["ceiling"] = -math.inf, math.inf
        self._sample["steps_a_day"] = given == "weekday"
        self._sample["kind"] = Kind[(kind or "any").upper()]
        if given:
            self._sample["step_seconds"] = step_length(given).total_seconds()
        self._value, self._advance = self._sample["value"], self._sample["advance"]
        self._unpublished = np.array([UNPUBLISHED])
        self._first_mean = self._engine.ensemble.work["mean"][0]
        self._mean: list[float] = []
        self._missed = 0  # steps without a reading since `_mean` was forecast
        self._converter = _Converter(kind) if kind in ("counter", "angle") else None

    def learn_one(self, y: float | None, x: Any = None) -> None:
        """Take the next reading; None or NaN is a step without one. Features are not used."""
        if self._converter:
            y = self._converter.convert(y, self._sample)
        if y is None or not math.isfinite(y):
            self._missed += bool(self._mean)
            return
        self._value[0], self._advance[0], self._missed = y, self._missed + 1, 0
        engine = self._engine
        engine.ensemble.bind(engine.table.state)
        engine.ensemble.run(self._sample, self._unpublished)
        self._mean = self._first_mean.tolist()

    def forecast(self, horizon: int, xs: Sequence[Any] | None = None) -> list[float]:
        """The next `horizon` values; zeros before any reading, as river's models give."""
        if horizon < 0:
            raise ValueError("the horizon cannot be negative")
        if not self._mean:
            return [0.0] * horizon
        end = self._missed + horizon
        return (self._mean if end <= len(self._mean) else self._run_on(end))[self._missed : end]

    def _run_on(self, steps: int) -> list[float]:
        """Forecast past the horizon, by feeding a copy of the series its own forecasts."""
        engine, table = self._engine, self._engine.table
        engine.admit(_SCRATCH)
        table.copy(table.rows[_SERIES], table.rows[_SCRATCH])
        samples = self._sample.repeat(len(self._mean))
        samples["row"], samples["advance"] = table.rows[_SCRATCH], 1
        path, ensemble = list(self._mean), engine.ensemble
        results = ensemble.room(len(samples))
        last, is_angle = self._value[0], self.kind == "angle"
        while len(path) < steps:
            values = [last, *path[-len(samples) :]]
            samples["value"] = (np.unwrap(values, period=TURN) if is_angle else values)[1:]
            last = samples["value"][-1]
            ensemble.advance(table.state, samples.copy(), results)
            path += results["mean"][-1].tolist()
        engine.drop([_SCRATCH])
        return path

    def __getstate__(self) -> dict[str, Any]:
        return {
            "parameters": {"horizon": self.horizon, "step": self.step, "kind": self.kind}
            | self.settings,
            "sample": self._sample,
            "converter": self._converter,
            "series": self._engine.export(_SERIES),
            "mean": self._mean,
            "missed": self._missed,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Forecaster.__init__(self, **state["parameters"])
        self._engine.restore(_SERIES, state["series"])
        self._mean, self._missed = state["mean"], state["missed"]
        self._sample[:] = state.get("sample", self._sample)
        self._converter = state.get("converter")


class _Converter:
    """Has a grid, at a second a step, make a counter into its rate or unwrap an angle."""

    def __init__(self, kind: KindName | None) -> None:
        self._timekeeper = Timekeeper(GridSettings(step=timedelta(seconds=1), kind=kind), Counter())
        self._grids, self._steps = np.zeros(1, GRID), 0
        self._timekeeper.configure(self._grids[0], _SERIES, SeriesInfo())

    def convert(self, y: float | None, sample: np.ndarray) -> float | None:
        """The value for the models, if this step has one. The sample is given its kind."""
        self._steps += 1
        reading = np.array([0]), np.array([self._steps * SECOND]), np.array([y], np.float64)
        made, _ = self._timekeeper.place(self._grids, *reading)
        if not len(made):
            return None
        sample["kind"], sample["floor"] = made[-1]["kind"], made[-1]["floor"]
        seconds = sample["step_seconds"][0] if made[-1]["kind"] == Kind.COUNTER else 0
        return float(made[-1]["value"] / (seconds or 1))
