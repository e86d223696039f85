"""Putting readings from several partitions back in the order in which they were sent.

That is the order of the records' timestamps and, within a millisecond, of the readings' own.
The readings of one series in one partition are never reordered.

A timestamp that is out of line with its partition's others is not believed. Its record is taken to
be as late as it can have been, since a reading merged too early would make others late.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.formats import Decoded
from stream_gnm.kafka.inbox import LEAST_RECORDS
from stream_gnm.kafka.protocols import Partition, Record

UNKNOWN = np.iinfo(np.int64).max  # the time of a record that nothing in line follows


class Offer:
    """The records that are next in one partition, and when each was sent.

    `more` says that others are known to follow, and `full` that they are as many as may be taken
    at once.
    """

    def __init__(self, records: list[Record], watermark: int, more: bool, full: bool) -> None:
        # Only what follows a record can show that its time is ahead, so the last ones wait.
        count = len(records) * (LEAST_RECORDS - 1) // LEAST_RECORDS if more else len(records)
        before = [max(watermark, 1)] * LEAST_RECORDS  # so that the first are in line with something
        stamps = sending_times([*before, *(record.timestamp for record in records)])
        self.records, self.more, self.full = records[:count], more, full
        self.stamps = stamps[len(before) : len(before) + count]
        if more and self.stamps and self.stamps[-1] == UNKNOWN:
            # They cannot all wait for a time that is believed. None was sent before the last one.
            known = stamps[bisect_left(stamps, UNKNOWN) - 1]
            self.stamps = [min(stamp, known) for stamp in self.stamps]


def sending_times(stamps: list[int]) -> list[int]:
    """Keep a longest subsequence that never falls, and give the rest the next time in it.

    >>> sending_times([10, 900, 11, 12, 0, 13])
    [10, 11, 11, 12, 13, 13]
    """
    if stamps == sorted(stamps):
        return stamps
    tails: list[int] = []  # the least last stamp of a subsequence of each length
    places = []
    for stamp in stamps:
        places.append(place := bisect_right(tails, stamp))
        tails[place : place + 1] = [stamp]
    times, wanted, following = [], len(tails) - 1, UNKNOWN
    for stamp, place in zip(reversed(stamps), reversed(places), strict=True):
        if place == wanted:
            wanted, following = wanted - 1, stamp
        times.append(following)
    return times[::-1]


def safe_counts(
    offers: Mapping[Partition, Offer], decode: Callable[[Sequence[Record]], Decoded]
) -> dict[Partition, int]:
    """How many of each partition's records come before all that is still to be fetched."""
    behind = [offer for offer in offers.values() if offer.more]
    if not behind or len(offers) == 1:
        return {partition: len(offer.records) for partition, offer in offers.items()}
    if not all(offer.records for offer in behind):
        return {}
    frontier = min(offer.stamps[-1] for offer in behind)
    counts = {partition: bisect_left(offer.stamps, frontier) for partition, offer in offers.items()}
    holding = [offer for offer in behind if offer.stamps[-1] == frontier]
    if any(counts.values()) or not all(offer.full for offer in holding):
        return counts

    # More records share one timestamp than fit in a batch, so their readings' times decide.
    def reading_times(offer: Offer) -> list[int]:
        tied = offer.records[: bisect_right(offer.stamps, frontier)]
        decoded, newest = decode(tied), np.full(len(tied), np.iinfo(np.int64).min)
        np.maximum.at(newest, decoded.record, decoded.readings.micros)
        return np.maximum.accumulate(newest).tolist()

    limit = min(reading_times(offer)[-1] for offer in holding)
    return {
        partition: bisect_right(reading_times(offers[partition]), limit) for partition in offers
    }


def sending_order(readings: Readings, stamps: np.ndarray, partitions: np.ndarray) -> np.ndarray:
    """The permutation that merges readings listed partition by partition."""
    times = readings.micros
    tied = (np.diff(stamps) == 0) & (np.diff(partitions) == 0)
    if np.any(tied & (np.diff(times) < 0)):
        # A late reading must stay behind those of its series that were sent before it.
        newest: dict[tuple[str, int, int], int] = {}
        ranks = []
        keys = zip(readings.series, stamps.tolist(), partitions.tolist(), strict=True)
        for key, time in zip(keys, times.tolist(), strict=True):
            newest[key] = rank = max(time, newest.get(key, time))
            ranks.append(rank)
        times = np.array(ranks)
    return np.lexsort((times, stamps))
