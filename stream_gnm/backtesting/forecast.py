"""What comes after the end of a file: the last forecast of each series, as CSV."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from typing import TextIO
from zoneinfo import ZoneInfo

import numpy as np

from stream_gnm.backtesting.runner import Group, run_groups
from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Forecasts
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.files.dataset import Dataset
from stream_gnm.files.spreadsheet import text_field

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outlook:
    """The forecast from a series' last step."""

    series: str
    step_seconds: float
    kind: str
    is_rate: bool
    times: np.ndarray  # (horizon,)
    figures: np.ndarray  # (horizon, 2 + 2 * levels): the mean, each pair of bounds, the median


def last_forecasts(dataset: Dataset, settings: EngineSettings) -> list[Outlook]:
    """The outlook of every series that has a step, in order of name."""
    outlooks = [one for group in run_groups(dataset, settings, _last_rows) for one in group]
    cure = "too few readings to show a step; give one with --step"
    if not outlooks:
        raise UserError(f"there are {cure}")
    if left_out := sorted(set(dataset.names) - {outlook.series for outlook in outlooks}):
        log.warning("%d series, such as %r, have %s", len(left_out), left_out[0], cure)
    if rates := [outlook.series for outlook in outlooks if outlook.is_rate]:
        log.warning("%d counters, such as %r, are forecast as rates a second", len(rates), rates[0])
    return outlooks


def _last_rows(group: Group, engine: Engine, batches: Iterator[Forecasts]) -> list[Outlook]:
    last = {}
    for forecasts in batches:
        rows = dict(zip(forecasts.series.tolist(), range(len(forecasts)), strict=True))
        calendar = np.asarray(forecasts.calendar)[list(rows.values())]
        times = engine.future_times(replace(forecasts, calendar=calendar))
        for (name, row), ahead in zip(rows.items(), times, strict=True):
            bounds = np.stack([forecasts.lower[row], forecasts.upper[row]], axis=1)
            figures = np.vstack([forecasts.mean[row], *bounds, forecasts.median[row]]).T
            step, is_rate = forecasts.step_seconds[row], forecasts.is_rate[row]
            last[name] = Outlook(name, step, forecasts.kind[row], is_rate, ahead, figures)
    return [last[name] for name in group.names if name in last and last[name].step_seconds > 0]


def write_csv(outlooks: list[Outlook], settings: EngineSettings, out: TextIO) -> None:
    """A row for each series and step ahead."""
    bounds = [f"{side}_{level:g}" for level in settings.levels for side in ("lower", "upper")]
    print("series", "timestamp", "mean", *bounds, "median", "kind", sep=",", file=out)
    for outlook in outlooks:
        name, stamps = text_field(outlook.series), _stamps(outlook, settings.timezone)
        for stamp, figures in zip(stamps, outlook.figures.tolist(), strict=True):
            numbers = ",".join(map(repr, figures)).replace("nan", "")
            out.write(f"{name},{stamp},{numbers},{outlook.kind}\n")


def _stamps(outlook: Outlook, timezone: str) -> list[str]:
    """In UTC, but for steps of whole local days, whose dates would then look a day out."""
    times = outlook.times
    if timezone != "UTC" and outlook.step_seconds >= DAY_SECONDS:
        zone = ZoneInfo(timezone)
        return [time.replace(tzinfo=UTC).astimezone(zone).isoformat() for time in times.tolist()]
    has_fractions = (times.view(np.int64) % 10**6).any()
    return np.datetime_as_string(times, "us" if has_fractions else "s", "UTC").tolist()
