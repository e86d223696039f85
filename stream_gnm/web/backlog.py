"""Tells the alerts of the present from those of a backlog, which must page no one."""

import math
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from stream_gnm.formats.messages import AlertMessage
from stream_gnm.web.episodes import Key, key_of
from stream_gnm.web.series import Series
from stream_gnm.web.store import Store

RECENT_STEPS = 3
# A series that is behind the clock is watched for this long, to see whether it is catching up.
WATCH_SECONDS = 5.0
CATCHING_UP = 2.0  # times the clock's pace


class Watch(NamedTuple):
    since: float  # by the monotonic clock
    series_time: float


class Backlog:
    """An alert's age is that of its Kafka record or of its own time, whichever is less."""

    def __init__(self, store: Store, max_age: timedelta) -> None:
        self._store, self._max_age = store, max_age.total_seconds()
        self._watches: dict[Key, Watch] = {}
        self.held: set[Key] = set()

    def is_recent(self, moment: float, name: str) -> bool:
        return time.time() - moment <= self._allowance(self._store.get(name))

    def release(self, firing: Iterable[AlertMessage], complete_until: float) -> list[AlertMessage]:
        """Those of the alerts that may be posted now. Ask again about the others."""
        released, watches, held, foremost = [], {}, set(), None
        for alert in firing:
            if self.is_recent(alert.timestamp.timestamp(), alert.series):
                released.append(alert)
                continue
            if alert.kind == "silent":  # its own series has nothing to say, so another speaks
                series = foremost = foremost or self._foremost()
            else:
                series = self._store.get(alert.series)
            series = series or Series(alert.series)
            watch = watches[key_of(alert)] = self._watch(key_of(alert), series)
            if self._is_live(alert, series, watch):
                # Its end may have been published, and not yet read.
                if complete_until > watch.since:
                    released.append(alert)
            else:
                held.add(key_of(alert))
        self._watches, self.held = watches, held
        return released

    def _watch(self, key: Key, series: Series) -> Watch:
        """Begins anew whenever the series gains on the clock."""
        fresh = Watch(time.monotonic(), series.time)
        watch = self._watches.get(key, fresh)
        at_pace = CATCHING_UP * (fresh.since - watch.since + series.step)
        return fresh if series.time > watch.series_time + at_pace else watch

    def _is_live(self, alert: AlertMessage, series: Series, watch: Watch) -> bool:
        if self.is_recent(series.time, series.name):
            return True
        if time.monotonic() - watch.since < WATCH_SECONDS:
            return False
        # Behind and not catching up: a slow clock, if the news is fresh or still comes.
        recorded = self._store.alerts.recorded.get(key_of(alert), -math.inf)
        return self.is_recent(recorded, alert.series) or series.time > watch.series_time

    def _foremost(self) -> Series | None:
        return max(self._store.all(), key=lambda one: one.time + self._allowance(one), default=None)

    def _allowance(self, series: Series | None) -> float:
        return max(self._max_age, RECENT_STEPS * series.step if series else 0)
