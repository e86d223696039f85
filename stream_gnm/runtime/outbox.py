"""What shards have made and nobody has yet seen. Whoever drives them writes it, whole or not."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from stream_gnm.core.types import Alert
from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.formats import encode_alert
from stream_gnm.runtime.status import LATENCY_BUCKETS, Tally


class Outbox:
    """Messages are pairs of key and value. In a changelog, a value of None deletes its key."""

    def __init__(self) -> None:
        self.forecasts: list[tuple[bytes, bytes]] = []
        self.alerts: list[tuple[bytes, bytes]] = []
        self.changelogs: dict[int, list[tuple[bytes, bytes | None]]] = defaultdict(list)  # by shard
        self.tally = Tally()
        self._produced: list[tuple[int, int]] = []

    def add_forecasts(self, series: Iterable[str], messages: list[bytes], produced: int) -> None:
        """Their latency is counted from `produced`, unless that is 0."""
        self.forecasts += zip(map(str.encode, series), messages, strict=True)
        self.tally.forecasts += len(messages)
        self.tally.output_bytes += sum(map(len, messages))
        if produced > 0:
            self._produced.append((produced, len(messages)))

    def add_alerts(self, alerts: Iterable[Alert]) -> None:
        messages = [(alert.series.encode(), encode_alert(alert)) for alert in alerts]
        self.alerts += messages
        self.tally.alerts += len(messages)

    def count_latency(self, written_at_seconds: float) -> None:
        for produced, forecasts in self._produced:
            seconds = max(written_at_seconds - produced / SECOND_MILLIS, 0)
            self.tally.latency_counts[np.searchsorted(LATENCY_BUCKETS, seconds)] += forecasts
            self.tally.latency_sum += seconds * forecasts
