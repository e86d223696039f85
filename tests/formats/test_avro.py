import base64
import json
from decimal import Decimal
from itertools import cycle
from uuid import UUID

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.formats import Decoder, Unavailable
from stream_gnm.formats.settings import FormatSettings
from tests.formats.decoding import reasons, rows
from tests.formats.producers import SCHEMA, START, avro, framed_avro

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


def register(registry, schema, **entry):
    registry.entries["/schemas/ids/2"] = {"schema": json.dumps(schema), **entry}


def with_id(schema_id, message=GOOD):
    return b"\0" + schema_id.to_bytes(4) + message[5:]


def assert_only_the_middle_is_rejected(decoded, reason):
    assert (rows(decoded), reasons(decoded)) == ([("a", START, 1.5)] * 2, [(1, reason)])


@pytest.mark.parametrize("schema_id", [2**31, 2**32 - 1])
def test_an_id_that_no_registry_gives_is_no_outage(registry, schema_id):
    decoded = decoder_of(registry).decode([GOOD, with_id(schema_id), GOOD])
    assert_only_the_middle_is_rejected(decoded, "bad schema")
    assert registry.requests == ["/schemas/ids/1"]


@pytest.mark.parametrize(
    "fault",
    [
        (400, "Bad Request"),
        (403, {"error_code": 40301, "message": "User is denied operation Read on Subject: x"}),
        (404, {"error_code": 404}),
        (422, {"error_code": 42201}),
        (500, {"error_code": 500}),
        (200, {"id": 2}),
        (200, {"schema": None}),
        (200, {"schema": '"double"', "references": [{"name": "x"}]}),
        (200, {"schema": '"x"', "references": [{"name": "x", "subject": "gone", "version": 1}]}),
        (200, {"schema": "[" * 100_000}),
    ],
    ids=lambda fault: str(fault)[:60],
)
def test_an_answer_about_one_schema_is_no_outage(registry, fault):
    registry.faults["/schemas/ids/2"] = fault
    assert_only_the_middle_is_rejected(
        decoder_of(registry).decode([GOOD, with_id(2), GOOD]), "bad schema"
    )
    assert reasons(decoder_of(registry).decode([with_id(2)])) == [(0, "bad schema")]


@pytest.mark.parametrize("fault", [(500, {"error_code": 50001}), (503, ""), (429, {})])
def test_a_store_that_is_down_or_busy_is_an_outage_though_other_requests_pass(registry, fault):
    registry.faults["/schemas/ids/1"] = fault
    with pytest.raises(Unavailable):
        decoder_of(registry).decode([GOOD])


@pytest.mark.parametrize("sound_servers", [1, 2, 3, 4])
def test_one_broken_server_behind_a_balancer_rejects_nothing(registry, sound_servers):
    turns = cycle([(500, {"error_code": 500}), *[None] * sound_servers])
    serve = registry.finish_request

    def take_turns(*request):
        registry.failure = next(turns)
        serve(*request)

    registry.finish_request = take_turns
    with pytest.raises(Unavailable):
        decoder_of(registry).decode([GOOD])


GUID = UUID("3f1c0b52-9a7e-4d11-8c55-0123456789ab")


@pytest.mark.parametrize("prefix", [GOOD[:5], b"\1" + GUID.bytes], ids=["id", "guid"])
def test_a_schema_is_named_before_the_data_or_in_the_last_header(registry, prefix):
    registry.entries[f"/schemas/guids/{GUID}"] = registry.entries["/schemas/ids/1"]
    named = [("__value_schema_id", b"stale"), ("trace", None), ("__value_schema_id", prefix)]
    decoder = decoder_of(registry)
    decoded = decoder.decode(
        [prefix + GOOD[5:], GOOD[5:], GOOD, None, GOOD[5:]],
        headers=[None, named, [("__value_schema_id", None)], named, named[:1]],
    )
    assert (rows(decoded), reasons(decoded)) == ([("a", START, 1.5)] * 3, [(4, "malformed")])
    assert decoder.settings.needs_headers
    assert not FormatSettings().needs_headers


def test_data_under_a_header_may_look_blank(registry):
    register(registry, "int")
    registry.entries["/schemas/ids/3"] = {"schema": '"string"'}
    headers = [("__key_schema_id", b"\0\0\0\0\3"), ("__value_schema_id", b"\0\0\0\0\2")]
    decoded = decoder_of(registry).decode([b" "], [b"\2a"], [0], [headers])
    assert rows(decoded) == [("a", 0, 16)]


def with_extra(kind, **properties):
    return SCHEMA | {"fields": [*SCHEMA["fields"], {"name": "extra", "type": kind, **properties}]}


def logical(kind, name, **properties):
    return {"type": kind, "logicalType": name, **properties}


@pytest.mark.parametrize(
    ("kind", "default", "raw", "value"),
    [
        ("string", None, "string", "x"),
        (["null", "int"], "null", ["null", "int"], 1),
        ({"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}, 0, "int", 0),
        (logical("long", "timestamp-millis"), 0, "long", 2**63 - 1),
        (logical("long", "local-timestamp-micros"), 0, "long", -(2**63)),
        (logical("int", "date"), 0, "int", 2**31 - 1),
        (logical("int", "time-millis"), 0, "int", 86_400_000),
        (logical("string", "uuid"), "", "string", "n/a"),
        (logical("bytes", "decimal"), "", "bytes", b"\1"),
        (logical("bytes", "decimal", precision=2, scale=10**9), "", "bytes", b"\1"),
    ],
)
def test_a_field_that_nobody_reads_cannot_refuse_the_record(registry, kind, default, raw, value):
    register(registry, with_extra(kind, default=default))
    reading = {"series": "a", "timestamp": START * 1000, "value": 1.5, "extra": value}
    decoded = decoder_of(registry).decode([framed_avro(reading, with_extra(raw), 2)])
    assert (rows(decoded), reasons(decoded)) == ([("a", START, 1.5)], [])


@pytest.mark.parametrize(
    ("path", "kind", "value", "reason"),
    [
        ("timestamp", logical("int", "date"), START, "bad time"),
        ("value", logical("bytes", "decimal", precision=4), b"7" * 10**6, "bad value"),
    ],
    ids=["date", "decimal"],
)
def test_a_logical_value_out_of_range_is_not_read_as_its_bytes(registry, path, kind, value, reason):
    register(registry, with_extra(kind))
    reading = {"series": "a", "timestamp": 0, "value": 1.5, "extra": value}
    message = framed_avro(reading, with_extra(kind["type"]), 2)
    assert reasons(decoder_of(registry, json={path: "extra"}).decode([message])) == [(0, reason)]


def test_a_union_of_references_at_the_top(registry):
    registry.entries["/subjects/r/versions/1"] = registry.entries["/schemas/ids/1"]
    register(registry, ["Reading"], references=[{"name": "Reading", "subject": "r", "version": 1}])
    assert rows(decoder_of(registry).decode([b"\0\0\0\0\2\0" + GOOD[5:]])) == [("a", START, 1.5)]


def test_a_few_bytes_cannot_stand_for_billions_of_records(registry):
    doubled = record("R0", nothing="null")
    for level in range(1, 40):
        doubled = record(f"R{level}", left=doubled, right=f"R{level - 1}")
    register(registry, doubled)
    decoded = decoder_of(registry).decode([GOOD, b"\0\0\0\0\2", GOOD])
    assert_only_the_middle_is_rejected(decoded, "too large")


def test_a_name_that_is_not_unicode_is_rejected(registry):
    register(registry, record("R", **{"series": "string", "\ud800": "int"}))
    decoded = decoder_of(registry, json={"value": "*"}).decode([b"\0\0\0\0\2\2a\2"], micros=[0])
    assert (rows(decoded), reasons(decoded)) == ([], [(0, "malformed")])
