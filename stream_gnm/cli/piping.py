"""What `pipe` connects: a stream of messages, the runtime, and streams of forecasts and alerts."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import BinaryIO

from stream_gnm.cli.config import Settings
from stream_gnm.core.errors import UserError
from stream_gnm.core.readings import rows_of
from stream_gnm.core.types import Readings
from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Decoder, Encoder
from stream_gnm.formats.framing import split_stream
from stream_gnm.runtime.batch import Batch
from stream_gnm.runtime.outbox import Outbox
from stream_gnm.runtime.pace import Pace
from stream_gnm.runtime.publisher import Publisher
from stream_gnm.runtime.roster import Roster
from stream_gnm.runtime.shard import Shard

_CHUNK = 2**17  # a read returns what has arrived, so batches grow only when the input is fast

log = logging.getLogger(__name__)


class Pipe:
    """A decoder and one shard between two streams. A message's record time is its arrival."""

    def __init__(
        self, settings: Settings, forecasts: BinaryIO, alerts: BinaryIO, stamp: bool = False
    ) -> None:
        self._decoder, self._pace = Decoder(settings), Pace(settings, time.monotonic)
        engine = Engine.from_settings(settings, data_clock=True)
        roster = Roster(settings.max_series)
        publisher = Publisher(Encoder(settings, engine.future_times))
        self._shard = roster.live[0] = Shard(0, engine, publisher, roster)
        self._forecasts, self._alerts, self._stamp = forecasts, alerts, stamp
        self._unreadable: Counter[str] = Counter()
        self._set_aside: Counter[str] = Counter()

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
                self._feed(decoded.readings)
            with self._writing() as outbox:
                self._shard.flush(outbox)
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
                with self._writing() as outbox:
                    self._shard.look_for_silences(outbox)

    def _feed(self, readings: Readings) -> None:
        done = 0
        while done < len(readings):
            part = rows_of(readings, slice(done, done + self._pace.readings))
            with self._writing() as outbox, self._pace.timing(len(part)):
                self._shard.feed(Batch.arriving(part, int(time.time() * SECOND_MILLIS)), outbox)
            done += len(part)

    @contextmanager
    def _writing(self) -> Iterator[Outbox]:
        yield (outbox := Outbox())
        _write_lines(self._forecasts, outbox.forecasts.values)
        _write_lines(self._alerts, outbox.alerts.values)
        self._set_aside += outbox.tally.set_aside
        self._shard.changed.clear()  # nothing is saved

    def _log_set_aside(self) -> None:
        counts = self._unreadable + self._decoder.set_aside + self._set_aside
        del counts["empty record"]
        if counts:
            log.info("Set aside: %s", ", ".join(f"{why} {n}" for why, n in counts.most_common()))


def _write_lines(stream: BinaryIO, lines: list[bytes]) -> None:
    if lines:
        stream.write(b"\n".join([*lines, b""]))
        stream.flush()
