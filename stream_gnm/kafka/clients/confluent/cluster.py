"""Connecting with confluent-kafka, and what its admin client is asked."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.clients import faults
from stream_gnm.kafka.clients.confluent.config import connection, translated
from stream_gnm.kafka.clients.confluent.consumers import ConfluentMember, ConfluentReader
from stream_gnm.kafka.clients.confluent.producer import ConfluentProducer
from stream_gnm.kafka.protocols import (
    BATCH_BYTES,
    MAX_RECORD_BYTES,
    REQUEST_SECONDS,
    SESSION_SECONDS,
    TRANSACTION_SECONDS,
    BrokerError,
    Committed,
    Partition,
    Topic,
)
from stream_gnm.kafka.settings import KafkaSettings

_SILENT = logging.Logger("librdkafka", logging.CRITICAL + 1)  # its errors are raised as well
_CONSUMER = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
}


class ConfluentCluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._connection = settings, connection(settings)
        self._batch_bytes = BATCH_BYTES
        complaints: list[str] = []
        self._admin = self._make(AdminClient, {"error_cb": lambda e: complaints.append(e.str())})
        deadline = time.monotonic() + REQUEST_SECONDS
        while time.monotonic() < deadline:
            with suppress(KafkaException):
                self._admin.describe_cluster(request_timeout=REQUEST_SECONDS / 10).result()
                return
            self._admin.poll(0)
            for complaint in complaints:
                if refusal := faults.refusal(settings, complaint):
                    raise refusal
        raise faults.unreachable(settings)

    def _make(self, client: Any, own: dict[str, Any]) -> Any:
        config = self._connection | own | self._settings.client
        try:
            return client(config | {"allow.auto.create.topics": False}, logger=_SILENT)
        except KafkaException as error:
            raise UserError(f"confluent-kafka refuses a setting: {error.args[0].str()}") from None

    def reader(self) -> ConfluentReader:
        own = {
            "group.id": self._settings.group or "stream-gnm",  # required, and never joined
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            "fetch.max.bytes": 8 << 20,
            "queued.max.messages.kbytes": 16 << 10,
        }
        return ConfluentReader(self._make(Consumer, _CONSUMER | own))

    def member(self, group: str, topic: str, patience: float) -> ConfluentMember:
        own = {
            "group.id": group,
            "session.timeout.ms": int(SESSION_SECONDS * 1000),
            "max.poll.interval.ms": int(patience * 1000),
            "heartbeat.interval.ms": 500,
            "partition.assignment.strategy": "range",
        }
        return ConfluentMember(self._make(Consumer, _CONSUMER | own), self._committed, group, topic)

    def producer(self, transactional_id: str | None = None) -> ConfluentProducer:
        own = {
            "enable.idempotence": True,
            "partitioner": "murmur2",
            "compression.type": self._settings.compression,
            "compression.level": 1,
            "batch.size": self._batch_bytes,
            "linger.ms": 100,  # every send is followed by a flush
            "message.max.bytes": MAX_RECORD_BYTES,
            "queue.buffering.max.kbytes": 64 << 10,
        }
        if transactional_id:
            own["transactional.id"] = transactional_id
            own["transaction.timeout.ms"] = int(TRANSACTION_SECONDS * 1000)
        failures: list[tuple[KafkaError, str]] = []
        own["delivery.report.only.error"] = True
        own["on_delivery"] = lambda error, sent: failures.append((error, sent.topic()))
        client = self._make(Producer, own)
        if transactional_id:
            with translated(f"take the transactional id {transactional_id}"):
                client.init_transactions(REQUEST_SECONDS)
        return ConfluentProducer(client, failures)

    def limit_batches(self, size: int) -> None:
        self._batch_bytes = min(size, BATCH_BYTES)

    def topic_names(self) -> list[str]:
        with self._asking("list the topics"):
            return list(self._admin.list_topics(timeout=REQUEST_SECONDS).topics)

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        if not names:
            return {}
        self._admin.poll(0)  # or its errors would pile up unread
        asked, found = TopicCollection(list(names)), {}
        for name, future in self._admin.describe_topics(asked, request_timeout=5).items():
            with self._asking(f"look up {name}", ignore=faults.UNKNOWN_TOPIC):
                topic = future.result()
                halves = (
                    topic.topic_id.get_most_significant_bits(),
                    topic.topic_id.get_least_significant_bits(),
                )
                digits = "".join(f"{half % 2**64:016x}" for half in halves)
                found[name] = Topic(len(topic.partitions), digits if any(halves) else "")
        return found

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], dry_run: bool = False
    ) -> None:
        topic = NewTopic(name, partitions, config=dict(config))
        with self._asking(f"create {name}"):
            futures = self._admin.create_topics(
                [topic], request_timeout=REQUEST_SECONDS, validate_only=dry_run
            )
            try:
                futures[name].result()
            except KafkaException as failure:
                if (error := failure.args[0]).code() != faults.TOPIC_ALREADY_EXISTS:
                    raise faults.creation_fault(error.code(), name, error.str()) from None

    def topic_config(self, name: str) -> dict[str, str]:
        resource = ConfigResource("topic", name)
        with self._asking(f"read the settings of {name}"):
            futures = self._admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
            return {key: entry.value for key, entry in futures[resource].result().items()}

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest(), stable=False)

    def end_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.latest(), stable)

    def offsets_at(self, partitions: Collection[Partition], timestamp: int) -> dict[Partition, int]:
        ends = self.end_offsets(partitions)
        found = self._offsets(partitions, OffsetSpec.for_timestamp(timestamp), stable=True)
        return {partition: ends[partition] if at < 0 else at for partition, at in found.items()}

    def _committed(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, Committed] | None:
        if not partitions:
            return {}
        asked = ConsumerGroupTopicPartitions(group, [TopicPartition(*p) for p in partitions])
        with self._asking(f"read the offsets of {group}", faults.UNSTABLE_OFFSET_COMMIT):
            futures = self._admin.list_consumer_group_offsets(
                [asked], require_stable=True, request_timeout=REQUEST_SECONDS
            )
            found = futures[group].result().topic_partitions
            for error in filter(None, (each.error for each in found)):
                raise KafkaException(error)
            return {
                Partition(at.topic, at.partition): Committed(at.offset, at.metadata or "")
                for at in found
                if at.offset >= 0
            }
        return None

    def close(self) -> None:
        self._admin.poll(0)

    @contextmanager
    def _asking(self, doing: str, ignore: int | None = None) -> Iterator[None]:
        try:
            with translated(doing, ignore):
                yield
        except BrokerError:
            # After a restart of the broker, an admin client may wait for ever on its old self.
            self._admin = self._make(AdminClient, {})
            raise

    def _offsets(
        self, partitions: Collection[Partition], when: Any, stable: bool
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        with self._asking("look up offsets"):
            futures = self._admin.list_offsets(
                {TopicPartition(*partition): when for partition in partitions},
                isolation_level=IsolationLevel["READ_COMMITTED" if stable else "READ_UNCOMMITTED"],
                request_timeout=REQUEST_SECONDS,
            )
            return {Partition(p.topic, p.partition): f.result().offset for p, f in futures.items()}
