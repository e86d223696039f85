"""Line protocol, Telegraf, prometheus-kafka-adapter and OTLP."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import Point

from tests.formats.decoding import decode, reasons, rows, seeded
from tests.formats.producers import START, as_otlp_json, otlp_request, prometheus

NANOS = START * 10**9


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("m value=1", {"m": 1}),
        (
            "m a=-1.5e3,b=2i,c=3u,d=t,e=FALSE",
            {"m_a": -1500, "m_b": 2, "m_c": 3, "m_d": 1, "m_e": 0},
        ),
        ("m,z=1,a=2 v=1", {'m_v{a="2",z="1"}': 1}),
        (r"my\ m\,x,t\=k=a\ b\,c f\ 1=1", {'my m,x_f 1{"t=k"="a b,c"}': 1}),
        (r"m,path=C:\temp v=1", {r'm_v{path="C:\\temp"}': 1}),
        (r'm note="a, b=2 \"c\" \\",v=1', {"m_v": 1}),
        ('m v="21.5"', {"m_v": 21.5}),
        ("""m,q="x",é=🌡 v=1""", {r'm_v{q="\"x\"",é="🌡"}': 1}),
    ],
)
def test_line_protocol(line, expected):
    decoded = decode(f"{line} {NANOS}", format="influx")
    assert rows(decoded) == [(name, START, value) for name, value in expected.items()]
    assert not decoded.rejected


@pytest.mark.parametrize(
    "line",
    [
        *[b"m", b"m 1", b"m v=", b"m v=1,", b"m,t v=1", b",t=1 v=1", b'm v="a', b"m v=1 x"],
        *[b"m v=1 1 1", b"m v=i", b"m v=warm", b"\xff v=1", b'm a="x"b=1'],
    ],
)
def test_a_bad_line_costs_no_other(line):
    decoded = decode(b"# note\r\na v=1\r\n\n" + line + b"\nb v=2", format="influx", micros=[10**6])
    assert rows(decoded) == [("a_v", 1, 1), ("b_v", 1, 2)]
    assert len(decoded.rejected) == 1


@seeded
@given(note=st.text(st.characters(exclude_categories=["Cs"])) | st.text('\n\r"\\ ,=#a1'))
def test_no_string_field_disturbs_the_numbers_beside_it(note):
    point = Point("m").field("a", 1).field("b", f"x{note}").field("c", 2.5).time(NANOS)
    assert rows(decode(point.to_line_protocol(), format="influx")) == [
        ("m_a", START, 1),
        ("m_c", START, 2.5),
    ]


def test_telegraf_single_and_batched_agree_with_its_line_protocol():
    fields = {"load1": 0.5, "uptime_format": "2 days", "n_cpus": 4}
    metric = {"fields": fields, "name": "system", "tags": {"host": "a"}, "timestamp": START}
    line = f'system,host=a load1=0.5,uptime_format="2 days",n_cpus=4i {NANOS}'
    expected = rows(decode(line, format="influx"))
    assert len(expected) == 2
    assert rows(decode(metric, format="telegraf")) == expected
    batch = decode({"metrics": [metric, {"name": 1}, metric]}, format="telegraf")
    assert (rows(batch), reasons(batch)) == (expected * 2, [(0, "malformed")])


def test_a_point_may_span_lines_and_its_text_is_never_read_as_points():
    note = 'failed:\r\n\n# not a comment\nfake v=9 1\nsaid "no" \\\n'
    point = Point("m").field("a", note).field("b", 2).field("c", note).time(NANOS)
    message = f"first v=1 {NANOS}\n{point.to_line_protocol()}\nlast v=3 {NANOS}\n"
    decoded = decode(message, format="influx")
    assert rows(decoded) == [("first_v", START, 1), ("m_b", START, 2), ("last_v", START, 3)]
    assert not decoded.rejected


def test_a_line_cut_short_in_a_string_costs_no_later_point():
    decoded = decode('cut s="ab\na v=1 1\nb s="x\ny",v=2 1\nc s="z",v=3 1', format="influx")
    assert (decoded.readings.series, reasons(decoded)) == (
        ["a_v", "b_v", "c_v"],
        [(0, "malformed")],
    )


@pytest.fixture(params=["influx", "telegraf"])
def read_point(request):
    def read(fields):
        point = {"measurement": "m", "tags": {"job": "a"}, "fields": fields, "time": NANOS}
        metric = {"name": "m", "tags": {"job": "a"}, "fields": fields, "timestamp": START}
        line = Point.from_dict(point).to_line_protocol()
        readings = decode(line if request.param == "influx" else metric, format=request.param)
        return {name: info.counter for name, info in readings.readings.info.items()}

    return read


@pytest.mark.parametrize(
    ("fields", "samples"),
    [
        (["counter"], [("m", {}, True)]),
        (["gauge"], [("m", {}, False)]),
        (["value"], [("m", {}, None)]),
        (
            ["0", "0.99", "count", "sum"],
            [("m", {"quantile": "0"}, False), ("m", {"quantile": "0.99"}, False)],
        ),
        (
            ["0.5", "+Inf", "count", "sum"],
            [("m_bucket", {"le": "0.5"}, True), ("m_bucket", {"le": "+Inf"}, True)],
        ),
        (["1e+06", "count", "sum"], [("m_bucket", {"le": "1e+06"}, True)]),
    ],
)
def test_what_telegraf_scrapes_keeps_the_names_that_prometheus_gives(read_point, fields, samples):
    if "count" in fields:
        samples = [*samples, ("m_count", {}, None), ("m_sum", {}, None)]
    messages = [prometheus(name, START, 1.0, job="a", **labels) for name, labels, _ in samples]
    names = decode(*messages, format="prometheus").readings.series
    expected = {name: sample[2] for name, sample in zip(names, samples, strict=True)}
    assert read_point(dict.fromkeys(fields, 1.0)) == expected


@pytest.mark.parametrize("fields", [["counter", "gauge"], ["count", "sum", "max", "90"], ["90"]])
def test_other_points_keep_a_name_for_each_field(read_point, fields):
    found = read_point(dict.fromkeys(fields, 1.0))
    assert found == {f'm_{field}{{job="a"}}': field == "counter" or None for field in fields}


def test_a_stale_prometheus_sample_is_no_fault():
    sample = {"timestamp": "1970-01-01T00:00:00Z", "value": "NaN", "name": "up", "labels": {}}
    [(name, seconds, value)] = rows(decode(sample, format="prometheus"))
    assert (name, seconds, math.isnan(value)) == ("up", 0, True)


@pytest.fixture(params=["json", "protobuf"])
def read_otlp(request):
    def read(export):
        message = as_otlp_json(export) if request.param == "json" else export.SerializeToString()
        decoded = decode(message, format="otlp")
        assert not decoded.rejected
        info = decoded.readings.info
        return {n: (value, info[n].counter, info[n].is_rate) for n, _, value in rows(decoded)}

    return read


def test_otlp_kinds(read_otlp):
    export = otlp_request("gauge_count", START, 0.0)
    metrics = export.resource_metrics[0].scope_metrics[0].metrics
    times = {"time_unix_nano": NANOS, "start_time_unix_nano": NANOS - 10 * 10**9}
    for name, monotonic, temporality in [
        ("total", True, 2),
        ("delta", True, 1),
        ("queue", False, 2),
    ]:
        data = metrics.add(name=name).sum
        data.is_monotonic, data.aggregation_temporality = monotonic, temporality
        data.data_points.add(as_int=50, **times)
    metrics.add(name="h").histogram.data_points.add(count=3, sum=1.5, **times)
    metrics.add(name="e").exponential_histogram.data_points.add(count=4, **times)
    summary = metrics.add(name="s").summary.data_points.add(count=5, **times)
    summary.quantile_values.add(quantile=0.99, value=7)
    metrics.add(name="empty")
    assert read_otlp(export) == {
        "gauge_count": (0, False, False),
        "total": (50, True, False),
        "delta": (5, False, True),
        "queue": (50, False, False),
        "h_count": (3, True, False),
        "h_sum": (1.5, True, False),
        "e_count": (4, True, False),
        "s_count": (5, True, False),
        "s_sum": (0, True, False),
        's{quantile="0.99"}': (7, False, False),
    }


def test_otlp_resources_tell_series_apart(read_otlp):
    export = otlp_request("m", START, 1.0, state="idle")
    attributes = export.resource_metrics[0].resource.attributes
    attributes.add(key="host.name").value.string_value = "a"
    attributes.add(key="cpu").value.int_value = 0
    attributes.add(key="spot").value.bool_value = False
    attributes.add(key="ips").value.array_value.values.add().string_value = "x"
    attributes.add(key="telemetry.sdk.version").value.string_value = "1.2"
    assert list(read_otlp(export)) == ['m{cpu="0",host.name="a",spot="false",state="idle"}']


@pytest.mark.parametrize(("value", "flags"), [(0.0, 1), (math.nan, 0)])
def test_an_otlp_point_without_a_value_is_not_zero(read_otlp, value, flags):
    export = otlp_request("m", START, value)
    export.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points[0].flags = flags
    assert math.isnan(read_otlp(export)["m"][0])


def test_an_empty_otlp_request_is_no_fault_and_other_json_is():
    empty = as_otlp_json(type(otlp_request("m", START, 1.0))())
    assert (empty, reasons(decode(empty, {"a": 1}, format="otlp"))) == (b"{}", [(1, "malformed")])


def test_an_omitted_delta_interval_is_a_gap_and_does_not_dilute_the_next_rate():
    """OpenTelemetry's data model leaves a stream undefined where no point covers it."""
    export = otlp_request("m", START, 0.0)
    data = export.resource_metrics[0].scope_metrics[0].metrics[0].sum
    data.is_monotonic, data.aggregation_temporality = True, 1
    for end in NANOS, NANOS + 60 * 10**9:
        data.data_points.add(as_int=20, start_time_unix_nano=end - 10**10, time_unix_nano=end)
    found = rows(decode(export.SerializeToString(), format="otlp"))
    assert found == [("m", START, 2), ("m", START + 60, 2)]
