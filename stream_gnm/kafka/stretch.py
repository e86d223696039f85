"""Some records of a source partition, unpacked, and dealt out in batches of any size."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from stream_gnm.core.arrays import runs
from stream_gnm.core.readings import rows_of
from stream_gnm.core.types import Readings
from stream_gnm.runtime.batch import ARRIVAL, Batch, Position
from stream_gnm.runtime.records import Seed

# One for each record.
ENVELOPE = np.dtype(
    [(key, np.int64) for key in ("offset", "readings", "watermark", "claim", "produced")]
)


class Stretch:
    """`heard` has a time for each reading, and `seeds` are by the number of their record."""

    def __init__(
        self,
        envelopes: np.ndarray,
        readings: Readings,
        heard: np.ndarray,
        seeds: Mapping[int, Seed],
        tick: int,
    ) -> None:
        self._envelopes, self._readings, self._seeds = envelopes, readings, seeds
        self._firsts: list[int] = [0, *np.cumsum(envelopes["readings"]).tolist()]
        self._record_of = np.repeat(np.arange(len(envelopes)), envelopes["readings"])
        self._arrivals = np.empty(len(readings), ARRIVAL)
        self._arrivals["heard"] = heard
        self._arrivals["reading"] = np.arange(len(readings)) - np.take(
            self._firsts, self._record_of
        )
        for key in ("offset", "watermark"):
            self._arrivals[key] = envelopes[key][self._record_of]
        self._tick_ends = self._ends(envelopes["watermark"] // tick)
        self._watermark_ends = self._ends(envelopes["watermark"])
        self.record = 0  # the first that is not wholly dealt out
        self._reading = 0

    @property
    def is_spent(self) -> bool:
        return self.record == len(self._envelopes)

    @property
    def position(self) -> Position:
        """Of what is next, while anything is."""
        offset = int(self._envelopes["offset"][self.record])
        return Position(offset, self._reading - self._firsts[self.record])

    def skip_to(self, position: Position) -> None:
        """Pass over the part of the first record that lies before `position`."""
        if self.position.offset == position.offset:
            self._reading = min(position.reading, self._firsts[1])

    def deal(self, size: int, one_watermark: bool) -> Batch | Seed:
        """Up to `size` readings within one tick or, if asked, under one watermark."""
        first, start = self.record, self.position
        if seed := self._seeds.get(first):
            self.record += 1
            return seed
        ends = self._watermark_ends if one_watermark else self._tick_ends
        self.record = reached = ends[bisect_right(ends, first)]
        rows = slice(self._reading, min(self._reading + size, self._firsts[reached]))
        if rows.stop < self._firsts[reached]:
            self.record = int(self._record_of[rows.stop])
            reached = int(self._record_of[rows.stop - 1]) + 1
        self._reading = rows.stop
        watermark = int(self._envelopes["watermark"][reached - 1])
        claim = int(self._envelopes["claim"][first])
        readings, arrivals = rows_of(self._readings, rows), self._arrivals[rows]
        produced = self._envelopes["produced"][self._record_of[rows.start]] if readings else 0
        return Batch(start, watermark, readings, arrivals, claim, int(produced))

    def readings_before(self, position: Position) -> int:
        """How many are left that lie before a position, which is not behind the next."""
        last = self._envelopes["offset"][-1] == position.offset
        return (self._firsts[-2] + position.reading if last else self._firsts[-1]) - self._reading

    def _ends(self, values: np.ndarray) -> Sequence[int]:
        """Where each run of records ends. A seed is a run of its own."""
        around_seeds = (number + side for number in self._seeds for side in (0, 1))
        return sorted({*(run.stop for run in runs(values)), *around_seeds})
