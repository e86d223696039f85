"""Putting readings from several partitions back in the order in which they were sent.

That is the order of the records' timestamps and, within a millisecond, of the readings' own.
The readings of one series in one partition are never reordered.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.formats import Decoded
from stream_gnm.kafka.protocols import Partition, Record


@dataclass
class Offer:
    """The records that are next in one partition."""

    records: list[Record]
    more: bool  # whether others are known to follow them
    full: bool  # whether they are as many as may be taken at once

    def __post_init__(self) -> None:
        self.stamps = list(accumulate((record.timestamp for record in self.records), max))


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
