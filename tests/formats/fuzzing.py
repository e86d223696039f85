"""What must hold for any record at all, and the inputs that fuzzing starts from."""

import json
from dataclasses import replace

import msgspec

from stream_gnm.core.types import SeriesInfo
from stream_gnm.formats import Decoder, Encoder, read_forecast
from stream_gnm.formats.settings import FormatSettings
from tests.formats.decoding import rows
from tests.formats.producers import PRODUCERS, SCHEMA, START, forecasts, framed_avro

PATHS = {"readings": "r", "tags": ["tags", "a.0"], "value": ["*", "a.*", "value"]}
RICH_SEEDS = {
    "json": [
        b'{"series":"a","tags":{"b":1},"labels":{"c":"d"},"value":1,'
        b'"r":[{"timestamp":"1e9","x":true,"a":[2]}]}',
        b'\0\0\0\0\1[{"value":1,"timestamp":"2027-01-02T10:00:00+01:00"},{"series":1.5,"value":2}]',
        b'{"schema":{"fields":[{"field":"value","name":"org.apache.kafka.connect.data.Decimal",'
        b'"parameters":{"scale":"2"}}]},"payload":{"series":"a","value":"BNI="}}',
    ],
    "telegraf": [
        b'{"metrics":[{"name":"m","tags":{"a":"b"},"fields":{"x":"1","y":null},"timestamp":1.5}]}',
        b'{"name":"h","fields":{"count":1,"sum":2,"0.5":1,"+Inf":1}}',
    ],
    "influx": [
        b'm\\ 1,a=b\\,c x=1i,y="a\\"b\nc",z=t,counter=1e3 1\n# note\nn v=1u',
        b"s,a=b count=1,sum=2,0.5=3 1\ng gauge=1",
    ],
    "otlp-json": [
        b'{"resourceMetrics":[{"resource":{"attributes":[{"key":"a","value":{"intValue":"1"}}]},'
        b'"scopeMetrics":[{"metrics":[{"name":"s","summary":{"dataPoints":[{"count":"1","flags":1,'
        b'"quantileValues":[{"quantile":1}]}]}},{"name":"d","sum":{"isMonotonic":true,'
        b'"aggregationTemporality":1,"dataPoints":[{"asInt":"1","startTimeUnixNano":"1"}]}}]}]}]}'
    ],
}
AVRO_FIELDS = {
    "tags": {"type": "map", "values": ["string", {"type": "int", "logicalType": "date"}]},
    "a": {"type": "array", "items": {"type": "bytes", "logicalType": "decimal", "precision": 4}},
    "r": {"type": "array", "items": SCHEMA | {"name": "Inner"}},
}
RICH_SCHEMA = SCHEMA | {
    "fields": [*SCHEMA["fields"], *({"name": n, "type": t} for n, t in AVRO_FIELDS.items())]
}
SPLICES = [b"\\ud800", b"\xed\xa0\x80", b"\\u0000", b"\xff" * 9, b"9" * 30, b"e999", b"null", b"-"]
SPLICES += [bytes([character]) for character in b'"\\\n ,={}[]\0']


def seeds_of(producer):
    seeds = [PRODUCERS[producer][1]("pump", START, 1.5), *RICH_SEEDS.get(producer, ())]
    if producer == "avro":
        inner = {"series": "a", "timestamp": 1, "value": 1.5}
        record = inner | {"tags": {"b": "c", "d": 1}, "a": [b"\1"], "r": [inner]}
        seeds.append(framed_avro(record, RICH_SCHEMA, 2))
    return seeds


def mutate(data, generator):
    damaged = bytearray(data)
    for _ in range(generator.randint(0, 3)):
        at = generator.randint(0, len(damaged))
        splice = generator.choice([generator.randbytes(1), generator.choice(SPLICES)])
        damaged[at : at + generator.randint(0, 2)] = splice
    return bytes(damaged)


class Checker:
    def __init__(self, producer, registry):
        format, write = PRODUCERS[producer]
        registry.entries["/schemas/ids/2"] = {"schema": json.dumps(RICH_SCHEMA)}
        self.good = write("pump", START, 1.5)
        self.decoders = [
            Decoder(FormatSettings(format=format, schema_registry=registry.url, json=paths))
            for paths in ({}, PATHS)
        ]
        self.encoders = [Encoder(FormatSettings(output_format=name)) for name in ("json", "influx")]

    def check(self, message, key=b"key", micros=0, headers=None):
        records = [(self.good, None, 0, None), (message, key, micros, headers)] * 2
        for decoder in self.decoders:
            together = decoder.decode(*zip(*records, strict=True))
            apart = [decoder.decode(*zip(record, strict=True)) for record in records]
            assert repr(rows(together)) == repr([row for one in apart for row in rows(one)])
            assert together.rejected == [
                replace(bad, record=place)
                for place, one in enumerate(apart)
                for bad in one.rejected
            ]
            assert all(bad.detail.isprintable() for bad in together.rejected)
            self._check_written(apart[1].readings)

    def _check_written(self, readings):
        if not readings:
            return
        names = readings.series
        info = [readings.info.get(name, SeriesInfo()) for name in names]
        msgspec.msgpack.encode([names, info])
        times = readings.micros.astype("datetime64[us]")
        out = replace(forecasts(names), info=info, timestamp=times, value=readings.values)
        as_json, as_lines = (list(map(read_forecast, one.encode(out))) for one in self.encoders)
        assert [message.series for message in as_json] == names
        assert [message.timestamp for message in as_json] == [one.timestamp for one in as_lines]
