"""What shards have made and nobody has yet seen. Whoever drives them writes it, whole or not."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stream_gnm.core.types import Alert
from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.formats import encode_alert
from stream_gnm.runtime.status import LATENCY_BUCKETS, Tally


class Messages(NamedTuple):
    series: list[str]
    values: list[bytes]

    def keyed(self) -> list[tuple[bytes, bytes]]:
        return list(zip(map(str.encode, self.series), self.values, strict=True))


class Outbox:
    """A changelog has pairs of key and value, where a value of None deletes its key."""

    def __init__(self) -> None:
        self.forecasts, self.alerts = Messages([], []), Messages([], [])
        self.changelogs: dict[int, list[tuple[bytes, bytes | None]]] = defaultdict(list)  # by shard
        self.tally = Tally()
        self._produced: list[tuple[int, int]] = []

    def add_forecasts(self, series: Iterable[str], messages: list[bytes], produced: int) -> None:
        """Their latency is counted from `produced`, unless that is 0."""
        self.forecasts.series.extend(series)
        self.forecasts.values.extend(messages)
        self.tally.forecasts += len(messages)
        self.tally.output_bytes += sum(map(len, messages))
        if produced > 0:
            self._produced.append((produced, len(messages)))

    def add_alerts(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            self.alerts.series.append(alert.series)
            self.alerts.values.append(encode_alert(alert))
            self.tally.alerts += 1

    def count_latency(self, written_at_seconds: float) -> None:
        for produced, forecasts in self._produced:
            seconds = max(written_at_seconds - produced / SECOND_MILLIS, 0)
            self.tally.latency_counts[np.searchsorted(LATENCY_BUCKETS, seconds)] += forecasts
            self.tally.latency_sum += seconds * forecasts
