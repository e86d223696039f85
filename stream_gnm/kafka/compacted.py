"""Reading a group's compacted topics, a little at a time and in little memory."""

from collections.abc import Callable, Generator
from typing import TypeVar

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.inbox import Inbox
from stream_gnm.kafka.protocols import BrokerError, Cluster, Partition, Record
from stream_gnm.kafka.topics import NEW_GROUP
from stream_gnm.kafka.transaction import PROGRESS_KEY
from stream_gnm.runtime.records import CorruptRecord, unpack

Result = TypeVar("Result")
# A long job that yields whenever it would block, so that the worker's other jobs go on.
# It yields whether it got anything done.
Steps = Generator[bool, None, Result]

_BATCH_BYTES = 1 << 20
_TAIL_OFFSETS = 16  # where the last progress is looked for first


class CompactedReader:
    """Reads one partition at a time, up to its high watermark.

    Not up to the stable end: a zombie's open transaction can hold that below committed records.
    """

    def __init__(self, cluster: Cluster, inbox: Inbox) -> None:
        self._cluster, self._inbox = cluster, inbox
        self._open: tuple[Partition, int] | None = None

    def __str__(self) -> str:
        if not self._open:
            return ""
        partition, end = self._open
        return f"reading {partition}, at {self._inbox.position(partition)} of {end}"

    def close(self) -> None:
        if self._open:
            self._inbox.drop(self._open[0])
            self._open = None

    def last_progress(self, partition: Partition, kind: type[Result]) -> Steps[Result | None]:
        (start, end), tail = self._span(partition), _TAIL_OFFSETS
        latest: dict[bytes | None, bytes | None] = {}
        while not latest and end > start:
            first = max(start, end - tail)
            yield from self._scan(partition, first, end, lambda r: latest.update({r.key: r.value}))
            end, tail = first, tail * 64
        if (stored := latest.get(PROGRESS_KEY)) is None:
            return None
        try:
            return unpack(stored, kind, f"the last of {partition}")
        except CorruptRecord as error:
            raise UserError(f"{error}; {NEW_GROUP}") from None

    def load_latest(
        self, partition: Partition, load: Callable[[bytes, bytes], None]
    ) -> Steps[None]:
        """Pass on the last value of each key. It reads twice, so as to hold no values."""
        offsets: dict[bytes | None, int] = {}

        def index(record: Record) -> None:
            offsets.pop(record.key, None)
            if record.value is not None:
                offsets[record.key] = record.offset

        def take(record: Record) -> None:
            if offsets.get(record.key) == record.offset:
                del offsets[record.key]
                load(record.key or b"", record.value or b"")

        yield from self._scan(partition, *self._span(partition), index)
        if offsets:
            yield from self._scan(partition, min(offsets.values()), max(offsets.values()) + 1, take)
        if offsets:
            raise BrokerError(f"{partition} was written to during a restore")

    def _span(self, partition: Partition) -> tuple[int, int]:
        end = self._cluster.end_offsets([partition], stable=False)[partition]
        return self._cluster.start_offsets([partition])[partition], end

    def _scan(
        self, partition: Partition, first: int, end: int, take: Callable[[Record], None]
    ) -> Steps[None]:
        if first >= end:
            return
        self._inbox.open(partition, first, _BATCH_BYTES)
        self._open = partition, end
        while self._inbox.position(partition) < end:
            if not (records := self._inbox.take(partition, below=end)):
                yield False
            for record in records:
                take(record)
                yield True
        self.close()
