"""Runs the demo: the feed, the real worker and `serve`, joined by a Kafka in memory."""

import math
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

from rich.console import Console, RenderableType
from rich.live import Live

from stream_gnm.core.errors import UserError
from stream_gnm.demo.feed import feed
from stream_gnm.demo.sensors import ALERTS, SENSORS
from stream_gnm.demo.table import summary
from stream_gnm.kafka.embedded import EmbeddedCluster
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.topics import alerts_topic
from stream_gnm.kafka.worker import Worker, compile_kernels
from stream_gnm.web.follower import Follower
from stream_gnm.web.listening import bind, url_of
from stream_gnm.web.metrics import WorkerMetrics
from stream_gnm.web.server import dashboard
from stream_gnm.web.settings import DASHBOARD_ADDRESS, LOOPBACK, Address, WebSettings
from stream_gnm.web.store import Store

INPUT, OUTPUT = "readings", "forecasts"
PLAIN_SECONDS = 10  # between tables, where they cannot be redrawn in place


class Demo:
    """Making one takes its port and compiles the kernels, which Ctrl-C may cut short."""

    def __init__(self, http: str | None) -> None:
        topics = {"input": [INPUT], "output": OUTPUT, "group": "demo", "partitions": 1}
        self._settings = WorkerSettings.model_validate(topics | {"alerts": ALERTS})
        self._listener = _listen(http)
        self._store = Store(WebSettings())
        print(f"Dashboard: {url_of(self._listener)}")
        print(f"{len(SENSORS)} sensors, a reading each a second. Ctrl-C stops.", flush=True)
        compile_kernels(self._settings)

    def run(self, seconds: float | None, stop: Event) -> None:
        """Run until `stop` is set, or for `seconds` once the sensors' history is learned."""
        store, cluster, console = self._store, EmbeddedCluster(), Console()
        cluster.create_topic(INPUT, 1, {})
        worker = Worker(self._settings, cluster)
        follower = Follower(store, OUTPUT, alerts_topic(self._settings, OUTPUT))
        metrics = WorkerMetrics(worker.status)
        with (
            dashboard(store, follower, WebSettings(), self._listener, metrics) as url,
            _threads(stop) as start,
        ):
            start(worker.run, stop)
            _wait_until(lambda: worker.status.ready, stop)
            start(follower.run, cluster, stop)
            start(feed, cluster, INPUT, stop, self._newest)
            _wait_until(lambda: self._newest() > time.time() - 3, stop)
            if not stop.is_set():
                _watch(lambda: summary(store, url, console), console, seconds, stop)

    def _newest(self) -> float:
        return max((series.time for series in self._store.all()), default=-math.inf)


def _listen(http: str | None) -> socket.socket:
    if http is None:
        with suppress(UserError):
            return bind(Address.parse(DASHBOARD_ADDRESS))
    return bind(Address.parse(http) if http else Address(LOOPBACK, 0))


@contextmanager
def _threads(stop: Event) -> Iterator[Callable[..., None]]:
    """Gives a way to start threads. When one ends all do, and its failure is raised."""
    running = []
    with ThreadPoolExecutor(3) as pool:

        def start(work: Callable[..., None], *arguments: object) -> None:
            running.append(pool.submit(work, *arguments))
            running[-1].add_done_callback(lambda _: stop.set())

        try:
            yield start
        finally:
            stop.set()
    for thread in running:
        thread.result()


def _wait_until(condition: Callable[[], bool], stop: Event) -> None:
    while not (condition() or stop.wait(0.05)):
        pass


def _watch(
    view: Callable[[], RenderableType], console: Console, seconds: float | None, stop: Event
) -> None:
    end = time.monotonic() + (math.inf if seconds is None else seconds)

    def goes_on(pause: float) -> bool:
        return not stop.wait(min(pause, end - time.monotonic())) and time.monotonic() < end

    if console.is_interactive:
        with Live(view(), console=console, auto_refresh=False) as live:
            while goes_on(0.5):
                live.update(view(), refresh=True)
    else:
        console.print(view())
        while goes_on(PLAIN_SECONDS):
            console.print(view())
        console.print(view())
