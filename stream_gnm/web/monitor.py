"""A worker's /metrics, /healthz and /readyz."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from stream_gnm.runtime.status import WorkerStatus
from stream_gnm.web.settings import Address

log = logging.getLogger(__name__)


@contextmanager
def monitor(status: WorkerStatus, http: str | None) -> Iterator[None]:
    """Serve them at `http` while the block runs. Without an address, no server is imported."""
    if not http:
        yield
        return
    from aiohttp import web

    from stream_gnm.web.listening import bind, serving, url_of
    from stream_gnm.web.metrics import WorkerMetrics, probe_routes

    app = web.Application()
    app.add_routes(probe_routes(status, WorkerMetrics(status)))
    listener = bind(Address.parse(http))
    with serving(app, listener):
        log.info("Metrics and health are at %s/metrics, /healthz and /readyz", url_of(listener))
        yield
