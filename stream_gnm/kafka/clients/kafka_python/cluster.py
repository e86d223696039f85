"""Connecting with kafka-python, and what its admin client is asked."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.range import RangePartitionAssignor

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.clients import faults
from stream_gnm.kafka.clients.kafka_python.config import (
    REQUEST_MS,
    Complaints,
    Configuration,
    translated,
)
from stream_gnm.kafka.clients.kafka_python.consumers import KafkaPythonMember, KafkaPythonReader
from stream_gnm.kafka.clients.kafka_python.producer import KafkaPythonProducer
from stream_gnm.kafka.protocols import (
    BATCH_BYTES,
    MAX_RECORD_BYTES,
    REQUEST_SECONDS,
    SESSION_SECONDS,
    TRANSACTION_SECONDS,
    BrokerError,
    Partition,
    Topic,
)
from stream_gnm.kafka.settings import KafkaSettings

_LATEST, _EARLIEST = -1, -2
_CONSUMER = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
}


class KafkaPythonCluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._config = Configuration(settings)
        self._compression = None if settings.compression == "none" else settings.compression
        self._batch_bytes = BATCH_BYTES
        complaints = Complaints()
        # A short try first, since the client goes on retrying even a wrong password.
        for share in (0.1, 0.9):
            with suppress(BrokerError):
                self._admin = self._config.make(
                    KafkaAdminClient, bootstrap_timeout_ms=share * REQUEST_SECONDS * 1000
                )
                return
            for complaint in complaints.recent:
                if refusal := faults.refusal(settings, complaint):
                    raise refusal
            # The client drops the broker's reason when it arrives together with the hang-up.
            hung_up = any("socket disconnected" in complaint for complaint in complaints.recent)
            if hung_up and settings.security_protocol == "SASL_SSL":
                raise UserError(
                    f"Kafka at {settings.bootstrap} refused the {faults.credentials(settings)}, "
                    f"or does not offer SASL {settings.login_mechanism}"
                )
        raise faults.unreachable(settings)

    def reader(self) -> KafkaPythonReader:
        fetching = {"fetch_max_wait_ms": 100, "fetch_max_bytes": 8 << 20}
        return KafkaPythonReader(self._config.make(KafkaConsumer, **_CONSUMER, **fetching))

    def member(self, group: str, topic: str, patience: float) -> KafkaPythonMember:
        consumer = self._config.make(
            KafkaConsumer,
            **_CONSUMER,
            group_id=group,
            session_timeout_ms=int(SESSION_SECONDS * 1000),
            max_poll_interval_ms=int(patience * 1000),
            heartbeat_interval_ms=500,
            partition_assignment_strategy=[RangePartitionAssignor],
        )
        return KafkaPythonMember(consumer, group, topic)

    def producer(self, transactional_id: str | None = None) -> KafkaPythonProducer:
        client = self._config.make(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(TRANSACTION_SECONDS * 1000),
            compression_type=self._compression,
            batch_size=self._batch_bytes,
            linger_ms=1000,  # every send is followed by a flush
            max_request_size=MAX_RECORD_BYTES,
            max_block_ms=REQUEST_MS,
        )
        return KafkaPythonProducer(client, transactional_id)

    def limit_batches(self, size: int) -> None:
        self._batch_bytes = min(size, BATCH_BYTES)

    def topic_names(self) -> list[str]:
        with translated("list the topics"):
            return self._admin.list_topics()

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        with translated("look up topics"):
            described = self._admin.describe_topics(list(names)) if names else []
        found = {}
        for topic in described:
            if not (code := topic["error_code"]):
                found[topic["name"]] = Topic(len(topic["partitions"]), _hex(topic.get("topic_id")))
            elif code != faults.UNKNOWN_TOPIC:
                raise faults.fault(code, f"look up {topic['name']}", errors.for_code(code).__name__)
        return found

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], dry_run: bool = False
    ) -> None:
        asked = {name: {"num_partitions": partitions, "configs": dict(config)}}
        with translated(f"create {name}"):
            # Its own errors quote the whole request, and bury the broker's reason.
            answer = self._admin.create_topics(asked, validate_only=dry_run, raise_errors=False)
            (topic,) = answer["topics"]
            if (code := topic["error_code"]) not in (0, faults.TOPIC_ALREADY_EXISTS):
                reason = topic.get("error_message") or errors.for_code(code).__name__
                raise faults.creation_fault(code, name, reason)
            if not (code or dry_run):
                self._admin.wait_for_topics([name])

    def topic_config(self, name: str) -> dict[str, str]:
        doing = f"read the settings of {name}"
        with translated(doing):
            described = self._admin.describe_configs([ConfigResource("topic", name)], False, "all")
        if not (entries := described["topic"][name]):  # the client drops the error's code
            raise faults.fault(faults.TOPIC_DENIED if self.topics([name]) else None, doing, "gone")
        return {key: entry["value"] for key, entry in entries.items()}

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _EARLIEST, stable=False)

    def end_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, int]:
        return self._offsets(partitions, _LATEST, stable)

    def offsets_at(self, partitions: Collection[Partition], timestamp: int) -> dict[Partition, int]:
        ends = self.end_offsets(partitions)
        found = self._offsets(partitions, timestamp, stable=True)
        return {partition: ends[partition] if at < 0 else at for partition, at in found.items()}

    def close(self) -> None:
        self._admin.close()

    def _offsets(
        self, partitions: Collection[Partition], when: int, stable: bool
    ) -> dict[Partition, int]:
        asked = {TopicPartition(*partition): when for partition in partitions}
        with translated(f"look up offsets in {_names(partitions)}"):
            isolation = "read_committed" if stable else "read_uncommitted"
            found = self._admin.list_partition_offsets(asked, isolation)
        return {Partition(*partition): at.offset for partition, at in found.items()}


def _names(partitions: Collection[Partition]) -> str:
    return ", ".join(sorted({partition.topic for partition in partitions}))


def _hex(topic_id: object) -> str:
    return str(topic_id or "").replace("-", "")
