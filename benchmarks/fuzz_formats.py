"""Coverage-guided fuzzing of the parsers, with atheris (`pip install atheris`).

python -m benchmarks.fuzz_formats influx -max_total_time=60

It fails on any exception, an input that takes over 5 seconds or 1 GiB of memory, a result that
depends on the batch, or a reading that cannot be written out again.
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["stream_gnm"], enable_loader_override=False):
    from stream_gnm.core.errors import UserError
    from stream_gnm.formats import read_forecast
    from stream_gnm.formats.decoder import guess_format
    from stream_gnm.formats.framing import split_stream

    guess_format(b"")  # loads every format

from tests.formats.fuzzing import Checker, seeds_of
from tests.formats.producers import as_stream, mock_registry

Target = tuple[Callable[[bytes], None], list[bytes]]  # and its first inputs


def decoding(producer: str, registry: Any) -> Target:
    checker = Checker(producer, registry)

    def check(message: bytes) -> None:
        if producer == "avro":  # other ids would only exercise the registry
            message = b"\0\0\0\0" + (b"\1" if message[4:5] == b"\1" else b"\2") + message[5:]
        checker.check(message)
        guess_format(message)

    return check, seeds_of(producer)


def streams() -> Target:
    def check(stream: bytes) -> None:
        with suppress(UserError):
            chunks = (stream[start : start + 7] for start in range(0, len(stream), 7))
            assert sum(len(m) for batch in split_stream(chunks, 50) for m in batch) <= len(stream)
        with suppress(UserError):
            assert read_forecast(stream).series is not None

    forecast = b"forecast,exported_time=a,series=a is_rate=true,mean_1=1,lower_90_1=0 1"
    return check, [as_stream(name, seeds_of(name)) for name in ("avro", "influx")] + [forecast]


if __name__ == "__main__":
    logging.disable()
    name, *flags = sys.argv[1:]
    with mock_registry() as server, tempfile.TemporaryDirectory() as corpus:
        check, seeds = streams() if name == "streams" else decoding(name, server)
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        limits = ["-timeout=5", "-rss_limit_mb=1024", f"-artifact_prefix={tempfile.gettempdir()}/"]
        atheris.Setup([name, corpus, *limits, *flags], check)
        atheris.Fuzz()
