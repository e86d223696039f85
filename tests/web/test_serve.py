import socket
import subprocess
import time
from urllib.parse import quote, urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stream_gnm.kafka.protocols import BrokerError
from stream_gnm.web import api, follower
from stream_gnm.web.settings import WebSettings
from tests.support import COMMAND, need_program, run_cli
from tests.web.support import (
    HOSTILE,
    Served,
    eventually,
    forecast,
    free_address,
    get,
    get_json,
    iso,
)

pytestmark = pytest.mark.slow

T0 = 1_800_000_000


def samples(url):
    families = text_string_to_metric_families(get(url)[1])
    return [sample for family in families for sample in family.samples]


def test_forecasts_carry_the_series_labels_and_ahead(served):
    labels = {"host.name": "a", "host_name": "b", "level": "warn", "__x": "y", "9": HOSTILE}
    served.publish([forecast(HOSTILE, T0, labels=labels, metric="disk", seconds_to_breach=90)])
    served.has_taken(1)
    found = samples(f"{served.url}/forecasts")
    assert found[0].labels == {
        "series": HOSTILE,
        "metric": "disk",
        "host_name": "a",
        "exported_host_name": "b",
        "exported_level": "warn",
        "exported___x": "y",
        "exported_9": HOSTILE,
        "ahead": "1m",
    }
    assert [(s.name, s.labels.get("ahead"), s.labels.get("level"), s.value) for s in found] == [
        ("stream_gnm_forecast", "1m", None, 11),
        ("stream_gnm_forecast", "4m", None, 14),
        ("stream_gnm_forecast_lower", "1m", "90", 10.5),
        ("stream_gnm_forecast_lower", "4m", "90", 13.5),
        ("stream_gnm_forecast_upper", "1m", "90", 11.5),
        ("stream_gnm_forecast_upper", "4m", "90", 14.5),
        ("stream_gnm_forecast_origin_timestamp_seconds", None, None, T0),
        ("stream_gnm_seconds_to_breach", None, None, 90),
    ]


def test_a_scrape_has_the_median_the_kind_and_uneven_times(served):
    times = [iso(T0 + seconds) for seconds in (60, 120, 50_000, 50_060)]
    new = {"median": [1, 2, 3, 4], "kind": "count", "times": times, "labels": {"kind": "Pod"}}
    served.publish([forecast("a", T0, **new)])
    served.has_taken(1)
    served.store.get("a").heard -= 40_000  # it is closed, and the horizon has not passed
    found = {(s.name, s.labels.get("ahead")): s for s in samples(f"{served.url}/forecasts")}
    assert found["stream_gnm_forecast_median", "4m"].value == 4
    assert found["stream_gnm_forecast_timestamp_seconds", "4m"].value == T0 + 50_060
    labels = found["stream_gnm_forecast_info", None].labels
    assert (labels["value_kind"], labels["kind"]) == ("count", "Pod")


def test_a_scrape_may_choose_series_and_steps_and_gets_nothing_stale(served):
    served.publish([forecast(name, T0) for name in ("disk-1", "disk-2", "cpu")])
    served.has_taken(3)
    served.store.get("disk-2").heard -= 3600
    found = samples(f"{served.url}/forecasts?q=disk&steps=2,3,50")
    means = [(s.labels["series"], s.labels["ahead"]) for s in found if s.name.endswith("forecast")]
    assert means == [("disk-1", "2m"), ("disk-1", "3m")]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/series?limit=0", 400),
        ("/api/series?limit=ten", 400),
        (f"/api/alerts?q={'x' * 201}", 400),
        ("/forecasts?steps=1,,2", 400),
        ("/api/forecast?series=absent", 404),
        ("/static/%2e%2e/settings.py", 404),
        ("/static/uplot/LICENSE", 200),
    ],
)
def test_requests_get_the_right_status(served, path, status):
    assert get(served.url + path)[0] == status


def test_on_loopback_a_foreign_host_name_is_refused():
    with Served(http_hosts=["Forecasts.example"]).running() as served:
        for host, status in {
            "elsewhere.example": 403,
            "localhost.elsewhere.example:8470": 403,
            "localhost:9999": 200,
            "[::1]:8470": 200,
            "forecasts.example": 200,
        }.items():
            assert get(f"{served.url}/api/series", Host=host)[0] == status, host


def test_it_starts_near_the_end_of_a_long_topic(monkeypatch):
    monkeypatch.setattr(follower, "BACKLOG", 30)
    served = Served()
    served.publish([forecast("a", T0 + 60 * step) for step in range(500)])
    with served.running():
        eventually(lambda: served.follower.ready and served.store.taken == 10)
    assert served.store.get("a").time == T0 + 60 * 499


def test_it_outlives_an_outage_and_says_so(served, monkeypatch):
    served.publish([forecast("a", T0)])
    eventually(lambda: served.store.taken and get(f"{served.url}/readyz")[0] == 200)

    def refuse(names):
        raise BrokerError("no answer")

    with monkeypatch.context() as outage:
        outage.setattr(served.cluster, "topics", refuse)
        eventually(lambda: get(f"{served.url}/readyz") == (503, "disconnected\n"))
        assert get(f"{served.url}/healthz")[0] == 200
        assert "no answer" in get_json(f"{served.url}/api/status")["problem"]
        served.publish([forecast("a", T0 + 60)])
    eventually(lambda: served.follower.ready and served.store.get("a").time == T0 + 60)
    assert served.store.taken == 2


def test_it_follows_a_topic_that_is_made_again(served):
    served.publish([forecast("a", T0 + 60 * step) for step in range(5)])
    served.has_taken(5)
    del served.cluster.stored["out"]
    eventually(lambda: served.follower.state == "waiting")
    served.cluster.create_topic("out", 1, {})
    served.publish([forecast("b", T0)])
    assert eventually(lambda: served.store.get("b"))


def test_a_stalled_client_blocks_nothing_and_is_dropped(served, monkeypatch):
    monkeypatch.setattr(api, "STALLED_CLIENT_SECONDS", 0.3)
    served.publish([forecast(f"{n}-{'x' * 2000}", T0) for n in range(1000)])  # 28 MB to scrape
    served.has_taken(1000)
    address = urlsplit(served.url)
    with (
        socket.create_connection((address.hostname, address.port)) as unread,
        socket.create_connection((address.hostname, address.port)) as unfinished,
    ):
        unread.sendall(b"GET /forecasts HTTP/1.1\r\nHost: localhost\r\n\r\n")
        unfinished.sendall(b"GET /forecasts HT")
        served.publish([forecast("late", T0)])
        served.has_taken(1001)
        assert get_json(f"{served.url}/api/series?q=late")["matched"] == 1
        time.sleep(1)
        unread.settimeout(30)
        assert not unread.makefile("rb").read().endswith(b"0\r\n\r\n")


def test_prometheus_scrapes_the_forecasts(served, start_server):
    served.publish([forecast(HOSTILE, T0, labels={"job": "node"})])
    served.has_taken(1)
    for path in ("forecasts", "metrics"):
        text = get(f"{served.url}/{path}")[1].encode()
        subprocess.run([need_program("promtool"), "check", "metrics"], input=text, check=True)
    config = f"""
scrape_configs:
  - job_name: forecasts
    scrape_interval: 500ms
    metrics_path: /forecasts
    honor_labels: true
    static_configs: [{{targets: ["{urlsplit(served.url).netloc}"]}}]
"""
    query = quote('stream_gnm_forecast{ahead="4m",job="node"}')
    url = f"{start_server(['prometheus'], config)}/api/v1/query?query={query}"
    (found,) = eventually(lambda: get_json(url)["data"]["result"])
    assert (found["metric"]["series"], found["value"][1]) == (HOSTILE, "14")


def test_an_address_is_loopback_unless_it_names_a_host():
    assert WebSettings(http="8000").http == WebSettings(http=":8000").http == "127.0.0.1:8000"
    for wrong in ("localhost", "http://localhost:80", "localhost:70000"):
        with pytest.raises(ValueError, match="HOST:PORT"):
            WebSettings(http=wrong)


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = run_cli("serve", "--bootstrap", address, "--topic", "out", "--http", address)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"error: cannot listen on {address}: address already in use; choose another --http"
    ]


def test_the_command_on_a_real_broker(broker):
    from stream_gnm.kafka.port import connect
    from stream_gnm.kafka.settings import KafkaSettings

    bootstrap, address = broker.address, free_address()
    flags = ["--bootstrap", bootstrap, "--topic", "served", "--http", address]
    process = subprocess.Popen([*COMMAND, "serve", *flags])
    try:
        eventually(lambda: get(f"http://{address}/readyz")[1] == "waiting\n")
        cluster = connect(KafkaSettings(bootstrap=bootstrap))
        cluster.create_topic("served", 2, {})
        for name in ("aborted", "committed"):
            producer = cluster.producer("served")
            producer.begin()
            producer.send("served", [(b"one key", forecast(name, T0))])
            producer.commit() if name == "committed" else producer.flush()
            producer.close()
        cluster.close()
        rows = eventually(lambda: get_json(f"http://{address}/api/series")["series"])
        assert [row["series"] for row in rows] == ["committed"]
        eventually(lambda: get_json(f"http://{address}/api/status")["state"] == "running")
    finally:
        process.terminate()
    assert process.wait(30) == 0
