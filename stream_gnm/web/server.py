"""Puts `serve` together: the routes, who may ask for them, and the forwarding of alerts."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from threading import Event

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.registry import Collector

from stream_gnm.kafka.protocols import Cluster
from stream_gnm.web.alertmanager import Forwarder
from stream_gnm.web.api import Api
from stream_gnm.web.follower import Follower
from stream_gnm.web.listening import bind, serving, url_of
from stream_gnm.web.metrics import ServeMetrics, probe_routes
from stream_gnm.web.settings import DASHBOARD_ADDRESS, Address, WebSettings
from stream_gnm.web.store import Store

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

log = logging.getLogger(__name__)


def serve_topics(
    connect: Callable[[], Cluster], forecasts: str, alerts: str, settings: WebSettings, stop: Event
) -> None:
    """Follow the two topics and serve what they hold, until `stop` is set."""
    store = Store(settings)
    follower = Follower(store, forecasts, alerts)
    listener = bind(Address.parse(settings.http or DASHBOARD_ADDRESS))
    with dashboard(store, follower, settings, listener) as url, closing(connect()) as cluster:
        log.info("Dashboard: %s", url)
        follower.run(cluster, stop)


@contextmanager
def dashboard(
    store: Store,
    follower: Follower,
    settings: WebSettings,
    listener: socket.socket,
    *collectors: Collector,
) -> Iterator[str]:
    """Serve the store for as long as the block runs, at the URL that it is given."""
    url = url_of(listener)
    guarded = settings.http_hosts or ip_address(listener.getsockname()[0]).is_loopback
    app = web.Application(middlewares=[_host_guard(settings.http_hosts)] if guarded else [])
    app.add_routes(Api(store, follower).routes())
    app.add_routes(probe_routes(follower, ServeMetrics(store), *collectors))
    app.on_response_prepare.append(_add_headers)

    forwarders = [
        Forwarder(store, settings, target.get_secret_value(), settings.dashboard_url or url)
        for target in settings.alertmanager
    ]

    async def forward_alerts(app: web.Application) -> AsyncIterator[None]:
        running = asyncio.gather(*(forwarder.run() for forwarder in forwarders))
        yield
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    app.cleanup_ctx.append(forward_alerts)
    with serving(app, listener):
        yield url


def _host_guard(names: tuple[str, ...]) -> Middleware:
    """Refuse other names, since any web page can point a name of its own at loopback."""
    allowed = {"localhost", *map(str.lower, names)}

    def is_allowed(request: web.Request) -> bool:
        try:
            host = request.url.host or ""
            return host in allowed or bool(ip_address(host))
        except ValueError:
            return False

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_allowed(request):
            raise web.HTTPForbidden(text="unknown host name; add it to the http_hosts setting\n")
        return await handler(request)

    return guard


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
