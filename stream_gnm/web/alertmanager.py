"""Keeps an Alertmanager told of the alerts that are firing now."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import aiohttp

from stream_gnm.formats.messages import AlertMessage
from stream_gnm.web.backlog import Backlog
from stream_gnm.web.episodes import Key, key_of
from stream_gnm.web.exposition import prometheus_labels
from stream_gnm.web.posting import NotPosted, Poster
from stream_gnm.web.settings import WebSettings
from stream_gnm.web.store import Store

TICK_SECONDS = 0.5
RETRY_SECONDS = 5.0
RESEND_SECONDS = 60.0
# Alertmanager ends an alert by itself this long after its last post, as it does for Prometheus.
LEASE = timedelta(seconds=4 * RESEND_SECONDS)
_OWN_LABELS = frozenset({"alertname", "series"})

log = logging.getLogger(__name__)


class Forwarder:
    """Posts each episode when it fires, again each minute, and once more when it resolves."""

    def __init__(self, store: Store, settings: WebSettings, url: str, dashboard: str) -> None:
        self._episodes = store.alerts
        self._poster = Poster(url, settings, store.alerts.posts)
        self._backlog = Backlog(store, settings.alert_max_age)
        self._dashboard = dashboard.rstrip("/")
        self._posted: dict[Key, tuple[AlertMessage, float]] = {}  # and when it was last posted
        self._refused: set[Key] = set()
        self._resolved_seen: int | None = None
        self._failing = False

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session:
            while True:
                try:
                    await self.forward(session)
                except Exception as error:  # paging must not end unseen, whatever the cause
                    self._fail(str(error) if isinstance(error, NotPosted) else type(error).__name__)
                    await asyncio.sleep(RETRY_SECONDS)
                else:
                    await asyncio.sleep(TICK_SECONDS)

    async def forward(self, session: aiohttp.ClientSession) -> None:
        """Post what is due. After an error it stays due."""
        episodes = self._episodes
        if (complete_until := episodes.complete_until) is None:
            return
        resolved, count = episodes.resolved_after(self._resolved_seen or 0)
        firing = episodes.firing()
        if self._resolved_seen is None:  # these were over before this process began
            self._resolved_seen, resolved = count, []

        posted = {key: alert for key, (alert, _) in self._posted.items()}
        over = [one for key, one in posted.items() if not _same_episode(one, firing.get(key))]
        brief = [
            alert
            for alert in resolved
            if self._backlog.is_recent(alert.started.timestamp(), alert.series)
            and not _same_episode(alert, posted.get(key_of(alert)))
        ]
        await self._post(session, brief, LEASE)
        await self._post(session, over + brief, timedelta())
        self._resolved_seen = count
        for alert in over:
            del self._posted[key_of(alert)]

        now = time.monotonic()
        due = [alert for alert, when in self._posted.values() if now - when >= RESEND_SECONDS]
        new = [alert for key, alert in firing.items() if key not in self._posted]
        due += self._backlog.release(new, complete_until)
        for alert, accepted in zip(due, await self._post(session, due, LEASE), strict=True):
            self._posted[key_of(alert)] = alert, now
            (self._refused.discard if accepted else self._refused.add)(key_of(alert))
        self._refused &= self._posted.keys()
        reasons = dict.fromkeys(self._backlog.held, "old") | dict.fromkeys(self._refused, "refused")
        episodes.note_unposted(self, reasons)

    async def _post(
        self, session: aiohttp.ClientSession, alerts: list[AlertMessage], lasting: timedelta
    ) -> list[bool]:
        """Whether each was accepted. With nothing `lasting`, they are resolved."""
        accepted = await self._poster.post(session, [self._body(one, lasting) for one in alerts])
        if self._failing and any(accepted):
            log.info("Alertmanager at %s is taking alerts again", self._poster.origin)
            self._failing = False
        return accepted

    def _fail(self, fault: str) -> None:
        self._episodes.posts["failed"] += 1
        if not self._failing:
            where = self._poster.origin
            log.warning("Cannot post to Alertmanager at %s (%s); still trying", where, fault)
        self._failing = True

    def _body(self, alert: AlertMessage, lasting: timedelta) -> dict[str, Any]:
        now = datetime.now(UTC)
        facts = {
            "summary": alert.summary,
            "kind": alert.kind,
            "value": alert.value,
            "threshold": alert.threshold,
            "expected_at": alert.expected_at and alert.expected_at.isoformat(),
            "probability": alert.probability,
            "score": alert.score,
        }
        labels = prometheus_labels(alert.labels, _OWN_LABELS)
        return {
            "labels": {"alertname": alert.rule, "series": alert.series} | labels,
            "annotations": {name: str(fact) for name, fact in facts.items() if fact is not None},
            "startsAt": min(alert.started.astimezone(UTC), now).isoformat(),
            "endsAt": (now + lasting).isoformat(),
            "generatorURL": f"{self._dashboard}/#{urlencode({'series': alert.series})}",
        }


def _same_episode(alert: AlertMessage, other: AlertMessage | None) -> bool:
    return other is not None and other.started == alert.started
