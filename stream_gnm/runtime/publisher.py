"""Which forecasts are published, and their messages."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from stream_gnm.core.types import Forecasts
from stream_gnm.formats import Encoder
from stream_gnm.runtime.outbox import Outbox
from stream_gnm.runtime.records import Checkpoint

_RATIO_LIMITS = (1e-3, 1e3)  # so that one diverged series does not decide a fleet's mean


class Publisher:
    def __init__(self, encoder: Encoder, every: int | timedelta = 1) -> None:
        self._encoder, self._every = encoder, every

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
        self, forecasts: Forecasts, rows: slice | np.ndarray, produced: int, into: Outbox
    ) -> None:
        messages = self._encoder.encode(forecasts, rows)
        into.add_forecasts(forecasts.series[rows].tolist(), messages, produced)
        scored = (forecasts.rmse > 0) & (forecasts.naive_rmse > 0)
        ratios = forecasts.rmse[scored] / forecasts.naive_rmse[scored]
        into.tally.log_relative_rmse_sum += float(np.log(ratios.clip(*_RATIO_LIMITS)).sum())
        into.tally.scored += len(ratios)
