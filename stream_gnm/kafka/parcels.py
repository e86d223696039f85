"""Sharing merged readings among the routed partitions, and telling each of them the time."""

from collections.abc import Iterator
from zlib import crc32

import numpy as np

from stream_gnm.core.arrays import runs
from stream_gnm.formats import Decoded
from stream_gnm.kafka.records import Routed, RouterProgress
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.eviction import OVERDUE
from stream_gnm.runtime.records import pack
from stream_gnm.runtime.watermark import Cadence, Watermark, claims_of, follow

RECORD_READINGS = 2048
RECORD_BYTES = 512 << 10


def partition_of(series: str, partitions: int) -> int:
    """Stored models depend on this never changing."""
    return crc32(series.encode()) % partitions


class Parcels:
    """`order` is that in which the readings were sent.

    `stamps` are their records' timestamps, and `sent` the same as the merge has corrected them.
    `room` is the most bytes that the routed topic takes in one record.
    """

    def __init__(
        self, decoded: Decoded, order: np.ndarray, stamps: np.ndarray, sent: np.ndarray, room: int
    ) -> None:
        self._readings, self._order = decoded.readings, order
        self._record_bytes = min(RECORD_BYTES, room)
        self._names = np.array(decoded.readings.series, object)
        self._stamps, self._sent = stamps[decoded.record], sent[decoded.record]
        self._opens_record = np.diff(decoded.record, prepend=-1) > 0
        self._heard = np.empty(len(order), "<i8")

    def send(self, progress: RouterProgress, cadence: Cadence, now: int, into: Transaction) -> None:
        """Add the routed records to a transaction, and move the progress' watermark on."""
        before = start = progress.time
        watermarks, claims = self._follow(progress, cadence.resolution, now)
        homes = np.array([partition_of(name, progress.partitions) for name in self._names])
        for run in runs(watermarks):
            watermark, rows = int(watermarks[run.start]), self._order[run]
            time = Routed(watermark, int(claims[run.start]))
            receiving = {*homes[rows].tolist()}
            told = set(receiving)
            if watermark // cadence.tick > before // cadence.tick:
                # Those with readings must see this very tick, which checks their records' times.
                told, progress.behind = told | progress.behind, set()
            is_news = run.stop == len(watermarks) and watermark > start
            if is_news or _all_are_due(before, watermark, cadence):
                told = {*range(progress.partitions)}
            for home in told:
                records = self._pack(time, rows[homes[rows] == home])
                into.routed[home] += ((b"", record) for record in records)
            progress.behind, before = progress.behind | receiving, watermark

    def _follow(
        self, progress: RouterProgress, resolution: int, now: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The watermark and the claim at each reading. A record has one say, whatever it holds."""
        opens = self._opens_record[self._order]
        opens[0] = True
        start = Watermark(progress.time, progress.claim, progress.support)
        timing = follow(start, self._sent[self._order[opens]], resolution, now)
        progress.time, progress.claim, progress.support = timing.after(-1)
        records = np.cumsum(opens) - 1
        # The later of the two: a shard can undo a time that is ahead, but not a false silence.
        stamped = claims_of(self._stamps[self._order], resolution, now) + resolution
        self._heard[self._order] = np.maximum(timing.heard[records], stamped)
        return timing.watermarks[records], timing.claims[records]

    def _pack(self, time: Routed, rows: np.ndarray) -> Iterator[bytes]:
        """The chosen readings, halved until the parts are small enough."""
        if not len(rows):
            yield pack(time)
            return
        if len(rows) <= RECORD_READINGS:
            series, info = self._names[rows].tolist(), self._readings.info
            starts = self._readings.starts
            record = pack(
                Routed(
                    time.watermark,
                    time.claim,
                    int(self._sent[rows[0]]),
                    series,
                    self._readings.micros[rows].astype("<i8").tobytes(),
                    self._readings.values[rows].astype("<f8").tobytes(),
                    {name: info[name] for name in series if name in info} if info else {},
                    self._heard[rows].tobytes(),
                    b"" if starts is None else starts[rows].astype("<i8").tobytes(),
                )
            )
            if len(record) <= self._record_bytes or len(rows) == 1:
                yield record
                return
        for half in np.array_split(rows, 2):
            yield from self._pack(time, half)


def _all_are_due(before: int, watermark: int, cadence: Cadence) -> bool:
    """Every partition must see each sweep begin, and be able to tell its quiet from the feed's."""
    sweeps = [time // cadence.tick * cadence.tick // cadence.sweep for time in (before, watermark)]
    return sweeps[0] < sweeps[1] or before // (OVERDUE // 2) < watermark // (OVERDUE // 2)
