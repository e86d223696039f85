"""Coverage-guided fuzzing of the parsers, with atheris (`pip install atheris`).

python -m benchmarks.fuzz_formats influx -max_total_time=60

It fails on any exception, an input that takes over 5 seconds, 1 GiB of memory or a lost neighbour.
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["stream_gnm"], enable_loader_override=False):
    from stream_gnm.core.errors import UserError
    from stream_gnm.formats import Decoder, read_forecast
    from stream_gnm.formats.decoder import guess_format
    from stream_gnm.formats.framing import split_stream
    from stream_gnm.formats.settings import FormatSettings

    guess_format(b"")  # loads every format

from tests.formats.producers import PRODUCERS, START, as_stream, mock_registry

Target = tuple[Callable[[bytes], None], list[bytes]]  # and its first inputs

PATHS = {"readings": "r", "tags": ["tags", "a.0"], "value": ["*", "a.*", "value"]}
RICH_SEEDS = [
    b'{"series":"a","tags":{"b":1},"labels":{"c":"d"},"r":[{"timestamp":"1e9","x":true,"a":[2]}]}',
    b'{"metrics":[{"name":"m","tags":{"a":"b"},"fields":{"x":"1","y":null},"timestamp":1.5}]}',
    b'm\\ 1,a=b\\,c x=1i,y="a\\"b",z=t,counter=1e3 1\n# note\nn v=1u',
    b'{"resourceMetrics":[{"resource":{"attributes":[{"key":"a","value":{"intValue":"1"}}]},'
    b'"scopeMetrics":[{"metrics":[{"name":"s","summary":{"dataPoints":[{"count":"1","flags":1,'
    b'"quantileValues":[{"quantile":1}]}]}},{"name":"d","sum":{"isMonotonic":true,'
    b'"aggregationTemporality":1,"dataPoints":[{"asInt":"1","startTimeUnixNano":"1"}]}}]}]}]}',
]


def decoding(producer: str, registry: str) -> Target:
    format, write = PRODUCERS[producer]
    good = write("pump", START, 1.5)
    usual = Decoder(FormatSettings(format=format, schema_registry=registry))
    searching = Decoder(FormatSettings(format=format, schema_registry=registry, json=PATHS))

    def check(message: bytes) -> None:
        if format == "avro":  # other ids would only exercise the registry
            message = good[:5] + message[5:]
        decoded = usual.decode([good, message, good], [None, b"key", None], [0, 0, 0])
        assert decoded.record[[0, -1]].tolist() == [0, 2]
        assert decoded.readings.values[[0, -1]].tolist() == [1.5, 1.5]
        assert all(bad.record == 1 and "\n" not in bad.detail for bad in decoded.rejected)
        "".join(decoded.readings.series).encode()
        searching.decode([message])
        guess_format(message)

    return check, [good, *RICH_SEEDS]


def streams() -> Target:
    def check(stream: bytes) -> None:
        with suppress(UserError):
            chunks = (stream[start : start + 7] for start in range(0, len(stream), 7))
            assert sum(len(m) for batch in split_stream(chunks, 50) for m in batch) <= len(stream)
        with suppress(UserError):
            assert read_forecast(stream).series is not None

    forecast = b"forecast,exported_time=a,series=a is_rate=true,mean_1=1,lower_90_1=0 1"
    return check, [as_stream("avro", RICH_SEEDS), forecast]


if __name__ == "__main__":
    logging.disable()
    name, *flags = sys.argv[1:]
    with mock_registry() as server, tempfile.TemporaryDirectory() as corpus:
        check, seeds = streams() if name == "streams" else decoding(name, server.url)
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        limits = ["-timeout=5", "-rss_limit_mb=1024", f"-artifact_prefix={tempfile.gettempdir()}/"]
        atheris.Setup([name, corpus, *limits, *flags], check)
        atheris.Fuzz()
