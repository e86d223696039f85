"""JSON as Confluent's JSON Schema serialiser and Kafka Connect's JsonConverter write it."""

import json

import pytest

from stream_gnm.formats import Decoder
from stream_gnm.formats.decoder import guess_format
from stream_gnm.formats.settings import FormatSettings
from tests.formats.decoding import decode, reasons, rows
from tests.formats.producers import START, plain, telegraf

PREFIXES = [b"\0\0\0\0\7", b"\0\0\0\n{", b"\1" + bytes(range(16))]
READING = {"series": "a", "timestamp": START * 1000, "value": 1.5}
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
DATE = {"name": "org.apache.kafka.connect.data.Date"}


def struct(**fields):
    return {"type": "struct", "fields": [kind | {"field": name} for name, kind in fields.items()]}


def envelope(payload, schema=None):
    return json.dumps({"schema": schema, "payload": payload}).encode()


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(("format", "write"), [("json", plain), ("telegraf", telegraf)])
def test_a_schemas_id_before_json_needs_no_registry(prefix, format, write):
    message = prefix + write("a", START, 1.5)
    assert rows(decode(message, format=format)) == [("a", START, 1.5)]
    assert guess_format(message) == format


@pytest.mark.parametrize(
    "key",
    [
        PREFIXES[0] + b'"a"',
        PREFIXES[2] + b'{"id": "a"}',
        envelope("a", {"type": "string"}),
        envelope({"id": "a"}, struct(id={"type": "string"})),
    ],
)
def test_a_key_with_a_schema_names_the_series(key):
    assert rows(decode({"value": 1}, keys=[key], micros=[0])) == [("a", 0, 1)]


def test_a_key_whose_schema_is_in_a_header(registry):
    decoder = Decoder(FormatSettings(schema_registry=registry.url))
    headers = [("__key_schema_id", PREFIXES[2]), ("__value_schema_id", PREFIXES[2])]
    assert rows(decoder.decode([b'{"value": 1}'], [b'"a"'], [0], [headers])) == [("a", 0, 1)]
    assert not registry.requests


def test_a_key_without_a_schema_is_text():
    assert rows(decode({"value": 1}, keys=[b'{"id":1}'], micros=[0])) == [('{"id":1}', 0, 1)]


def test_paths_start_in_the_payload_unless_they_name_it():
    message = envelope(READING, struct(series={"type": "string"}))
    paths = {name: f"payload.{name}" for name in READING}
    assert rows(decode(message)) == rows(decode(message, json=paths)) == [("a", START, 1.5)]
    assert guess_format(message) == "json"


def test_a_message_with_other_members_is_no_envelope():
    message = {"schema": 1, "payload": READING, "value": 2}
    assert rows(decode(message, keys=[b"b"], micros=[0])) == [("b", 0, 2)]


def test_a_bare_payload_is_the_value_and_a_null_one_is_a_tombstone():
    decoded = decode(envelope(2.5), envelope(None), keys=[b"a", b"a"], micros=[0, 0])
    assert (rows(decoded), decoded.rejected) == ([("a", 0, 2.5)], [])


@pytest.mark.parametrize(
    ("text", "number"), [("BNI=", 12.34), ("+y4=", -12.34), ("1234", -26_588.24), (12.34, 12.34)]
)
def test_connects_decimals_and_dates(text, number):
    item = struct(value=DECIMAL, timestamp=DATE, unread=DATE)
    reading = {"series": "a", "timestamp": 20_820, "value": text, "unread": 2**31}
    message = envelope([reading] * 2, {"type": "array", "items": item})
    assert rows(decode(message)) == [("a", 20_820 * 86_400, number)] * 2


def test_a_decimal_that_is_not_base64_is_no_number():
    message = envelope(READING | {"value": "1.5"}, struct(value=DECIMAL))
    assert reasons(decode(message)) == [(0, "bad value")]
