"""What `pipe` connects: a stream of messages, the engine, and streams of forecasts and alerts."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from typing import BinaryIO

from stream_gnm.cli.config import Settings
from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Alert, Forecasts
from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Decoder, Encoder, encode_alert
from stream_gnm.formats.framing import split_stream

_CHUNK = 2**17  # a read returns what has arrived, so batches grow only when the input is fast

log = logging.getLogger(__name__)


class Pipe:
    """A decoder, an engine and an encoder between two streams."""

    def __init__(
        self, settings: Settings, forecasts: BinaryIO, alerts: BinaryIO, stamp: bool = False
    ) -> None:
        self._decoder, self._encoder = Decoder(settings), Encoder(settings)
        self._engine = Engine.from_settings(settings, data_clock=True)
        self._forecasts, self._alerts, self._stamp = forecasts, alerts, stamp
        self._unreadable: Counter[str] = Counter()

    def run(self, source: BufferedIOBase) -> None:
        """Forecast until the source ends."""
        chunks = self._chunks(source)
        lines = readings = 0
        try:
            for messages in split_stream(chunks, self._decoder.settings.max_input_bytes):
                now = [time.time_ns() // 1000] * len(messages) if self._stamp else None
                decoded = self._decoder.decode(messages, micros=now)
                for bad in decoded.rejected:
                    hint = "; --stamp uses its time of arrival" if bad.reason == "no time" else ""
                    log.warning("line %d: %s%s", lines + bad.record + 1, bad.detail, hint)
                    self._unreadable[bad.reason] += 1
                lines, readings = lines + len(messages), readings + len(decoded.readings)
                if decoded.readings:
                    self._publish(self._engine.ingest(decoded.readings))
            self._publish(self._engine.flush())
        finally:
            self._log_set_aside()
        if self._unreadable and not readings:
            likely = self._decoder.likely_format
            hint = f"try --format {likely}" if likely else "each must be one whole message"
            raise UserError(f"no line could be read as {self._decoder.settings.format}; {hint}")

    def _chunks(self, source: BufferedIOBase) -> Iterator[bytes]:
        """Looks for silences while the source is live. A backlog may come series by series."""
        waited = 0.0
        while True:
            start = time.monotonic()
            if not (chunk := source.read1(_CHUNK)):
                return
            waited += time.monotonic() - start
            yield chunk
            if waited > 1:
                waited = 0
                self._raise(self._engine.overdue())

    def _publish(self, forecasts: Forecasts) -> None:
        _write_lines(self._forecasts, self._encoder.encode(forecasts))
        self._raise(forecasts.alerts)

    def _raise(self, alerts: Sequence[Alert]) -> None:
        _write_lines(self._alerts, [encode_alert(alert) for alert in alerts])

    def _log_set_aside(self) -> None:
        counts = self._unreadable + self._decoder.set_aside + self._engine.set_aside
        del counts["empty record"]
        if counts:
            log.info("Set aside: %s", ", ".join(f"{why} {n}" for why, n in counts.most_common()))


def _write_lines(stream: BinaryIO, lines: list[bytes]) -> None:
    if lines:
        stream.write(b"\n".join([*lines, b""]))
        stream.flush()
