"""Published messages made by hand, and a `serve` on the embedded log to give them to."""

import json
import math
import socket
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event, Thread

from stream_gnm.kafka.embedded import EmbeddedCluster
from stream_gnm.web.follower import Follower
from stream_gnm.web.listening import bind
from stream_gnm.web.server import dashboard
from stream_gnm.web.settings import Address, WebSettings
from stream_gnm.web.store import Store

HOSTILE = '<img src=x onerror="window.ran=1"></script><script>window.ran=1</script>\\"\n&amp;'


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def forecast(series, at, value=10.0, step=60, horizon=4, **changes):
    """A forecast that adds 1 to the value with each step ahead."""
    mean = [value + ahead for ahead in range(1, horizon + 1)]
    message = {
        "series": series,
        "timestamp": iso(at),
        "value": value,
        "step_seconds": step,
        "mean": mean,
        "lower": {"90": [one - 0.5 for one in mean]},
        "upper": {"90": [one + 0.5 for one in mean]},
        "weights": {"arima": 0.75, "lstm": 0.25},
        "rmse": 0.5,
        "naive_rmse": 1.0,
        "cell_rmse": {"arima": 0.5, "lstm": 0.9},
        "horizon_rmse": {"1": 0.5, str(horizon): 1.5},
        "seasons": [24],
        "labels": {},
    }
    return json.dumps(message | changes).encode()


def wave(series, until, steps=60, **changes):
    """Forecasts of a sine, a minute apart."""
    times = range(int(until) - 60 * (steps - 1), int(until) + 1, 60)
    return [forecast(series, at, 10 + 5 * math.sin(at / 240), **changes) for at in times]


def alert(series, started, resolved=None, rule="too-hot", **changes):
    message = {
        "rule": rule,
        "kind": "breach",
        "series": series,
        "state": "resolved" if resolved else "firing",
        "started": iso(started),
        "timestamp": iso(resolved or started),
        "summary": f"{series} will pass 16",
        "threshold": 16.0,
        "probability": 0.93,
    }
    return json.dumps(message | changes).encode()


def get(url, **headers):
    """The status and the text."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(urllib.request.Request(url, headers=headers), timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def get_json(url):
    status, text = get(url)
    assert status == 200, text
    return json.loads(text)


def eventually(look, seconds=60):
    """The first true answer of `look`, which may fail to connect at first."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if answer := look():
                return answer
        except OSError:
            pass
        time.sleep(0.05)
    raise AssertionError(f"still not so after {seconds} s")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"127.0.0.1:{taken.getsockname()[1]}"


class Served:
    """Topics that may be filled before `serve` starts, as well as while it runs."""

    def __init__(self, retention_bytes=None, **settings):
        self.settings = WebSettings(**settings)
        self.cluster = EmbeddedCluster(retention_bytes)
        self.cluster.create_topic("out", 3, {})
        self.cluster.create_topic("out.alerts", 1, {})
        self.store = Store(self.settings)
        self.follower = Follower(self.store, "out", "out.alerts")

    def publish(self, messages, topic="out", recorded=None):
        keyed = [(json.loads(message)["series"].encode(), message) for message in messages]
        self.cluster.producer().send(topic, keyed, timestamp=recorded and int(recorded * 1000))

    def raise_alerts(self, *messages, recorded=None):
        self.publish(messages, "out.alerts", recorded)

    def has_taken(self, count):
        return eventually(lambda: self.store.taken >= count)

    @contextmanager
    def running(self):
        stop = Event()
        thread = Thread(target=self.follower.run, args=(self.cluster, stop))
        listener = bind(Address("127.0.0.1", 0))
        with dashboard(self.store, self.follower, self.settings, listener) as self.url:
            thread.start()
            try:
                yield self
            finally:
                stop.set()
                thread.join()
