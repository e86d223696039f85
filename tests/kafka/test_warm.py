"""A series has one name, one set of labels and one kind through `warm`, `replay` and `run`."""

import csv
import gzip
import io
import json
import tracemalloc

import numpy as np
import pytest
from google.protobuf.json_format import Parse
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from stream_gnm.cli.config import Settings
from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Readings
from stream_gnm.files.dataset import read_readings
from stream_gnm.formats import Decoder
from stream_gnm.kafka.replay import replay
from stream_gnm.kafka.warm import warm
from tests.files.samples import write
from tests.formats.producers import avro, mock_registry
from tests.kafka.feeds import START, one_engine
from tests.kafka.rig import Rig

NAME, LABELS = 'net_sent{host="a",zone="b"}', {"zone": "b", "host": "a"}
READINGS = [(START + 60 * n, 600.0 * n + n * 7 % 11) for n in range(60)]
HISTORY = READINGS[:40]
CHOSEN = {"series": [{"match_labels": {"host": "a"}, "step": "2m"}]}


def otlp(second, value):
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in LABELS.items()]
    point = {"timeUnixNano": str(second * 10**9), "asDouble": value, "attributes": attributes}
    total = {"isMonotonic": True, "aggregationTemporality": 2, "dataPoints": [point]}
    metrics = [{"name": "net_sent", "sum": total}]
    return json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]})


def as_json(**fields):
    return lambda second, value: json.dumps({"timestamp": second, "value": value} | fields)


TYPED = 'net_sent{zone="b", host="a"}'

# The settings of each feed, and how it writes a reading.
FEEDS = {
    "json": ({}, as_json(series=NAME)),
    "json with labels": ({}, as_json(series="pump", labels=LABELS)),
    "json with paths": (
        {"json": {"series": "what", "tags": ["where"]}},
        as_json(what="net_sent", where=LABELS),
    ),
    "prometheus": (
        {"format": "prometheus"},
        as_json(name="net_sent", labels={"__name__": "net_sent"} | LABELS),
    ),
    "influx": ({"format": "influx"}, lambda t, v: f"net,zone=b,host=a counter={v} {t * 10**9}"),
    "telegraf": (
        {"format": "telegraf"},
        lambda t, v: json.dumps(
            {"name": "net", "tags": LABELS, "fields": {"sent": v}, "timestamp": t}
        ),
    ),
    "otlp": ({"format": "otlp"}, otlp),
}


def messages(feed, readings=READINGS):
    return [("key", FEEDS[feed][1](*reading).encode()) for reading in readings]


def dump(feed, readings):
    return b"".join(message + b"\n" for _, message in messages(feed, readings))


def as_csv(header, *cells):
    text = io.StringIO()
    csv.writer(text).writerows([header, *([t, *cells, v] for t, v in HISTORY)])
    return text.getvalue()


def check_warm_then_run(path, feed, is_feed_ahead=False):
    """What follows the history is what one engine would publish from the whole feed."""
    rig, own = Rig(), FEEDS[feed][0] | CHOSEN
    if is_feed_ahead:
        rig.send(messages(feed)[35:])
    warm(rig.cluster, rig.settings(**own), read_readings(path, Settings(**own)))
    if not is_feed_ahead:
        rig.send(messages(feed)[35:])
    rig.start(**own)
    ((name, expected),) = one_engine(rig.settings(**own), messages(feed)).items()
    assert rig.published() == {name: expected[-10:]}
    assert rig.parsed(name)[-1]["labels"] == LABELS


@pytest.mark.parametrize("feed", FEEDS)
def test_warm_from_the_feeds_own_messages(tmp_path, feed):
    check_warm_then_run(write(tmp_path, dump(feed, HISTORY)), feed)


@pytest.mark.parametrize(
    "table",
    [
        as_csv(["time", "series", "value"], NAME),
        as_csv(["time", "series", "value"], 'net_sent { zone="b", host="a" }'),
        as_csv(["time", "metric", "zone", "host", "unit", "value"], "net_sent", "b", "a", "B"),
        as_csv(["time", "__name__", "host", "zone", "value"], "net_sent", "a", "b"),
        as_csv(["time", '{__name__="net_sent", zone="b", host="a"}']),
    ],
    ids=["name", "spaced name", "label columns", "prometheus' columns", "wide"],
)
def test_warm_from_a_table(tmp_path, table):
    check_warm_then_run(write(tmp_path, table), "prometheus")


@pytest.mark.parametrize(("feed", "name"), [("otlp", NAME), ("json with labels", "pump")])
def test_warm_asks_the_feed_what_a_table_cannot_say(tmp_path, feed, name):
    path = write(tmp_path, as_csv(["time", "series", "value"], name))
    check_warm_then_run(path, feed, is_feed_ahead=True)


@pytest.mark.parametrize(("written", "is_feed_ahead"), [(TYPED, False), (NAME, True)])
def test_a_feed_keeps_its_own_spelling_and_warm_follows_it(tmp_path, written, is_feed_ahead):
    rig, path = Rig(), write(tmp_path, as_csv(["time", "series", "value"], written))
    feed = [("key", as_json(series=TYPED)(*reading).encode()) for reading in READINGS[40:]]
    rig.send(feed[: 10 * is_feed_ahead])
    warm(rig.cluster, rig.settings(), read_readings(path, Settings()))
    rig.send(feed[10 * is_feed_ahead :])
    assert rig.start().series == 1
    first = rig.parsed(TYPED)[0]
    assert (first["labels"], first["step_seconds"]) == (LABELS, 60)


def test_a_feed_that_starts_later_still_says_what_is_a_counter(tmp_path):
    rig, path = Rig(), write(tmp_path, as_csv(["time", "series", "value"], NAME))
    warm(rig.cluster, rig.settings(), read_readings(path, Settings()))
    rig.send(messages("otlp")[40:])
    rig.start(format="otlp")
    last = rig.parsed(NAME)[-1]
    assert last["is_rate"]
    assert last["mean"] == pytest.approx([10, 10], abs=0.5)


@pytest.mark.parametrize("feed", FEEDS)
def test_replay_then_run(tmp_path, feed):
    rig, own = Rig(), FEEDS[feed][0]
    path = write(tmp_path, dump(feed, READINGS))
    replay(rig.cluster, "in", 2, read_readings(path, Settings(**own)))
    rig.start(**CHOSEN)
    assert rig.published() == one_engine(rig.settings(**own, **CHOSEN), messages(feed))


def test_a_file_of_messages_is_read_under_the_feeds_settings(tmp_path):
    lines = [as_json(series=name)(1000, 1.5) for name in ('cpu{host="a"}', 'mem{host="a"}')]
    settings = Settings(include="cpu", timestamp_unit="ms")
    (found,) = read_readings(write(tmp_path, "\n".join(lines)), settings)
    assert (found.series, found.micros.tolist()) == (['cpu{host="a"}'], [10**6])


def test_a_file_of_avro_messages(tmp_path):
    saved = [avro(NAME, t, v) for t, v in READINGS]
    path = write(tmp_path, b"".join(len(one).to_bytes(4) + one for one in saved))
    with pytest.raises(UserError, match="give schema_registry"):
        list(read_readings(path, Settings()))
    with mock_registry() as registry:
        (found,) = read_readings(path, Settings(format="avro", schema_registry=registry.url))
    assert (found.series, found.info[NAME].labels) == ([NAME] * 60, LABELS)
    assert found.values.tolist() == [value for _, value in READINGS]


def framed(message):
    binary = Parse(message, MetricsData()).SerializeToString()
    return len(binary).to_bytes(4) + binary


SAVED = {
    "gzip": lambda: gzip.compress(dump("otlp", READINGS)),
    "utf-16": lambda: dump("otlp", READINGS).decode().encode("utf-16"),
    "array": lambda: json.dumps([json.loads(one) for _, one in messages("otlp")], indent=1),
    "jq": lambda: "\n".join(json.dumps(json.loads(m), indent=2) for _, m in messages("otlp")),
    "cut short": lambda: dump("otlp", READINGS) + b'{"resourceMe',
    "protobuf": lambda: b"".join(framed(message) for _, message in messages("otlp")),
}


@pytest.mark.parametrize("how", SAVED)
def test_messages_need_no_settings_however_they_are_saved(tmp_path, how):
    (found,) = read_readings(write(tmp_path, SAVED[how]()), Settings())
    fed = Decoder(Settings(format="otlp")).decode([one for _, one in messages("otlp")]).readings
    assert (found.series, found.info) == (fed.series, fed.info)
    assert found.values.tolist() == fed.values.tolist()


def test_warm_holds_few_forecasts_however_long_they_are():
    rig, steps = Rig(), np.arange(1500)
    settings = rig.settings(horizon=1000, levels=range(10, 90, 5))
    history = Readings(["s"] * len(steps), 60_000_000 * steps, np.sin(steps))
    tracemalloc.start()
    try:
        warm(rig.cluster, settings, [history])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * settings.forecast_size * len(steps) / 2
