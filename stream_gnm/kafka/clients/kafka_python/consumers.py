"""The reader and the group member, each on a consumer of kafka-python."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    TopicPartition,
    errors,
)

from stream_gnm.kafka.clients.kafka_python import internals
from stream_gnm.kafka.clients.kafka_python.config import (
    REQUEST_MS,
    translated,
)
from stream_gnm.kafka.protocols import Assignment, Committed, Partition, Record


class KafkaPythonReader:
    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer
        self._open: set[TopicPartition] = set()

    def seek(self, partition: Partition, offset: int) -> None:
        self._open.add(own := TopicPartition(*partition))
        self._consumer.assign(list(self._open))
        self._consumer.seek(own, offset)
        self._consumer.resume(own)

    def drop(self, partition: Partition) -> None:
        self._open.discard(TopicPartition(*partition))
        self._consumer.assign(list(self._open))

    def pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(TopicPartition(*partition))

    def poll(self, timeout: float, limit: int) -> dict[Partition, list[Record]]:
        with translated("read"):
            fetched = self._consumer.poll(timeout * 1000, limit)
        return {
            Partition(*partition): [
                Record(r.offset, r.timestamp, r.key, r.value, r.headers) for r in records
            ]
            for partition, records in fetched.items()
        }

    def position(self, partition: Partition) -> int:
        return internals.position(self._consumer, partition)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class KafkaPythonMember(ConsumerRebalanceListener):
    def __init__(self, consumer: KafkaConsumer, group: str, topic: str) -> None:
        self._consumer, self._group = consumer, group
        self._assignment: Assignment | None = None
        consumer.subscribe([topic], listener=self)
        with translated(f"look up {topic}"):
            consumer.topics()  # or the first assignment would be empty, and need a second

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # Taken now: once expelled, the client resets to a generation that the broker never fences.
        ticket = self._consumer.group_metadata()
        if ticket.generation_id > 0:
            self._assignment = Assignment(frozenset(Partition(*p) for p in assigned), ticket)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._assignment = None

    def poll(self, timeout: float) -> Assignment | None:
        # A join that ends between two polls is started again, so this one waits for it.
        with translated(f"join the group {self._group}"):
            joined = internals.join(self._consumer, timeout * 1000)
        return self._assignment if joined else None

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed] | None:
        asked = [TopicPartition(*partition) for partition in partitions]
        with translated(f"read the offsets of {self._group}"):
            try:
                found = internals.committed(self._consumer, asked, REQUEST_MS)
            except errors.UnstableOffsetCommitError:
                return None
        return {Partition(*p): Committed(at.offset, at.metadata or "") for p, at in found.items()}

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=2000)
