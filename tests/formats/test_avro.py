import base64
import json
from decimal import Decimal

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.formats import Decoder, Unavailable
from stream_gnm.formats.settings import FormatSettings
from tests.formats.decoding import reasons, rows
from tests.formats.producers import START, avro, framed_avro

GOOD = avro("a", START, 1.5)


def decoder_of(registry, **settings):
    return Decoder(FormatSettings(format="avro", schema_registry=registry.url, **settings))


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def test_each_schema_is_asked_for_once(registry):
    unknown = b"\0\0\0\0\x09" + GOOD[5:]
    decoded = decoder_of(registry).decode([GOOD, unknown] * 2)
    assert reasons(decoded) == [(1, "bad schema"), (3, "bad schema")]
    assert registry.requests == ["/schemas/ids/1", "/schemas/ids/9"]


@pytest.mark.parametrize(
    "failure",
    [(None, None), (500, {"error_code": 50001}), (429, {}), (404, "wrong path"), (200, "a proxy")],
)
def test_an_outage_rejects_nothing_and_the_batch_can_be_tried_again(registry, failure):
    decoder, registry.failure = decoder_of(registry), failure
    with pytest.raises(Unavailable, match=registry.url):
        decoder.decode([GOOD])
    registry.failure = None
    assert rows(decoder.decode([GOOD])) == [("a", START, 1.5)]


def test_a_wrong_password_stops_the_reader_and_is_not_shown(registry):
    registry.authorization = "Basic " + base64.b64encode(b"me:right").decode()
    assert rows(decoder_of(registry, schema_registry_auth="me:right").decode([GOOD]))
    with pytest.raises(UserError, match="refused access") as refusal:
        decoder_of(registry, schema_registry_auth="me:hunter2").decode([GOOD])
    assert "hunter2" not in str(refusal.value)


def test_references_paths_decimals_and_avro_keys(registry):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    inner = record("Price", amount=money)
    reference = {"name": "Price", "subject": "a/b", "version": 3}
    registry.entries |= {
        "/subjects/a%2Fb/versions/3": {"schema": json.dumps(inner)},
        "/schemas/ids/2": {
            "schema": json.dumps(record("Sale", price="Price")),
            "references": [reference],
        },
        "/schemas/ids/3": {"schema": '"string"'},
    }
    message = framed_avro({"price": {"amount": Decimal("12.25")}}, record("Sale", price=inner), 2)
    keys = [framed_avro("shop", "string", 3), b"plain"]
    decoder = decoder_of(registry, json={"value": "price.amount"})
    assert rows(decoder.decode([message] * 2, keys, [0, 0])) == [
        ("shop", 0, 12.25),
        ("plain", 0, 12.25),
    ]


@pytest.mark.parametrize(
    "entry",
    [
        {"schema": json.dumps(record("List", next=["null", "List"]))},
        {"schema": json.dumps({"type": "array", "items": record("Empty", nothing="null")})},
        {"schema": "{"},
        {"schema": "syntax = 'proto3';", "schemaType": "PROTOBUF"},
    ],
)
def test_schemas_that_cannot_be_read_safely_are_refused(registry, entry):
    registry.entries["/schemas/ids/2"] = entry
    decoded = decoder_of(registry).decode([b"\0\0\0\0\2" + b"\2" * 100_000, GOOD])
    assert (reasons(decoded), len(decoded.readings)) == ([(0, "bad schema")], 1)


@pytest.mark.parametrize("message", [GOOD[:-1], GOOD + b"x", GOOD[:5] + b"\xfe" * 8 + b"\1", b"\0"])
def test_bytes_that_do_not_fit_the_schema(registry, message):
    assert reasons(decoder_of(registry).decode([message])) == [(0, "malformed")]
