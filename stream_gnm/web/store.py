"""The newest forecast and recent history of every series, in bounded memory."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable

from stream_gnm.formats import read_alert, read_forecast
from stream_gnm.web.episodes import Episodes
from stream_gnm.web.series import FULL_DEPTH, Series
from stream_gnm.web.settings import WebSettings

MOST_WATCHED = 200
SWEEP_SECONDS = 60

log = logging.getLogger(__name__)


class Store:
    """One thread feeds it published messages, and any other may read it meanwhile."""

    def __init__(self, settings: WebSettings) -> None:
        self._limit = settings.serve_series
        self._history_bytes = settings.serve_history_mib << 20
        self._series: dict[str, Series] = {}
        self._watched: dict[str, Series] = {}
        self._row_bytes = 1
        self._swept = -math.inf
        self.alerts = Episodes(settings.serve_series)
        self.depth = FULL_DEPTH  # rows of history for a series that nobody watches
        self.taken = 0
        self.skipped: Counter[str] = Counter()  # by reason
        self.lag = 0

    def __len__(self) -> int:
        return len(self._series)

    def all(self) -> list[Series]:
        return list(self._series.values())

    def get(self, name: str) -> Series | None:
        return self._series.get(name)

    def take_forecasts(self, messages: Iterable[bytes | None]) -> None:
        now = time.monotonic()
        for raw in filter(None, messages):
            try:
                message = read_forecast(raw)
                known = self._series.get(message.series)
                series = known or Series(message.series)
                series.take(raw, message, now, self.depth)
            except (ValueError, LookupError) as error:
                self.skip("unreadable", f"a message in the forecast topic is unreadable: {error}")
                continue
            self.taken += 1
            if known is None:
                self._admit(series, now)
        self._share_history()

    def take_alerts(self, messages: Iterable[bytes | None], recorded: float = -math.inf) -> None:
        """`recorded` is the time of their Kafka records, in seconds since 1970."""
        for raw in filter(None, messages):
            try:
                if not self.alerts.take(read_alert(raw), recorded):
                    self.skip("too many alerts", "more alerts are firing than serve_series allows")
            except ValueError as error:
                self.skip("unreadable", f"a message in the alert topic is unreadable: {error}")

    def watch(self, series: Series) -> None:
        """Keep a full history for this series from now on, in place of one watched long ago."""
        self._watched.pop(series.name, None)
        self._watched[series.name] = series
        series.watched = True
        if len(self._watched) > MOST_WATCHED:
            oldest = self._watched.pop(next(iter(self._watched)))
            oldest.watched = False
            oldest.trim(self.depth)

    def skip(self, reason: str, warning: str, count: int = 1) -> None:
        """Count messages left out, and warn of the first for each reason."""
        if reason not in self.skipped:
            log.warning("Leaving out messages: %s", warning)
        self.skipped[reason] += count

    def _admit(self, series: Series, now: float) -> None:
        if len(self) >= self._limit and now - self._swept > SWEEP_SECONDS:
            self._swept = now
            self._series = {one.name: one for one in self.all() if not one.is_stale(now)}
        if len(self) >= self._limit:
            self.skip("too many series", f"{len(self)} series are held; raise serve_series")
        else:
            self._series[series.name] = series
            self._row_bytes = max(self._row_bytes, series.past[0].row_bytes)

    def _share_history(self) -> None:
        """Fit the depth to the number of series, with room to spare so that it seldom moves."""
        fits = max(self._history_bytes // (self._row_bytes * max(len(self), 1)), 1)
        roomy = min(max(fits * 7 // 8, 1), FULL_DEPTH)
        if fits < self.depth:
            self.depth = roomy
            for series in self.all():
                series.trim(roomy)
        self.depth = max(self.depth, roomy)
