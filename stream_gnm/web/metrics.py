"""The figures and probes of a running process. No metric here has a label for each series."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Protocol, get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from stream_gnm.runtime.status import LATENCY_BUCKETS, Phase, WorkerStatus
from stream_gnm.web.store import Store

TEXT_FORMAT = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}

Figures = float | Mapping[str, float]


class Health(Protocol):
    @property
    def state(self) -> str: ...
    @property
    def stalled(self) -> bool: ...
    @property
    def ready(self) -> bool: ...


def probe_routes(health: Health, *collectors: Collector) -> list[web.RouteDef]:
    """/healthz fails when a restart might help, and /readyz whenever no work is being done."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in collectors:
        registry.register(collector)

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers=TEXT_FORMAT)

    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text=f"{health.state}\n", status=503 if health.stalled else 200)

    async def readyz(request: web.Request) -> web.Response:
        return web.Response(text=f"{health.state}\n", status=200 if health.ready else 503)

    return [web.get(f"/{handler.__name__}", handler) for handler in (metrics, healthz, readyz)]


class WorkerMetrics(Collector):
    """Work is counted once its transaction is committed."""

    def __init__(self, status: WorkerStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, total = self._status, self._status.total
        states = {state: state == status.state for state in (*get_args(Phase), "stalled")}
        yield _gauge("worker_state", "1 for the state that the worker is in.", states, "state")
        yield _gauge("lag_records", "Offsets still to be read.", status.lag, "topic")
        yield _gauge("series", "Series in memory.", status.series)
        yield _gauge("series_unseen", "Warmed series not yet in the feed.", status.unseen_warmed)
        yield _gauge("partitions", "Partitions held.", status.partitions)
        yield _gauge("partitions_restoring", "Those being restored.", status.restoring)
        yield _gauge("routing", "1 on the worker that routes the input.", status.routing)
        yield _gauge(
            "partitions_with_other_settings",
            "Other workers' partitions that last ran under other settings.",
            status.other_settings,
        )
        if (at := status.last_reading_at) is not None:
            yield _gauge("last_reading_timestamp_seconds", "When a reading last came.", at)
        if (ratio := status.relative_rmse) is not None:
            yield _gauge("relative_rmse", "Recent RMSE over that of the last value.", ratio)

        yield _counter("records", "Records read from the input topics.", total.records)
        yield _counter("readings", "Readings given to the models.", total.readings)
        yield _counter("forecasts", "Forecasts published.", total.forecasts)
        yield _counter("alerts", "Alert messages published.", total.alerts)
        yield _counter("dead_letters", "Unreadable records.", total.dead_letters, "reason")
        yield _counter("set_aside", "Readings not learned as given.", total.set_aside, "reason")
        yield _counter("evictions", "Idle series forgotten.", total.evictions)
        yield _counter("checkpoints", "Series saved.", total.checkpoints)
        yield _counter("checkpoint_bytes", "Size of the series saved.", total.checkpoint_bytes)
        yield _counter("output_bytes", "Size of the output, uncompressed.", total.output_bytes)
        yield _counter("commits", "Transactions committed.", status.commits)
        yield _counter("aborts", "Transactions given up.", status.aborts)
        yield _counter("restores", "Partitions restored.", status.restores)
        yield _counter("restore_seconds", "Time spent on restores.", status.restore_seconds)

        bounds = [*map(str, LATENCY_BUCKETS), "+Inf"]
        yield HistogramMetricFamily(
            "stream_gnm_latency_seconds",
            "From an input record's timestamp to the commit of its forecasts.",
            buckets=list(zip(bounds, accumulate(total.latency_counts.tolist()), strict=True)),
            sum_value=total.latency_sum,
        )


class ServeMetrics(Collector):
    """What `serve` has read, holds and has forwarded."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        store, alerts = self._store, self._store.alerts
        yield _gauge("serve_series", "Series held.", len(store))
        yield _gauge("serve_history_steps", "Steps of history kept for each.", store.depth)
        yield _gauge("serve_alerts_firing", "Episodes not yet resolved.", alerts.firing_count)
        unposted = {"old": 0, "refused": 0} | Counter(alerts.unposted().values())
        yield _gauge(
            "serve_alerts_unposted", "Firing, and not in Alertmanager.", unposted, "reason"
        )
        yield _gauge("serve_lag_records", "Offsets still to be read.", store.lag)
        yield _counter("serve_forecasts", "Forecasts read.", store.taken)
        yield _counter("serve_skipped", "Messages left out.", dict(store.skipped), "reason")
        yield _counter("serve_posts", "Posts to Alertmanager.", dict(alerts.posts), "result")


def _gauge(name: str, meaning: str, figures: Figures, label: str = "") -> Metric:
    return _family(GaugeMetricFamily, name, meaning, figures, label)


def _counter(name: str, meaning: str, figures: Figures, label: str = "") -> Metric:
    return _family(CounterMetricFamily, name, meaning, figures, label)


def _family(kind: type, name: str, meaning: str, figures: Figures, label: str) -> Metric:
    if not isinstance(figures, Mapping):
        return kind(f"stream_gnm_{name}", meaning, value=figures)
    family = kind(f"stream_gnm_{name}", meaning, labels=[label])
    for key, figure in sorted(figures.items()):
        family.add_metric([key], figure)
    return family
