"""Feeding a shard from its partition: of the routed topic, or of an aligned input."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.kafka.decoding import DeadLetter
from stream_gnm.kafka.job import Tools
from stream_gnm.kafka.protocols import Partition, Record
from stream_gnm.kafka.records import Routed
from stream_gnm.kafka.stretch import ENVELOPE, Stretch
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.batch import Batch, Position
from stream_gnm.runtime.records import CorruptRecord, Seed, unpack
from stream_gnm.runtime.watermark import Cadence, Timing, Watermark, follow

_STRETCH_BYTES = 256 << 10


class Cursor(NamedTuple):
    """All that is needed to go on from a place in a source."""

    position: Position
    tick: int  # the shard's
    watermark: Watermark  # before the record there; a routed record brings its own


class Source:
    """Deals out a partition in batches. `end` and `latest` are for a replay."""

    def __init__(self, tools: Tools, partition: Partition) -> None:
        self._tools, self.partition = tools, partition
        self._cadence = Cadence.of(tools.settings)
        self.position, self.watermark = Position(0), Watermark()
        self.skipped: list[tuple[int, int]] = []
        self.is_new = False  # whether the group has never committed here
        self._end: Position | None = None
        self._latest: int | None = None
        self._stretch: Stretch | None = None
        self._timing: Timing | None = None
        self._letters: deque[DeadLetter] = deque()

    def open(self, cursor: Cursor, end: Position | None = None, latest: int | None = None) -> None:
        self.position, self.watermark = cursor.position, cursor.watermark
        self._end, self._latest, self._stretch = end, latest, None
        self._tools.inbox.open(self.partition, self.position.offset, _STRETCH_BYTES)

    def close(self) -> None:
        self._tools.inbox.drop(self.partition)

    def is_ready(self, transaction: Transaction | None) -> bool:
        """Whether there is anything to `deal`. Only this can fail, and it then changes nothing."""
        inbox = self._tools.inbox
        while self._stretch is None:
            below = self._end and self._end.offset + bool(self._end.reading)
            if not (records := inbox.peek(self.partition, below)):
                self._move_past_stretch()
                return False
            if kept := [record for record in records if not self._is_skipped(record.offset)]:
                aligned = self._tools.settings.aligned
                self._stretch = self._decode(kept, transaction) if aligned else self._unpack(kept)
                self._stretch.skip_to(self.position)
            inbox.consume(self.partition, len(records))
        return True

    def deal(self, one_watermark: bool, transaction: Transaction | None) -> Batch | Seed:
        """The next part, which `position` then lies after."""
        stretch = self._stretch
        assert stretch
        size = self._tools.pace.readings
        if self._end:
            size = max(min(size, stretch.readings_before(self._end)), 1)
        part = stretch.deal(size, one_watermark)
        if self._timing and stretch.record:
            self.watermark = self._timing.after(stretch.record - 1)
        if stretch.is_spent:
            self._stretch = None
            self._move_past_stretch()
        else:
            self.position = stretch.position
        while transaction and self._letters and self._letters[0].offset < self.position.offset:
            transaction.add_dead_letters([self._letters.popleft()])
        return part

    @property
    def next_position(self) -> Position:
        """Of the part that is ready, which may lie beyond markers."""
        return self._stretch.position if self._stretch else self.position

    def _move_past_stretch(self) -> None:
        self.position = max(self.position, Position(self._tools.inbox.position(self.partition)))

    def _is_skipped(self, offset: int) -> bool:
        return bool(self.skipped) and any(low <= offset < high for low, high in self.skipped)

    def _unpack(self, records: Sequence[Record]) -> Stretch:
        envelopes, parts, seeds, watermark = [], list[Routed](), {}, 0
        for number, record in enumerate(records):
            part = self._unpack_one(record) or Routed(watermark)
            if isinstance(part, Seed):
                seeds[number], part = part, Routed(watermark)
            if not part.heard:
                heard = np.full(len(part.series), part.watermark + self._cadence.tick, "<i8")
                part.heard = heard.tobytes()
            watermark = part.watermark
            envelopes.append(
                (record.offset, len(part.series), watermark, part.claim, part.produced)
            )
            parts.append(part)
        readings = Readings(
            [name for part in parts for name in part.series],
            np.frombuffer(bytearray().join(part.micros for part in parts), "<i8"),
            np.frombuffer(bytearray().join(part.values for part in parts), "<f8"),
            {name: info for part in reversed(parts) for name, info in part.info.items()},
        )
        if any(part.starts for part in parts):
            starts = (part.starts or bytes(len(part.micros)) for part in parts)
            readings.starts = np.frombuffer(b"".join(starts), "<i8")
        heard = np.frombuffer(b"".join(part.heard for part in parts), "<i8")
        return Stretch(np.array(envelopes, ENVELOPE), readings, heard, seeds, self._cadence.tick)

    def _unpack_one(self, record: Record) -> Routed | Seed | None:
        try:
            where = f"{self.partition} at offset {record.offset}"
            return unpack(record.value, Routed | Seed, where)
        except CorruptRecord as error:
            self._tools.lose(str(error), "skip it")
            self.skipped.append((record.offset, record.offset + 1))
            return None

    def _decode(self, records: Sequence[Record], transaction: Transaction | None) -> Stretch:
        decoder, latest = self._tools.decoder, self._latest
        if transaction is None:
            decoded = decoder.decode(records)
        else:
            decoded, letters = decoder.read(
                {self.partition: records}, transaction.tally, self.is_new
            )
            self._letters += letters
        envelopes = np.empty(len(records), ENVELOPE)
        envelopes["offset"] = [record.offset for record in records]
        envelopes["produced"] = [record.timestamp for record in records]
        envelopes["readings"] = np.bincount(decoded.record, minlength=len(records))
        latest = int(self._tools.now() * SECOND_MILLIS) if latest is None else latest
        self._timing = follow(
            self.watermark, envelopes["produced"], self._cadence.resolution, latest
        )
        envelopes["watermark"], envelopes["claim"] = self._timing.watermarks, self._timing.claims
        heard = self._timing.heard[decoded.record]
        return Stretch(envelopes, decoded.readings, heard, {}, self._cadence.tick)
