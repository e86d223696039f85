import json
import re
from dataclasses import asdict, replace
from datetime import UTC, datetime

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_gnm import Engine
from stream_gnm.core.types import Alert, SeriesInfo
from stream_gnm.formats import (
    AlertMessage,
    Encoder,
    ForecastMessage,
    encode_alert,
    read_alert,
    read_forecast,
)
from stream_gnm.formats.messages import json_schema
from stream_gnm.formats.settings import FormatSettings
from tests.formats.decoding import decode, seeded
from tests.formats.producers import START, forecasts

AWKWARD = ['a"b', "a\nb", "a,b c=d", "=1+1", "C:\\", "a\\,b", "%b%s", "],[", "<b>é</b>", "\x00\r"]


def encode(out, output_format="json", rows=slice(None), future_times=None):
    return Encoder(FormatSettings(output_format=output_format), future_times).encode(out, rows)


def strict_json(message):
    return json.loads(message, parse_constant=pytest.fail)


def test_every_figure_round_trips_exactly():
    out = forecasts([f"s{i}" for i in range(50)])
    for row, message in enumerate(map(strict_json, encode(out))):
        assert message["timestamp"] == "2027-01-02T10:00:00Z"
        singles = "series", "value", "kind", "rmse", "naive_rmse", "anomaly_score", "is_rate"
        for name in ("mean", "median", *singles):
            assert message[name] == getattr(out, name).tolist()[row]
        keys = {"lower": ["80", "99.5"], "upper": ["80", "99.5"], "horizon_rmse": ["1", "2", "4"]}
        for name, members in (keys | {"weights": out.cells, "cell_rmse": out.cells}).items():
            assert message[name] == dict(
                zip(members, getattr(out, name)[row].tolist(), strict=True)
            )


def test_whole_periods_and_steps_are_integers():
    messages = encode(forecasts(["a", "b", "c"]))
    seasons = [re.search(rb'"seasons":(\[.*?\])', message)[1] for message in messages]
    assert seasons == [b"[12.42,1440]", b"[]", b"[10,100,10080]"]
    assert b'"step_seconds":60,' in messages[0]


def test_messages_fit_the_schema_and_have_null_for_what_does_not_exist():
    out = forecasts(["a", "b"])
    out.rmse[0], out.mean[0, 1], out.step_seconds[0] = np.nan, np.inf, np.nan
    out.seconds_to_breach = np.array([np.nan, 120.0])
    messages = [strict_json(message) for message in encode(out)]
    schema = json_schema(ForecastMessage)
    for message in messages:
        jsonschema.validate(message, schema)
        assert list(message) == list(schema["properties"])
    assert messages[0]["rmse"] is messages[0]["mean"][1] is messages[0]["step_seconds"] is None
    assert [message["seconds_to_breach"] for message in messages] == [None, 120]


@pytest.mark.parametrize("output_format", ["json", "influx"])
def test_rows_can_be_chosen(output_format):
    out = forecasts(["a", "b", "c"])
    every = encode(out, output_format)
    assert encode(out, output_format, np.array([True, False, True])) == every[::2]
    assert encode(out, output_format, np.array([1])) == every[1:2]
    assert encode(out, output_format, np.zeros(3, bool)) == []


@pytest.mark.parametrize("shape", [{}, {"levels": (), "horizon": 1}])
def test_both_formats_read_back_the_same(shape):
    out = forecasts(["a", 'cpu{host="a b",x="1"}', "c"], **shape)
    out.rmse[1] = np.nan
    out.timestamp[2] += np.timedelta64(250, "ms")
    from_json = [read_forecast(message) for message in encode(out)]
    assert [read_forecast(line) for line in encode(out, "influx")] == from_json
    assert from_json[2].timestamp == datetime(2027, 1, 2, 10, 0, 0, 250_000, UTC)


@pytest.mark.parametrize("output_format", ["json", "influx"])
def test_times_are_stated_where_the_step_does_not_give_them(output_format):
    """The days in Berlin run into summer time."""
    engine = Engine(horizon=8, cells=["level"], timezone="Europe/Berlin")
    starts = {"h": "2027", "100ms": "2027", "B": "2027", "MS": "2020", "D": "2027-02-14"}
    dates = {
        name: pd.date_range(start, periods=48, freq=name, tz="Europe/Berlin")
        for name, start in starts.items()
    }
    for name, index in dates.items():
        engine.update(name, index[:39], np.ones(39))
    out = engine.update([*dates, "new"], [*(d[39] for d in dates.values()), "2027"], np.ones(6))
    found = list(map(read_forecast, encode(out, output_format, future_times=engine.future_times)))
    uneven = {name: dates[name][40:].tolist() for name in ("B", "MS", "D")}
    assert {each.series: each.times for each in found if each.times is not None} == uneven


@pytest.mark.parametrize("output_format", ["json", "influx"])
def test_times_past_the_year_9999_are_left_out(output_format):
    engine = Engine(horizon=1000, cells=["level"], step="1mo")
    out = engine.update("s", np.datetime64("9990-01-01"), 1)
    [message] = map(read_forecast, encode(out, output_format, future_times=engine.future_times))
    assert (message.times, len(message.mean)) == (None, 1000)


@pytest.mark.parametrize(
    "message",
    [
        b"forecast,series=a is_rate=false,value=1.0,mean_1=2.0 0",
        b'{"series":"a","timestamp":"1970-01-01T00:00:00Z","value":1,"step_seconds":null,'
        b'"mean":[2],"lower":{},"upper":{},"weights":{},"rmse":null,"cell_rmse":{},'
        b'"horizon_rmse":{},"seasons":[],"labels":{}}',
    ],
)
def test_messages_of_the_first_release_are_read(message):
    read = read_forecast(message)
    assert (read.mean, read.median, read.kind, read.times) == ([2], [], "", None)


def test_a_label_called_kind_keeps_its_name_and_shares_it_with_no_field():
    out = replace(forecasts(["a"]), info=[SeriesInfo({"kind": "Pod"})])
    head, fields, _ = encode(out, "influx")[0].split(b" ", 2)
    assert head == b"forecast,kind=Pod,series=a"
    assert fields.startswith(b'is_rate=false,value_kind="gauge",')


def check_stays_text(name):
    [message], [line] = encode(forecasts([name])), encode(forecasts([name]), "influx")
    assert b"\n" not in message + line
    assert strict_json(message)["series"] == strict_json(message)["labels"]["site"] == name
    decoded = decode(line, format="influx")
    assert not decoded.rejected
    for info in decoded.readings.info.values():
        assert set(info.labels) == {"series", "metric", "site", "exported_series"}
        assert info.labels["series"] == name or re.search(r"[\\\n\r\t\f]", name)
    # A reader that lets one backslash escape another finds the same three parts and four tags.
    bare = re.sub(rb"\\.", b"", line)
    assert (bare.count(b" "), bare.split(b" ")[0].count(b",")) == (2, 4)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_names_stay_text(name):
    check_stays_text(name)


@seeded
@given(st.text('\\ ,="\n\r#%{a', min_size=1))
def test_any_name_stays_text(name):
    check_stays_text(name)


def test_alerts_round_trip_and_fit_their_schema():
    micros = START * 10**6
    alert = Alert("full", "breach", 'a"\n', "firing", micros, np.int64(micros), "Soon full")
    alert = replace(alert, value=np.float64(0.5), score=np.nan, expected_at=micros + 10**6)
    message = encode_alert(alert)
    jsonschema.validate(strict_json(message), json_schema(AlertMessage))
    read = asdict(read_alert(message))
    assert (read["series"], read["value"], read["score"]) == ('a"\n', 0.5, None)
    assert read["expected_at"] == datetime(2027, 1, 2, 10, 0, 1, tzinfo=UTC)


@pytest.mark.parametrize("read", [read_forecast, read_alert])
@pytest.mark.parametrize(
    "message", [b"", b"{}", b"\xff", b"forecast,a=b v=1", b'{"a":' * 10**5], ids=len
)
def test_readers_refuse_other_messages(read, message):
    with pytest.raises(ValueError, match="not a"):
        read(message)
