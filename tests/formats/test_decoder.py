"""What holds in every format."""

import logging
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_gnm.cli.config import Settings
from stream_gnm.core.limits import MAX_NAME_LENGTH
from stream_gnm.formats import Decoder
from stream_gnm.formats.decoder import MAX_READINGS, guess_format
from stream_gnm.formats.naming import MAX_LABELS
from stream_gnm.formats.settings import FormatSettings
from stream_gnm.formats.times import to_micros
from tests.formats.decoding import decode, reasons, rows, seeded
from tests.formats.producers import PRODUCERS, START, influx, plain, prometheus

LABELLED = [name for name in PRODUCERS if name != "avro"]
# The official line protocol client cannot write these so that they read back.
texts = st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\\"), min_size=1)


@pytest.mark.parametrize("producer", PRODUCERS)
def test_the_same_readings_come_out_of_every_format(producer, registry):
    format, write = PRODUCERS[producer]
    values = [21.5, 0.0, -9999.0, 1e-12, 1e15, 1e9 + 1e-6, 0.1 + 0.2]
    sent = [(f"pump-{i % 2}", START + 60 * i, value) for i, value in enumerate(values)]
    decoded = decode(*(write(*row) for row in sent), format=format, schema_registry=registry.url)
    assert rows(decoded) == sent
    assert decoded.record.tolist() == list(range(len(sent)))


@pytest.mark.parametrize("producer", LABELLED)
@seeded
@given(label=texts, value=st.floats(allow_nan=False, allow_infinity=False))
def test_labels_give_the_same_name_in_every_format(producer, label, value):
    format, write = PRODUCERS[producer]
    message = write("disk free", START, value, site=label, host="a")
    decoded = decode(message, format=format, json={"tags": "tags"})
    name = 'disk free{host="a",site="' + label.replace('"', '\\"') + '"}'
    assert rows(decoded) == [(name, START, value)]
    info = decoded.readings.info[name]
    assert (info.metric, info.labels) == ("disk free", {"host": "a", "site": label})


def test_a_label_cannot_pose_as_two():
    forged = prometheus("m", START, 1.0, a='1",b="2')
    real = prometheus("m", START, 1.0, a="1", b="2")
    assert len(set(decode(forged, real, format="prometheus").readings.series)) == 2


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_damaged_message_costs_no_neighbour(producer, registry):
    format, write = PRODUCERS[producer]
    decoder = Decoder(FormatSettings(format=format, schema_registry=registry.url))
    good, generator = write("pump", START, 1.5), random.Random(0)
    for _ in range(500):
        damaged = bytearray(good)
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(5 if format == "avro" else 0, len(good))
            damaged[at : at + generator.randint(0, 3)] = generator.randbytes(
                generator.randint(0, 3)
            )
        decoded = decoder.decode([good, bytes(damaged), good])
        found = rows(decoded)
        assert found[0] == found[-1] == ("pump", START, 1.5)
        assert decoded.record[[0, -1]].tolist() == [0, 2]
        assert all(bad.record == 1 and "\n" not in bad.detail for bad in decoded.rejected)


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("setting", sorted({format for format, _ in PRODUCERS.values()}))
def test_the_wrong_format_names_the_likely_one(producer, setting, registry, caplog):
    format, write = PRODUCERS[producer]
    decoder = Decoder(FormatSettings(format=setting, schema_registry=registry.url))
    with caplog.at_level(logging.WARNING):
        decoded = decoder.decode([write("pump", START, 1.5)] * 3)
    wrong = setting != format
    assert len(decoded.rejected) == 3 * wrong
    assert decoder.likely_format == (format if wrong else None)
    assert caplog.text.count(f"try --format {format}") == wrong


@pytest.mark.parametrize("message", [b"hello there", b"a,2027-01-02 10:00,1", b'{"a": "b c=d"}'])
def test_no_format_is_guessed_for_other_text(message):
    assert guess_format(message) is None


def test_null_and_blank_records_are_counted_and_are_no_fault():
    decoder = Decoder(FormatSettings())
    decoded = decoder.decode([None, b"", b" \r\n"])
    assert (len(decoded.readings), decoded.rejected) == (0, [])
    assert decoder.set_aside == {"empty record": 3}


@pytest.mark.parametrize(
    ("stamp", "seconds"),
    [
        ("2027-01-02T10:00:00Z", START),
        ("2027-01-02t10:00:00z", START),
        ("2027-01-02T11:30:00+01:30", START),
        ("2027-01-02T05:00:00-0500", START),
        ("2027-01-02 10:00:00", START),
        ("2027-01-02 10:00:00 UTC", START),
        ("20270102T100000Z", START),
        ("2027-01-02T10:00:00.250000999Z", START + 0.25),
        ("2027-01-02", START - 36_000),
        (START, START),
        (START + 0.25, START + 0.25),
        (START * 10**3 + 250, START + 0.25),
        (START * 10**6, START),
        (START * 10**9, START),
        (START * 1e9, START),
        (str(START * 1000), START),
        (0, 0),
        (-86_400, -86_400),
    ],
)
def test_times(stamp, seconds):
    assert rows(decode({"series": "a", "timestamp": stamp, "value": 1})) == [("a", seconds, 1)]


@pytest.mark.parametrize(
    "stamp", ["soon", "", "02/01/2027", "2027-13-01", True, [1], {}, 10**30, math.nan, math.inf]
)
def test_bad_times(stamp):
    decoded = decode({"series": "a", "timestamp": stamp, "value": 1}, micros=[0])
    assert (rows(decoded), reasons(decoded)) == ([], [(0, "bad time")])


def test_the_unit_of_small_epochs_can_be_set():
    message = {"series": "a", "timestamp": 60_000, "value": 1}
    assert rows(decode(message, timestamp_unit="ms")) == [("a", 60, 1)]


def test_a_time_without_an_offset_is_local():
    message = b'{"series": "a", "timestamp": "2027-01-02T11:00:00", "value": 1}'
    assert rows(Decoder(Settings(timezone="Europe/Berlin")).decode([message])) == [("a", START, 1)]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ('"21.5"', "21.5"),
        ('" 1e3 "', "1000.0"),
        ("true", "1.0"),
        ('"False"', "0.0"),
        ("null", "nan"),
        ('""', "nan"),
        ("NaN", "nan"),
        ('"NaN"', "nan"),
        ("-Infinity", "-inf"),
        ('"+Inf"', "inf"),
        ("1e999", "inf"),
        ("9" * 400, "inf"),
    ],
)
def test_values(text, number):
    decoded = decode(f'{{"series": "a", "timestamp": 1, "value": {text}}}')
    assert repr(rows(decoded)[0][2]) == number


@pytest.mark.parametrize("value", ["warm", "21,5", [1], {"a": 1}])
def test_bad_values(value):
    assert reasons(decode({"series": "a", "timestamp": 1, "value": value})) == [(0, "bad value")]


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        ({"include": ["cpu"]}, [0, 1]),
        ({"include": ["c*", "mem"]}, [0, 1, 2]),
        ({"include": ['*host="b"*']}, [1]),
        ({"exclude": ["cpu"]}, [2]),
        ({"include": ["cpu"], "exclude": ['*host="b"*']}, [0]),
    ],
)
def test_include_and_exclude(patterns, kept):
    decoder = Decoder(FormatSettings(format="influx", **patterns))
    messages = [influx("cpu", START, 1.0, host=host) for host in "ab"] + [influx("mem", START, 1.0)]
    assert decoder.decode(messages).record.tolist() == kept
    assert decoder.set_aside["excluded"] == 3 - len(kept)


@pytest.mark.parametrize(
    ("format", "message", "reason"),
    [
        ("json", b" " * 2**22 + b"{}", "too large"),
        ("json", b"[" * 100_000, "too deep"),
        ("telegraf", b'{"a":' * 100_000, "too deep"),
        ("otlp", b'{"a":' * 300 + b"1" + b"}" * 300, "too deep"),
        ("json", plain("x" * (MAX_NAME_LENGTH + 1), START, 1), "name too long"),
        ("json", b'{"value": 1, "series": ' + b"1" * 4000 + b"}", "name too long"),
        ("influx", b"m," + b"a=b," * 500_000 + b"a=b v=1 1", "name too long"),
        ("influx", b"m " + b"v=1," * MAX_READINGS + b"v=1 1", "too large"),
        ("influx", b"m,a=" + b"x" * 4000 + b" " + b"v=1," * 20_000 + b"v=1 1", "too large"),
        ("influx", b"m v=1" + b"," * 10**6, "malformed"),
        ("influx", b"m" + b"\\ " * 10**6, "malformed"),
        (
            "prometheus",
            prometheus("m", START, 1, **{f"k{i}": "v" for i in range(MAX_LABELS + 1)}),
            "name too long",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(format, message, reason):
    good = PRODUCERS.get(format, PRODUCERS["otlp-json"])[1]("a", START, 1.0)
    decoded = decode(message, good, format=format)
    assert (rows(decoded), reasons(decoded)) == ([("a", START, 1)], [(0, reason)])
    assert len(decoded.rejected[0].detail) < 200


def test_a_name_at_the_limit_is_read():
    assert not decode(plain("x" * MAX_NAME_LENGTH, START, 1)).rejected


@pytest.mark.parametrize("micros", [START * 10**12, START * 10**9, 2**63, -1000, -(2**70)])
def test_an_absurd_record_time_harms_only_readings_that_need_it(micros):
    bare, stamped = {"series": "a", "value": 1}, plain("b", START, 2)
    decoded = decode(bare, bare, stamped, micros=[START * 10**6, micros, micros])
    assert rows(decoded) == [("a", START, 1), ("b", START, 2)]
    assert reasons(decoded) == [(1, "bad time")]


@pytest.mark.parametrize("error", [KeyError, RecursionError, MemoryError, ValueError("a\nb")])
@pytest.mark.parametrize("producer", PRODUCERS)
def test_any_exception_rejects_its_record_alone(producer, error, registry, monkeypatch):
    def fails_on_one(stamp, *how):
        micros = to_micros(stamp, *how)
        if micros == (START + 1) * 10**6:
            raise error
        return micros

    monkeypatch.setattr("stream_gnm.formats.decoder.to_micros", fails_on_one)
    format, write = PRODUCERS[producer]
    messages = [write("a", START + i, 1.0) for i in range(3)]
    decoded = decode(*messages, format=format, schema_registry=registry.url)
    assert (decoded.record.tolist(), reasons(decoded)) == ([0, 2], [(1, "malformed")])
    assert "\n" not in decoded.rejected[0].detail


def test_a_key_is_read_once_for_all_its_readings():
    class Key(bytes):
        reads = 0

        def decode(self):
            Key.reads += 1
            return super().decode()

    decoded = decode(*[[{"value": 1}] * 100] * 2, keys=[Key(b"a"), Key(b"\xff")], micros=[0, 0])
    assert (len(decoded.readings), reasons(decoded), Key.reads) == (100, [(1, "no series")], 2)
