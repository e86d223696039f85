"""The broker's side of the embedded log. It is no stricter than Kafka's, on purpose."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal

from stream_gnm.kafka.protocols import Assignment, Committed, Headers, Partition, Record

NO_GENERATION = -1


@dataclass(eq=False)
class Transaction:
    outcome: Literal["open", "committed", "aborted"] = "open"
    logs: list["Log"] = field(default_factory=list)
    offsets: dict[tuple[str, Partition], Committed] = field(default_factory=dict)  # with the group


class Log:
    """One partition. Markers take up offsets and are never delivered."""

    def __init__(self, compacted: bool, retention_bytes: int | None) -> None:
        self.start = self.end = 0
        self._entries: list[tuple[Record, Transaction | None]] = []
        self._open: dict[Transaction, int] = {}  # with their first offsets
        self._compacted = compacted
        self._retention_bytes = retention_bytes
        self._bytes = self._tidy_bytes = 0

    @property
    def stable_end(self) -> int:
        return min(self._open.values(), default=self.end)

    def append(
        self,
        timestamp: int,
        key: bytes | None,
        value: bytes | None,
        owner: Transaction | None,
        headers: Headers = (),
    ) -> None:
        if owner and owner not in self._open:
            self._open[owner] = self.end
            owner.logs.append(self)
        record = Record(self.end, timestamp, key, value, headers)
        self._entries.append((record, owner))
        self.end += 1
        self._bytes += _size(record)
        if self._retention_bytes and self._bytes > max(self._retention_bytes, 2 * self._tidy_bytes):
            self._tidy(self._retention_bytes // 2)

    def mark_end_of(self, transaction: Transaction) -> None:
        del self._open[transaction]
        self.end += 1

    def read(self, offset: int, limit: int) -> tuple[list[Record], int]:
        """Committed records from an offset on, and the position after them."""
        first, last = self._index(offset), self._index(self.stable_end)
        entries = self._entries[first : min(last, first + limit)]
        records = [record for record, owner in entries if not owner or owner.outcome == "committed"]
        cut_short = first + limit < last
        return records, entries[-1][0].offset + 1 if cut_short else max(offset, self.stable_end)

    def compact(self) -> None:
        records, _ = self.read(self.start, len(self._entries))
        latest = {record.key: record for record in records}
        kept: list[tuple[Record, Transaction | None]] = [(r, None) for r in sorted(latest.values())]
        self._keep(kept + self._entries[self._index(self.stable_end) :])

    def delete_before(self, offset: int) -> None:
        self._keep(self._entries[self._index(offset) :])
        self.start = offset

    def _tidy(self, keep_bytes: int) -> None:
        if self._compacted:
            return self.compact()
        for record, _ in reversed(self._entries):
            if (keep_bytes := keep_bytes - _size(record)) < 0:
                return self.delete_before(min(record.offset, self.stable_end))

    def _keep(self, entries: list[tuple[Record, Transaction | None]]) -> None:
        self._entries = entries
        self._bytes = self._tidy_bytes = sum(_size(record) for record, _ in entries)

    def _index(self, offset: int) -> int:
        return bisect_left(self._entries, offset, key=lambda entry: entry[0].offset)


def _size(record: Record) -> int:
    return len(record.value or b"") + 200  # what Python spends on holding it


@dataclass
class StoredTopic:
    id: str
    config: dict[str, str]
    logs: list[Log]


@dataclass
class Group:
    """A generation ends only when every member has rejoined or been expelled."""

    name: str
    generation: int = 0
    rebalancing: bool = False
    members: dict[int, bool] = field(default_factory=dict)  # by id, whether it has rejoined
    assignments: dict[int, Assignment] = field(default_factory=dict)
    offsets: dict[Partition, Committed] = field(default_factory=dict)

    def join(self, member: int, partitions: list[Partition]) -> Assignment | None:
        if member not in self.members:
            self.rebalancing = True
        if self.rebalancing:
            self.members[member] = True
            if not all(self.members.values()):
                return None
            self.generation += 1
            self.rebalancing = False
            self.members = dict.fromkeys(self.members, False)
            self.assignments = {
                each: Assignment(
                    frozenset(partitions[place :: len(self.members)]),
                    (self.name, each, self.generation),
                )
                for place, each in enumerate(self.members)
            }
        return self.assignments[member]

    def leave(self, member: int) -> None:
        if self.members.pop(member, None) is not None:
            self.rebalancing = True

    def accepts(self, member: int, generation: int) -> bool:
        """Like Kafka, it lets a commit without a generation by, and never asks who owns what."""
        is_current = member in self.members and generation == self.generation
        return is_current or generation == NO_GENERATION
