"""What a shard is given: readings, each with its place in the source and its record's time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from stream_gnm.core.readings import rows_of
from stream_gnm.core.types import Readings

ARRIVAL = np.dtype(
    [
        ("offset", np.int64),
        ("reading", np.int64),  # these two are its Position
        ("watermark", np.int64),  # when it came
        ("heard", np.int64),  # its record's own time, rounded up
    ]
)


class Position(NamedTuple):
    """A place in a source. One record may hold more readings than one commit should."""

    offset: int  # of the record
    reading: int = 0  # how many of its readings come before


@dataclass
class Batch:
    """Readings within one tick. With none, it only tells the time."""

    start: Position
    watermark: int  # at its end
    readings: Readings
    arrivals: np.ndarray  # of ARRIVAL
    claim: int = 0  # at its start: the time that the feed says it is, which is not yet borne out
    produced: int = 0  # the timestamp of the oldest input record behind it, if known

    @classmethod
    def arriving(cls, readings: Readings, now: int) -> Self:
        """From a source that has no record times, and cannot be read again."""
        arrivals = np.zeros(len(readings), ARRIVAL)
        arrivals["watermark"] = arrivals["heard"] = now
        return cls(Position(0), now, readings, arrivals)

    @classmethod
    def at(cls, position: Position, watermark: int) -> Self:
        nothing = Readings([], np.empty(0, np.int64), np.empty(0))
        return cls(position, watermark, nothing, np.empty(0, ARRIVAL))

    def times(self, series: Collection[str]) -> Iterable[tuple[int, int, int]]:
        """For each series: its first reading's watermark and `heard`, and its latest `heard`."""
        names, watermarks, heard = (
            self.readings.series,
            self.arrivals["watermark"],
            self.arrivals["heard"],
        )
        if watermarks[0] == watermarks[-1] and heard.min() == heard.max():  # as in a live feed
            return [(int(watermarks[0]), int(heard[0]), int(heard[0]))] * len(series)
        first = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
        latest = {names[row]: row for row in heard.argsort().tolist()}
        firsts, latests = ([rows[name] for name in series] for rows in (first, latest))
        columns = watermarks[firsts], heard[firsts], heard[latests]
        return zip(*(column.tolist() for column in columns), strict=True)

    def only(self, keep: np.ndarray) -> Self:
        return replace(self, readings=rows_of(self.readings, keep), arrivals=self.arrivals[keep])
