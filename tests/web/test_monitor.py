import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from stream_gnm.runtime.status import Tally, WorkerStatus
from stream_gnm.web.monitor import monitor
from tests.support import need_program
from tests.web.support import forecast, free_address, get

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def worker():
    total = Tally(readings=7, dead_letters=Counter(malformed=2), set_aside=Counter(late=3))
    total.latency_counts[[0, 2, -1]] = 4, 2, 1
    status = WorkerStatus("running", total=total, lag={"in": 5})
    status.last_reading_at, status.relative_rmse = 1.8e9, 0.7
    address = free_address()
    with monitor(status, address):
        yield status, f"http://{address}"


@pytest.mark.parametrize(
    ("phase", "quiet_seconds", "health", "readiness", "word"),
    [
        ("running", 0, 200, 200, "running"),
        ("starting", 600, 200, 503, "starting"),
        ("restoring", 0, 200, 503, "restoring"),
        ("disconnected", 0, 200, 503, "disconnected"),
        ("running", 30, 200, 503, "stalled"),
        ("running", 600, 503, 503, "stalled"),
    ],
)
def test_the_probes_tell_the_truth(worker, phase, quiet_seconds, health, readiness, word):
    status, url = worker
    status.phase, status.heartbeat = phase, status.heartbeat - quiet_seconds
    assert get(f"{url}/healthz") == (health, f"{word}\n")
    assert get(f"{url}/readyz") == (readiness, f"{word}\n")
    assert f'stream_gnm_worker_state{{state="{word}"}} 1.0' in get(f"{url}/metrics")[1]


def test_the_metrics_are_the_workers_and_promtool_accepts_them(worker):
    text = get(f"{worker[1]}/metrics")[1]
    assert {
        "stream_gnm_readings_total 7.0",
        'stream_gnm_dead_letters_total{reason="malformed"} 2.0',
        'stream_gnm_set_aside_total{reason="late"} 3.0',
        'stream_gnm_lag_records{topic="in"} 5.0',
        'stream_gnm_latency_seconds_bucket{le="0.25"} 6.0',
        "stream_gnm_latency_seconds_count 7.0",
    } <= set(text.splitlines())
    subprocess.run([need_program("promtool"), "check", "metrics"], input=text.encode(), check=True)


def test_rules_grafana_and_the_docs_name_only_metrics_that_exist(worker, served):
    served.publish([forecast("a", 0)])
    served.has_taken(1)
    pages = (f"{worker[1]}/metrics", f"{served.url}/metrics", f"{served.url}/forecasts")
    names = re.compile(r"\bstream_gnm_\w+\b(?!\*)")
    exported = {name for page in pages for name in names.findall(get(page)[1])}
    docs = [DEPLOY.parent / "docs" / page for page in ("dashboard.md", "operating.md")]
    for path in (DEPLOY / "prometheus/rules.yml", DEPLOY / "grafana/stream-gnm.json", *docs):
        assert set() < set(names.findall(path.read_text())) <= exported, path


def test_grafanas_queries_are_promql(tmp_path):
    panels = json.loads((DEPLOY / "grafana/stream-gnm.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [
        {"record": f"query{n}", "expr": query.replace("$__rate_interval", "1m")}
        for n, query in enumerate(queries)
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    subprocess.run([need_program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)
