"""Runs the engine over a history and scores what it would have published."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_gnm.backtesting.results import Errors
from stream_gnm.backtesting.runner import Group, run_groups
from stream_gnm.backtesting.scoring import ENSEMBLE, LAST_VALUE, SEASONAL_NAIVE, Scorer
from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Alert, Forecasts
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.settings import EngineSettings, engine_settings
from stream_gnm.files.dataset import Dataset, Source, open_dataset
from stream_gnm.files.settings import FileSettings

if TYPE_CHECKING:
    import pandas as pd


class BacktestSettings(EngineSettings, FileSettings):
    """The keywords of `backtest`."""


def backtest(
    source: Source,
    *,
    warmup: int = 0,
    on_alert: Callable[[Alert], object] | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Errors by series, cell and horizon on a frame or file, beside two naive baselines.

    Keywords are the engine's settings and those for reading files. Forecasts from the first
    `warmup` steps of a series are not scored. `on_alert` is given each alert, in time order.
    The ensemble's `rmse` is that of its mean, and its `mae` that of its median.

    >>> import pandas as pd
    >>> load = pd.Series(range(50), pd.date_range("2027-01-04", periods=50, freq="h"), name="load")
    >>> errors = backtest(load, horizon=2, cells=["arima"])
    >>> errors.query("cell == 'last_value'").rmse.tolist()
    [1.0, 2.0]
    """
    # For its one-line refusal of a wrong setting.
    engine_settings(**{k: v for k, v in settings.items() if k not in FileSettings.model_fields})
    checked = BacktestSettings(**settings)
    with open_dataset(source, checked) as dataset:
        errors, alerts = score_dataset(dataset, checked, warmup)
    if on_alert:
        for alert in alerts:
            on_alert(alert)
    return errors.to_frame()


@dataclass
class _Outcome:
    tallies: np.ndarray
    held: np.ndarray
    alerts: list[Alert] = field(default_factory=list)
    # A group cannot tell whether other series outlast its own, so these wait to be judged.
    silences_ahead: list[Alert] = field(default_factory=list)
    newest: int = np.iinfo(np.int64).min


def score_dataset(
    dataset: Dataset,
    settings: EngineSettings,
    warmup: int = 0,
    on_forecasts: Callable[[Forecasts], object] | None = None,
) -> tuple[Errors, list[Alert]]:
    """The errors, and the alerts in time order. `on_forecasts` sees series after series."""
    if warmup < 0:
        raise UserError("warmup must be 0 or more steps")
    no_rows = Engine.from_settings(settings, keep_cells=True).flush()
    models = (ENSEMBLE, *no_rows.cells, LAST_VALUE, SEASONAL_NAIVE)
    if len(set(models)) < len(models):
        raise UserError(f"no cell may be named {ENSEMBLE}, {LAST_VALUE} or {SEASONAL_NAIVE}")

    def digest(group: Group, engine: Engine, batches: Iterator[Forecasts]) -> _Outcome:
        scorer = Scorer(group.names, group.counts, no_rows, warmup)
        outcome = _Outcome(scorer.tallies, scorer.held)
        heard: dict[str, int] = {}
        for forecasts in batches:
            scorer.add(forecasts)
            outcome.alerts += forecasts.alerts
            if settings.alerts:
                micros = forecasts.timestamp.view(np.int64)
                heard |= zip(forecasts.series.tolist(), micros.tolist(), strict=True)
                # A series' first stamp is not yet borne out by any other.
                outcome.newest = micros[forecasts.advance != 0].max(initial=outcome.newest)
            if on_forecasts:
                on_forecasts(forecasts)
        for name, micros_heard in heard.items():
            while limit := engine.silence_limit_seconds(name):
                due = micros_heard + round(limit * 1e6)
                outcome.silences_ahead += engine.mark_silent(name, due)
        return outcome

    outcomes = run_groups(
        dataset, settings, digest, keep_cells=True, in_order=on_forecasts is not None
    )
    end = max(outcome.newest for outcome in outcomes)
    silences = [one for each in outcomes for one in each.silences_ahead if one.timestamp < end]
    if on_forecasts and silences:
        on_forecasts(replace(no_rows, alerts=silences))
    alerts = [alert for outcome in outcomes for alert in outcome.alerts] + silences
    alerts.sort(key=lambda alert: alert.timestamp)

    tallies = np.concatenate([outcome.tallies for outcome in outcomes]).swapaxes(1, 2)
    held = np.concatenate([outcome.held for outcome in outcomes]).swapaxes(1, 2)
    count = tallies["count"]
    if not count.any():
        raise UserError(
            f"no series is longer than {warmup + 1} steps, so there is nothing to score"
        )
    with np.errstate(invalid="ignore"):
        rmse, mae = np.sqrt(tallies["squared"] / count), tallies["absolute"] / count
        coverage = held[..., 0] / held[..., 1]
    return Errors(dataset.names, models, settings.levels, count, rmse, mae, coverage), alerts
