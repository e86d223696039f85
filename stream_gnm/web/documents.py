"""The JSON documents behind the page. Times are seconds since 1970, and NaN becomes null."""

import heapq
from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson

from stream_gnm.formats import read_forecast
from stream_gnm.formats.messages import AlertMessage
from stream_gnm.web.episodes import key_of
from stream_gnm.web.series import Series, error_ratio
from stream_gnm.web.store import Store
from stream_gnm.web.timeline import Timeline

SPARKLINE_STEPS = 48
ALERTS_OF_A_SERIES = 50

Document = dict[str, Any]


def dump(document: Document) -> bytes:
    return orjson.dumps(document, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


def matching_series(store: Store, query: str) -> list[Series]:
    """The series whose names hold every word of `query`, in any case."""
    found = store.all()
    for word in _words(query):
        found = [series for series in found if word in series.name.lower()]
    return found


def series_list(store: Store, query: str, limit: int) -> Document:
    """The matching series: most alerts first, then most error beside the naive forecast's."""
    firing = defaultdict(list)
    for rule, name in store.alerts.firing():
        firing[name].append(rule)
    found = matching_series(store, query)
    worst = heapq.nlargest(
        limit, found, lambda one: (len(firing.get(one.name, ())), one.error_ratio or 0)
    )
    rows = [_row(series, sorted(firing[series.name])) for series in worst]
    return {"matched": len(found), "series": rows}


def alert_list(store: Store, query: str, limit: int) -> Document:
    """The episodes whose rule and series hold every word of `query`, firing ones first."""
    found = store.alerts.newest_first()
    for word in _words(query):
        found = [alert for alert in found if word in f"{alert.rule} {alert.series}".lower()]
    return {"matched": len(found), "alerts": _alerts(store, found[:limit])}


def series_document(store: Store, series: Series) -> Document:
    """The newest forecast of a series, what came before, and its alerts."""
    message = read_forecast(series.message)
    layout, rows = series.history()
    time = message.timestamp.timestamp()
    rows = rows[: max(np.searchsorted(rows["time"], time, "right"), 1)]  # a newer one may be in
    timeline = Timeline(rows["time"], rows["to_next"], message.step_seconds)
    stated = [each.timestamp() for each in message.times or ()]
    forecast = asdict(message) | {
        "time": time,
        "times": stated or timeline.ahead(len(message.mean)),
        "error_ratio": error_ratio(message),
    }
    past = [
        {"steps": steps, "level": layout.level}
        | {
            part: timeline.arrived(rows["value"] + rows[part][:, layout.leads.index(steps)], steps)
            for part in ("mean", "lower", "upper")
        }
        for steps in sorted(set(layout.leads))
    ]
    weights = rows["weights"].astype(float).round(3).T
    history = {
        "time": timeline.times,
        **{part: timeline.spread(rows[part]) for part in ("value", "rmse", "naive_rmse")},
        "weights": dict(zip(layout.cells, map(timeline.spread, weights), strict=True)),
        "past": past,
    }
    alerts = [alert for alert in store.alerts.newest_first() if alert.series == series.name]
    return {
        "series": series.name,
        "forecast": forecast,
        "history": history,
        "alerts": _alerts(store, alerts[:ALERTS_OF_A_SERIES]),
    }


def _words(query: str) -> set[str]:
    return set(query.lower().split())


def _row(series: Series, firing: list[str]) -> Document:
    _, rows = series.history(SPARKLINE_STEPS)
    return {
        "series": series.name,
        "time": rows["time"][-1],
        "value": rows["value"][-1],
        "rmse": rows["rmse"][-1],
        "error_ratio": series.error_ratio,
        "firing": firing,
        "recent": rows["value"],
    }


def _alerts(store: Store, alerts: list[AlertMessage]) -> list[Document]:
    unposted = store.alerts.unposted()
    return [_alert(alert, unposted.get(key_of(alert))) for alert in alerts]


def _alert(alert: AlertMessage, unposted: str | None) -> Document:
    return asdict(alert) | {
        "unposted": unposted if alert.state == "firing" else None,
        "started": alert.started.timestamp(),
        "time": alert.timestamp.timestamp(),
        "expected_at": alert.expected_at and alert.expected_at.timestamp(),
    }
