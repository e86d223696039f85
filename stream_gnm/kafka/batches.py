"""A source partition's records as the models take them: runs of readings within one tick."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.formats import Decoded
from stream_gnm.kafka.clock import runs
from stream_gnm.kafka.protocols import Partition, Record
from stream_gnm.kafka.records import CorruptRecord, Routed, Seed, unpack


@dataclass
class Batch:
    offset: int  # of its first record
    clock: int
    produced: int  # the timestamp of the oldest input record behind it
    readings: Readings
    offsets: np.ndarray  # of each reading's record

    def only(self, keep: np.ndarray) -> "Batch":
        was = self.readings
        names = list(compress(was.series, keep.tolist()))
        readings = Readings(names, was.micros[keep], was.values[keep], was.info)
        return Batch(self.offset, self.clock, self.produced, readings, self.offsets[keep])


@dataclass
class Planting:
    offset: int
    seed: Seed


def routed_batches(
    partition: Partition, records: Sequence[Record], lose: Callable[[str, str], None]
) -> Iterator[Batch | Planting]:
    parts: list[tuple[int, Routed | Seed]] = []
    for offset, _, _, value in records:
        try:
            parts.append((offset, unpack(value, Routed | Seed, f"{partition} at offset {offset}")))
        except CorruptRecord as error:
            lose(str(error), "skip it")
    for clock, group in groupby(parts, lambda part: getattr(part[1], "clock", None)):
        offsets, run = zip(*group, strict=True)
        if clock is None:
            yield from map(Planting, offsets, run)
            continue
        readings = Readings(
            [name for part in run for name in part.series],
            np.frombuffer(bytearray().join(part.micros for part in run), "<i8"),
            np.frombuffer(bytearray().join(part.values for part in run), "<f8"),
            {name: info for part in reversed(run) for name, info in part.info.items()},
        )
        produced = min((part.produced for part in run if part.series), default=0)
        each = np.repeat(offsets, [len(part.series) for part in run])
        yield Batch(offsets[0], clock, produced, readings, each)


def aligned_batches(
    records: Sequence[Record], decoded: Decoded, clocks: np.ndarray
) -> Iterator[Batch]:
    offsets, whole = np.array([record.offset for record in records]), decoded.readings
    for run in runs(clocks):
        rows = slice(*np.searchsorted(decoded.record, [run.start, run.stop]))
        readings = Readings(whole.series[rows], whole.micros[rows], whole.values[rows], whole.info)
        first, clock = records[run.start], int(clocks[run.start])
        yield Batch(first.offset, clock, first.timestamp, readings, offsets[decoded.record[rows]])
