"""Messages as each format's producers write them, with their own libraries where there are any."""

import io
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import numpy as np
from google.protobuf import json_format
from influxdb_client import Point
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
)

from stream_gnm.core.types import Forecasts, SeriesInfo

START = 1_798_884_000  # 2027-01-02T10:00:00Z

SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "series", "type": "string"},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "value", "type": ["null", "double"]},
    ],
}


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def plain(name, seconds, value, **labels):
    message = {"series": name, "timestamp": iso(seconds), "value": value}
    return json.dumps(message | ({"tags": labels} if labels else {})).encode()


def influx(name, seconds, value, **labels):
    point = {"measurement": name, "tags": labels, "fields": {"value": value}}
    return Point.from_dict(point | {"time": seconds * 10**9}).to_line_protocol().encode()


def telegraf(name, seconds, value, **labels):
    metric = {"fields": {"value": value}, "name": name, "tags": labels, "timestamp": seconds}
    return json.dumps(metric).encode()


def prometheus(name, seconds, value, **labels):
    labels = {"__name__": name} | labels
    sample = {"labels": labels, "name": name, "timestamp": iso(seconds), "value": repr(value)}
    return json.dumps(sample).encode()


def otlp_request(name, seconds, value, **labels):
    request = ExportMetricsServiceRequest()
    metric = request.resource_metrics.add().scope_metrics.add().metrics.add(name=name)
    point = metric.gauge.data_points.add(time_unix_nano=seconds * 10**9, as_double=value)
    for key, text in labels.items():
        point.attributes.add(key=key).value.string_value = text
    return request


def otlp_total(name, seconds, total, start):
    request = otlp_request(name, seconds, 0.0)
    data = request.resource_metrics[0].scope_metrics[0].metrics[0].sum
    data.is_monotonic, data.aggregation_temporality = True, 2
    times = {"start_time_unix_nano": start * 10**9, "time_unix_nano": seconds * 10**9}
    data.data_points.add(as_int=total, **times)
    return request


def as_otlp_json(request):
    return json_format.MessageToJson(request, indent=None, use_integers_for_enums=True).encode()


def otlp_json(*reading, **labels):
    return as_otlp_json(otlp_request(*reading, **labels))


def otlp_protobuf(*reading, **labels):
    return otlp_request(*reading, **labels).SerializeToString()


def framed_avro(record, schema=SCHEMA, schema_id=1):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def avro(name, seconds, value):
    return framed_avro({"series": name, "timestamp": seconds * 1000, "value": value})


# The format's name, and the function that writes one reading in it.
PRODUCERS = {
    "json": ("json", plain),
    "influx": ("influx", influx),
    "telegraf": ("telegraf", telegraf),
    "prometheus": ("prometheus", prometheus),
    "otlp-json": ("otlp", otlp_json),
    "otlp-protobuf": ("otlp", otlp_protobuf),
    "avro": ("avro", avro),
}


def as_stream(producer, messages):
    """Messages as `pipe` takes them."""
    if producer in ("avro", "otlp-protobuf"):
        return b"".join(len(message).to_bytes(4) + message for message in messages)
    return b"".join(message + b"\n" for message in messages)


def forecasts(names, cells=("arima", "50% odd, name"), levels=(80.0, 99.5), horizon=4):
    generator, n = np.random.default_rng(0), len(names)

    def figures(*shape):
        return generator.normal(size=(n, *shape)) * 10.0 ** generator.integers(-12, 16, (n, *shape))

    return Forecasts(
        cells=cells,
        levels=levels,
        scored_horizons=(1, 2, 4),
        series=np.array(names, object),
        timestamp=np.full(n, START * 10**6, "datetime64[us]"),
        source=np.arange(n),
        value=figures(),
        step_seconds=np.full(n, 60.0),
        is_rate=np.arange(n) % 2 == 1,
        info=[SeriesInfo({"site": name, "series": "own"}, "m") for name in names],
        mean=figures(horizon),
        lower=figures(len(levels), horizon),
        upper=figures(len(levels), horizon),
        weights=figures(len(cells)).astype(np.float32),
        rmse=figures(),
        naive_rmse=figures(),
        cell_rmse=figures(len(cells)),
        horizon_rmse=figures(3),
        anomaly_score=figures(),
        seasons=np.resize([[12.42, 1440, 0], [0, 0, 0], [10, 100, 10080]], (n, 3)),
        cell_mean=None,
        median=figures(horizon),
        kind=np.resize(np.array(["gauge", "counter"], object), n),
    )


class _RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests.append(self.path)
        path = self.path.partition("?")[0]
        if registry.failure:
            status, answer = registry.failure
        elif registry.authorization != self.headers.get("Authorization"):
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        elif path in registry.faults:
            status, answer = registry.faults[path]
        elif path in registry.entries:
            status, answer = 200, registry.entries[path]
        elif path == "/subjects":
            status, answer = 200, ["readings-value"]
        elif path.startswith("/subjects/"):
            status, answer = 404, {"error_code": 40401, "message": "Subject not found."}
        elif path.startswith("/schemas/ids/") and int(path.rpartition("/")[2]) < 2**31:
            status, answer = 404, {"error_code": 40403, "message": "Schema not found"}
        else:  # also an id that is no Java Integer, and a GUID before Confluent Platform 8
            status, answer = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        if status:  # otherwise the connection just drops
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def mock_registry():
    """A schema registry on loopback that holds SCHEMA under id 1."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _RegistryHandler)
    server.entries = {"/schemas/ids/1": {"schema": json.dumps(SCHEMA)}}
    server.requests, server.failure, server.authorization = [], None, None
    server.faults = {}  # the status and the answer, by path
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
