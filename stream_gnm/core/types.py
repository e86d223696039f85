"""What goes into the engine and what comes out. Imports numpy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Array = np.ndarray
Record = Any  # one element of a structured array, whose fields a kernel reads as attributes

AlertKind = Literal["breach", "anomaly", "worse_than_naive", "silent"]


@dataclass(frozen=True, slots=True)
class SeriesInfo:
    """What a source says of a series besides its name. The first word on a series stands."""

    labels: Mapping[str, str] = field(default_factory=dict)
    metric: str | None = None  # the name without its labels, where the two differ
    counter: bool | None = None  # None leaves it to the name and the settings
    is_rate: bool = False  # the source already gives a rate a second


@dataclass(slots=True)
class Readings:
    """Readings of any mix of series, in arrival order."""

    series: Sequence[str]
    micros: np.ndarray  # int64, since 1970 UTC
    values: np.ndarray  # float64; NaN for null
    info: Mapping[str, SeriesInfo] = field(default_factory=dict)  # only series that have any
    starts: np.ndarray | None = None  # int64: when each running total was zero; 0 if not known

    def __len__(self) -> int:
        return len(self.series)


@dataclass(frozen=True, slots=True)
class Alert:
    """The start or the end of an episode, which `(rule, series, started)` identifies."""

    rule: str
    kind: AlertKind
    series: str
    state: Literal["firing", "resolved"]
    started: int  # microseconds since 1970 UTC, as are the other times
    timestamp: int
    summary: str
    labels: Mapping[str, str] = field(default_factory=dict)  # the series', then the rule's
    value: float | None = None
    threshold: float | None = None
    expected_at: int | None = None
    probability: float | None = None
    score: float | None = None
    source: int = -1  # the reading that caused it; -1 for a silence


@dataclass(slots=True)
class Forecasts:
    """One row for each step taken, in input order. NaN stands where a figure does not exist yet."""

    cells: tuple[str, ...]
    levels: tuple[float, ...]
    scored_horizons: tuple[int, ...]  # 1, 2, 4, ..., horizon

    series: np.ndarray  # (n,) of str objects
    timestamp: np.ndarray  # (n,) datetime64[us], the forecast's origin
    source: np.ndarray  # (n,) the reading that closed the step; -1 after a flush
    value: np.ndarray  # (n,) as learned: combined, or a rate
    step_seconds: np.ndarray  # (n,)
    kind: np.ndarray  # (n,) of str objects: gauge, counter, meter, count, angle or state
    is_rate: np.ndarray  # (n,) whether a counter was turned into a rate a second
    info: Sequence[SeriesInfo]  # (n,)

    mean: np.ndarray  # (n, horizon)
    median: np.ndarray
    lower: np.ndarray  # (n, levels, horizon)
    upper: np.ndarray
    weights: np.ndarray  # (n, cells), one step ahead
    rmse: np.ndarray  # (n,)
    naive_rmse: np.ndarray  # (n,) of the last value as a forecast, over the same window
    cell_rmse: np.ndarray  # (n, cells)
    horizon_rmse: np.ndarray  # (n, scored_horizons)
    anomaly_score: np.ndarray  # (n,) signed miss of the forecast issued, in standard deviations
    seasons: np.ndarray  # (n, 3) periods in steps, ascending, padded with zeros
    cell_mean: np.ndarray | None  # (n, cells, horizon), with keep_cells

    seconds_to_breach: np.ndarray | None = None  # (n,) to the nearest breach of any rule
    alerts: Sequence[Alert] = ()
    advance: np.ndarray | None = None  # (n,) steps since the series' last row; 0 if it starts anew
    calendar: np.ndarray | None = None  # (n,) each row's grid, which `Engine.future_times` reads

    def __len__(self) -> int:
        return len(self.series)
