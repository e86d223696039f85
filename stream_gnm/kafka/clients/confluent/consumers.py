"""The reader and the group member, each on a consumer of confluent-kafka."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import call
from typing import Any

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from stream_gnm.kafka.clients.confluent.config import fault_of, translated
from stream_gnm.kafka.protocols import Assignment, Committed, Headers, Partition, Record

Lookup = Callable[[str, Collection[Partition]], dict[Partition, Committed] | None]


class ConfluentReader:
    """Keeps the positions itself, and pauses a partition by letting go of it."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._positions: dict[Partition, int] = {}
        self._fetching: set[Partition] = set()
        self._failure: KafkaError | None = None

    def seek(self, partition: Partition, offset: int) -> None:
        self.pause(partition, True)
        self._positions[partition] = offset
        self.pause(partition, False)

    def drop(self, partition: Partition) -> None:
        self.pause(partition, True)
        del self._positions[partition]

    def pause(self, partition: Partition, paused: bool) -> None:
        if paused and partition in self._fetching:
            self._fetching.remove(partition)
            self._consumer.incremental_unassign([TopicPartition(*partition)])
        elif not paused and partition not in self._fetching:
            self._fetching.add(partition)
            at = TopicPartition(*partition, self._positions[partition])
            self._consumer.incremental_assign([at])

    def poll(self, timeout: float, limit: int) -> dict[Partition, list[Record]]:
        if failure := self._failure:
            self._failure = None
            raise fault_of(failure, "read")
        with translated("read"):
            messages: list[Any] = self._consumer.consume(1, timeout)
            if messages and limit > 1:
                messages += self._consumer.consume(limit - 1, 0)
        found: dict[tuple[Any, Any], list[Record]] = {}
        ends: dict[tuple[Any, Any], int] = {}
        for message in messages:
            place = message.topic(), message.partition()
            if (error := message.error()) is None:
                found.setdefault(place, []).append(
                    Record(
                        message.offset(),
                        message.timestamp()[1],
                        message.key(),
                        message.value(),
                        _headers(message),
                    )
                )
            elif error.code() == KafkaError._PARTITION_EOF:
                ends[place] = message.offset()
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # to a group never joined
                self._failure = error  # for the next poll, so that these records are not lost
        reached = [(place, records[-1].offset + 1) for place, records in found.items()]
        for place, offset in [*reached, *ends.items()]:
            partition = Partition(*place)
            self._positions[partition] = max(self._positions[partition], offset)
        return {Partition(*place): records for place, records in found.items()}

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close()


def _headers(message: Any) -> Headers | None:
    # A name that is not UTF-8 leaves an error set but not raised, which `call` checks for.
    try:
        return call(message.headers)
    except (SystemError, UnicodeDecodeError):
        return None


class ConfluentMember:
    def __init__(self, consumer: Consumer, committed: Lookup, group: str, topic: str) -> None:
        self._consumer, self._group = consumer, group
        self._committed = committed
        self._assignment: Assignment | None = None
        consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        consumer.assign([TopicPartition(p.topic, p.partition, OFFSET_END) for p in given])
        consumer.pause(given)
        partitions = frozenset(Partition(p.topic, p.partition) for p in given)
        self._assignment = Assignment(partitions, consumer.consumer_group_metadata())

    def _revoked(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        self._assignment = None

    def poll(self, timeout: float) -> Assignment | None:
        doing, deadline = f"join the group {self._group}", time.monotonic() + timeout
        while True:
            with translated(doing):
                message = self._consumer.poll(0 if self._assignment else 0.02)
            if message is not None and (error := message.error()):
                raise fault_of(error, doing)
            if self._assignment or time.monotonic() > deadline:
                return self._assignment

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed] | None:
        return self._committed(self._group, partitions)

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()
