"""Forecasts and alerts into a transaction."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

import numpy as np

from stream_gnm.core.types import Alert, Forecasts
from stream_gnm.formats import Encoder, encode_alert
from stream_gnm.kafka.records import Checkpoint
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.transaction import Transaction


class Publisher:
    def __init__(self, settings: WorkerSettings) -> None:
        self._encoder = Encoder(settings)
        self._every = settings.publish_every

    def thin(self, forecasts: Forecasts, ledger: Mapping[str, Checkpoint]) -> slice | np.ndarray:
        """The rows that `publish_every` lets through. A series' first is always one."""
        if self._every == 1:
            return slice(None)
        entries = [ledger[name] for name in forecasts.series]
        keep = []
        if isinstance(self._every, timedelta):
            micros = forecasts.timestamp.astype(np.int64)
            periods = micros // (self._every // timedelta(microseconds=1))
            for entry, period in zip(entries, periods.tolist(), strict=True):
                mark = 2 * period + 1  # never 0, which a new series has
                keep.append(entry.thinning != mark)
                entry.thinning = mark
        else:
            for entry in entries:
                keep.append(entry.thinning % self._every == 0)
                entry.thinning += 1
        return np.array(keep, bool)

    def publish(
        self, forecasts: Forecasts, rows: slice | np.ndarray, produced: int, into: Transaction
    ) -> None:
        messages = self._encoder.encode(forecasts, rows)
        into.forecasts += zip(map(str.encode, forecasts.series[rows]), messages, strict=True)
        into.time_from(produced, len(messages))
        into.tally.forecasts += len(messages)
        into.tally.output_bytes += sum(map(len, messages))

        scored = (forecasts.rmse > 0) & (forecasts.naive_rmse > 0)
        ratios = forecasts.rmse[scored] / forecasts.naive_rmse[scored]
        into.tally.log_relative_rmse_sum += float(np.log(ratios.clip(1e-3, 1e3)).sum())
        into.tally.scored += len(ratios)
        publish_alerts(forecasts.alerts, into)


def publish_alerts(alerts: Iterable[Alert], into: Transaction | None) -> None:
    if into is not None:
        messages = [(alert.series.encode(), encode_alert(alert)) for alert in alerts]
        into.alerts += messages
        into.tally.alerts += len(messages)
