"""Posts alerts to one Alertmanager, so that one that it refuses holds up no other."""

import logging
from collections import Counter
from typing import Any

import aiohttp
from yarl import URL

from stream_gnm.core.credentials import trusting
from stream_gnm.core.errors import UserError
from stream_gnm.web.settings import WebSettings

ALERTS_IN_A_POST = 500
# Faults of the body, not of the server. With 422 and 413, none of its alerts has been taken.
_REFUSED = (400, 413, 422)
_REASON_BYTES = 300

Body = dict[str, Any]

log = logging.getLogger(__name__)


class NotPosted(Exception):
    """Alertmanager takes no alerts for now. The message holds no secret."""


class Poster:
    def __init__(self, url: str, settings: WebSettings, posts: Counter[str]) -> None:
        self._url, self._settings, self._posts = URL(url) / "api/v2/alerts", settings, posts
        self._tls = trusting(settings.alertmanager_ca)
        self._has_refused = False
        self.origin = self._url.origin()
        settings.read_alertmanager_token()  # a wrong one stops `serve` now, not paging later

    async def post(self, session: aiohttp.ClientSession, alerts: list[Body]) -> list[bool]:
        """Whether each was accepted. Raises `NotPosted` if all must be posted again."""
        accepted = []
        for start in range(0, len(alerts), ALERTS_IN_A_POST):
            accepted += await self._bisect(session, alerts[start : start + ALERTS_IN_A_POST])
        return accepted

    async def _bisect(self, session: aiohttp.ClientSession, alerts: list[Body]) -> list[bool]:
        if (reason := await self._send(session, alerts)) is None:
            self._posts["accepted"] += 1
            return [True] * len(alerts)
        if half := len(alerts) // 2:
            first = await self._bisect(session, alerts[:half])
            return first + await self._bisect(session, alerts[half:])
        self._posts["failed"] += 1
        level = logging.DEBUG if self._has_refused else logging.WARNING
        log.log(
            level, "Alertmanager at %s refuses %r: %r", self.origin, alerts[0]["labels"], reason
        )
        self._has_refused = True
        return [False]

    async def _send(self, session: aiohttp.ClientSession, alerts: list[Body]) -> str | None:
        """Alertmanager's reason, if it refuses any of them."""
        try:
            # A URL's own login comes first, since a request has room for one.
            token = None if self._url.user else self._settings.read_alertmanager_token()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            async with session.post(
                self._url, json=alerts, headers=headers, ssl=self._tls, allow_redirects=False
            ) as response:
                status, answer = response.status, await response.content.read(_REASON_BYTES)
        except UserError as error:
            raise NotPosted(str(error)) from None
        except aiohttp.ClientConnectorCertificateError:
            raise NotPosted("its certificate is not trusted; set alertmanager_ca") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NotPosted(type(error).__name__) from None  # its text may hold the URL's password
        if status in _REFUSED:
            return answer.decode(errors="replace").strip()
        if status in (401, 403):
            raise NotPosted(f"it answered {status}; check alertmanager_token, or the URL's login")
        if status >= 300:
            raise NotPosted(f"it answered {status}")
        return None
