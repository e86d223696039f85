"""Records that have been fetched and not yet dealt with, in bounded memory."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter

from stream_gnm.kafka.protocols import Cluster, Partition, Record

_POLL_RECORDS = 10_000
LEAST_RECORDS = 4  # in a batch however large they are, so that a wrong time among them shows
_RECORD_OVERHEAD = 32  # so that a run of empty records is bounded too
_STUCK_SECONDS = 10.0

log = logging.getLogger(__name__)


def _size(record: Record) -> int:
    return len(record.value or b"") + len(record.key or b"") + _RECORD_OVERHEAD


@dataclass
class _Queue:
    batch_bytes: int
    records: list[Record] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    bytes: int = 0
    paused: bool = False


class Inbox:
    """A queue for each open partition. One that is ahead of its consumer is paused."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reader = cluster.reader()
        self._queues: dict[Partition, _Queue] = {}
        self._behind: dict[Partition, int] = {}  # positions short of their ends, at the last look
        self._behind_since = 0.0
        self.share = 1.0  # of its `batch_bytes` that a batch takes

    def open(self, partition: Partition, offset: int, batch_bytes: int) -> None:
        self._queues[partition] = _Queue(batch_bytes)
        self._reader.seek(partition, offset)

    def close(self) -> None:
        self._reader.close()

    def drop(self, partition: Partition) -> None:
        if self._queues.pop(partition, None):
            self._reader.drop(partition)

    def fill(self, seconds: float, enough: Callable[[], bool] = lambda: False) -> None:
        """Fetch for so long, or until there is `enough`."""
        deadline = time.monotonic() + seconds
        while True:
            # Markers move a position without waking the poll, so `enough` is asked often.
            wait = min(max(deadline - time.monotonic(), 0), 0.05)
            for partition, records in self._reader.poll(wait, _POLL_RECORDS).items():
                queue, sizes = self._queues[partition], list(map(_size, records))
                queue.records += records
                queue.sizes += sizes
                queue.bytes += sum(sizes)
                self._regulate(partition)
            if time.monotonic() >= deadline or enough():
                return

    def revive(self, now: float) -> None:
        """Replace a reader that has stopped fetching, as one can after a restart of the broker."""
        fetching = [partition for partition, queue in self._queues.items() if not queue.paused]
        ends = self._cluster.end_offsets(fetching)
        behind = {p: self.fetched(p) for p in fetching if self.fetched(p) < ends[p]}
        if not behind or behind != self._behind:
            self._behind, self._behind_since = behind, now
        elif now - self._behind_since > _STUCK_SECONDS:
            log.warning("Nothing has come from %s for a while; reconnecting", min(behind))
            old, self._reader, self._behind = self._reader, self._cluster.reader(), {}
            for partition, queue in self._queues.items():
                self._reader.seek(partition, old.position(partition))
                self._reader.pause(partition, queue.paused)
            old.close()

    def peek(self, partition: Partition, below: int | None = None) -> list[Record]:
        """The next batch, which stays queued until it is consumed."""
        queue = self._queues[partition]
        count, most = len(queue.records), queue.batch_bytes * self.share
        if self.is_full(partition):
            totals = enumerate(accumulate(queue.sizes), 1)
            count = max(next(count for count, total in totals if total >= most), LEAST_RECORDS)
        if below is not None:
            count = bisect_left(queue.records, below, hi=count, key=attrgetter("offset"))
        return queue.records[:count]

    def consume(self, partition: Partition, count: int) -> None:
        queue = self._queues[partition]
        queue.bytes -= sum(queue.sizes[:count])
        del queue.records[:count], queue.sizes[:count]
        self._regulate(partition)

    def take(self, partition: Partition, below: int | None = None) -> list[Record]:
        records = self.peek(partition, below)
        self.consume(partition, len(records))
        return records

    def position(self, partition: Partition, after: int = 0) -> int:
        """The offset of what is next in line once `after` records are consumed."""
        records = self._queues[partition].records
        return records[after].offset if after < len(records) else self._reader.position(partition)

    def fetched(self, partition: Partition) -> int:
        return self._reader.position(partition)

    def is_full(self, partition: Partition) -> bool:
        """Whether a whole batch is waiting."""
        queue = self._queues[partition]
        return queue.bytes >= queue.batch_bytes * self.share and len(queue.records) >= LEAST_RECORDS

    def _regulate(self, partition: Partition) -> None:
        # The gap between the two limits matters: a pause throws away what a client has prefetched.
        queue = self._queues[partition]
        paused = queue.bytes >= queue.batch_bytes * (2 if queue.paused else 4)
        paused &= len(queue.records) >= LEAST_RECORDS
        if paused != queue.paused:
            self._reader.pause(partition, paused)
            queue.paused = paused
