"""The port, on the embedded log. Any number of threads may share one cluster."""

import threading
import time
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from typing import Literal

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.embedded.broker import Group, Log, StoredTopic, Transaction
from stream_gnm.kafka.protocols import (
    Assignment,
    BrokerError,
    Committed,
    Headers,
    Message,
    OffsetOutOfRange,
    Partition,
    Record,
    Topic,
    partition_for_key,
    partitions_of,
)

_DEFAULTS = {"cleanup.policy": "delete", "max.message.bytes": "1048588"}


class EmbeddedCluster:
    """Each partition keeps about `retention_bytes`, or everything if that is None."""

    def __init__(self, retention_bytes: int | None = 2 << 20) -> None:
        self.changed = threading.Condition()
        self.stored: dict[str, StoredTopic] = {}
        self.groups: dict[str, Group] = {}
        self.producers: dict[str, EmbeddedProducer] = {}  # the last to take each id
        self.open_transactions: list[Transaction] = []
        self._retention_bytes = retention_bytes
        self._ids = count()

    def reader(self) -> "EmbeddedReader":
        return EmbeddedReader(self)

    def member(self, group: str, topic: str, patience: float) -> "EmbeddedMember":
        with self.changed:
            joined = self.groups.setdefault(group, Group(group))
            return EmbeddedMember(self, joined, topic, next(self._ids))

    def producer(self, transactional_id: str | None = None) -> "EmbeddedProducer":
        producer = EmbeddedProducer(self)
        with self.changed:
            if transactional_id is not None:
                if transactional_id in self.producers:
                    self.producers[transactional_id].close()
                self.producers[transactional_id] = producer
        return producer

    def limit_batches(self, size: int) -> None:
        pass

    def topic_names(self) -> list[str]:
        return list(self.stored)

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        found = {name: self.stored[name] for name in names if name in self.stored}
        return {name: Topic(len(topic.logs), topic.id) for name, topic in found.items()}

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], dry_run: bool = False
    ) -> None:
        if dry_run:
            return
        compacted = config.get("cleanup.policy") == "compact"
        logs = [Log(compacted, self._retention_bytes) for _ in range(partitions)]
        self.stored.setdefault(
            name, StoredTopic(str(next(self._ids)), _DEFAULTS | dict(config), logs)
        )

    def topic_config(self, name: str) -> dict[str, str]:
        return self.stored[name].config

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return {partition: self.log(partition).start for partition in partitions}

    def end_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, int]:
        with self.changed:
            return {p: self.log(p).stable_end if stable else self.log(p).end for p in partitions}

    def offsets_at(self, partitions: Collection[Partition], timestamp: int) -> dict[Partition, int]:
        def first(log: Log) -> int:
            records, end = log.read(log.start, log.end)
            return next((record.offset for record in records if record.timestamp >= timestamp), end)

        with self.changed:
            return {partition: first(self.log(partition)) for partition in partitions}

    def close(self) -> None:
        pass

    def log(self, partition: Partition) -> Log:
        try:
            return self.stored[partition.topic].logs[partition.number]
        except LookupError:
            raise BrokerError(f"{partition} does not exist") from None

    def end(self, transaction: Transaction, outcome: Literal["committed", "aborted"]) -> None:
        with self.changed:
            if transaction.outcome != "open":
                return
            transaction.outcome = outcome
            self.open_transactions.remove(transaction)
            for log in transaction.logs:
                log.mark_end_of(transaction)
            if outcome == "committed":
                for (group, partition), offset in transaction.offsets.items():
                    self.groups[group].offsets[partition] = offset
            self.changed.notify_all()


class EmbeddedReader:
    def __init__(self, cluster: EmbeddedCluster) -> None:
        self._cluster = cluster
        self._positions: dict[Partition, int] = {}
        self._paused: set[Partition] = set()

    def seek(self, partition: Partition, offset: int) -> None:
        self._positions[partition] = offset
        self._paused.discard(partition)

    def drop(self, partition: Partition) -> None:
        del self._positions[partition]

    def pause(self, partition: Partition, paused: bool) -> None:
        (self._paused.add if paused else self._paused.discard)(partition)

    def poll(self, timeout: float, limit: int) -> dict[Partition, list[Record]]:
        with self._cluster.changed:
            return self._cluster.changed.wait_for(lambda: self._read(limit), timeout)

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        self._positions.clear()

    def _read(self, limit: int) -> dict[Partition, list[Record]]:
        logs = {p: self._cluster.log(p) for p in self._positions if p not in self._paused}
        for partition, log in logs.items():
            if not log.start <= self._positions[partition] <= log.end:
                raise OffsetOutOfRange(f"{partition} has no offset {self._positions[partition]}")
        found = {}
        for partition, log in logs.items():
            # Each goes to the back of the line, so that none is starved.
            records, self._positions[partition] = log.read(self._positions.pop(partition), limit)
            if records:
                found[partition] = records
            if not (limit := limit - len(records)):
                break
        return found


class EmbeddedMember:
    def __init__(self, cluster: EmbeddedCluster, group: Group, topic: str, member_id: int) -> None:
        self._cluster, self._group, self._topic, self._id = cluster, group, topic, member_id

    def poll(self, timeout: float) -> Assignment | None:
        partitions = partitions_of(self._cluster.topics([self._topic]))
        with self._cluster.changed:
            if self._group.rebalancing:
                self._cluster.changed.notify_all()
            return self._cluster.changed.wait_for(
                lambda: self._group.join(self._id, partitions), timeout
            )

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed] | None:
        with self._cluster.changed:
            pending = {key for each in self._cluster.open_transactions for key in each.offsets}
            if any((self._group.name, partition) in pending for partition in partitions):
                return None
            return {p: self._group.offsets[p] for p in partitions if p in self._group.offsets}

    def close(self) -> None:
        with self._cluster.changed:
            self._group.leave(self._id)
            self._cluster.changed.notify_all()


class EmbeddedProducer:
    def __init__(self, cluster: EmbeddedCluster) -> None:
        self._cluster = cluster
        self._transaction: Transaction | None = None
        self._closed = False

    def begin(self) -> None:
        with self._cluster.changed:
            self._check()
            self._transaction = Transaction()
            self._cluster.open_transactions.append(self._transaction)

    def send(
        self,
        topic: str,
        messages: Iterable[Message],
        partition: int | None = None,
        headers: Headers = (),
        timestamp: int | None = None,
    ) -> None:
        stamp = int(time.time() * 1000) if timestamp is None else timestamp
        with self._cluster.changed:
            self._check()
            self._cluster.log(Partition(topic, partition or 0))
            stored = self._cluster.stored[topic]
            limit = int(stored.config["max.message.bytes"])
            for key, value in messages:
                if len(key or b"") + len(value or b"") > limit:
                    raise UserError(f"a record is larger than max.message.bytes of {topic}")
                by_key = partition is None
                number = partition_for_key(key or b"", len(stored.logs)) if by_key else partition
                stored.logs[number or 0].append(stamp, key, value, self._transaction, headers)
            self._cluster.changed.notify_all()

    def send_offsets(self, offsets: Mapping[Partition, Committed], owner: Assignment) -> None:
        group, member, generation = owner.ticket
        with self._cluster.changed:
            self._check()
            if not self._cluster.groups[group].accepts(member, generation):
                raise BrokerError("the group has moved on to another generation")
            assert self._transaction
            self._transaction.offsets |= {(group, p): at for p, at in offsets.items()}

    def commit(self) -> None:
        with self._cluster.changed:
            self._check()
            assert self._transaction
            self._cluster.end(self._transaction, "committed")
            self._transaction = None

    def flush(self) -> None:
        self._check()

    def close(self) -> None:
        self._closed = True
        if self._transaction:
            self._cluster.end(self._transaction, "aborted")

    def _check(self) -> None:
        if self._closed or (self._transaction and self._transaction.outcome != "open"):
            raise BrokerError("the producer has been fenced")
