"""Writing with confluent-kafka."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from confluent_kafka import (
    KafkaError,
    Producer,
    TopicPartition,
)

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.clients import faults
from stream_gnm.kafka.clients.confluent.config import fault_of, translated
from stream_gnm.kafka.protocols import (
    REQUEST_SECONDS,
    Assignment,
    BrokerError,
    Committed,
    Headers,
    Message,
    Partition,
)


class ConfluentProducer:
    def __init__(self, client: Producer, failures: list[tuple[KafkaError, str]]) -> None:
        self._client, self._failures = client, failures
        self._in_transaction = False

    def begin(self) -> None:
        with translated("begin a transaction"):
            self._client.begin_transaction()
        self._in_transaction = True

    def send(
        self,
        topic: str,
        messages: Iterable[Message],
        partition: int | None = None,
        headers: Headers = (),
        timestamp: int | None = None,
    ) -> None:
        produce = self._client.produce
        given = {"partition": partition, "timestamp": timestamp, "headers": list(headers) or None}
        options: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        with translated(f"write to {topic}"):
            for key, value in messages:
                try:
                    produce(topic, value, key, **options)
                except BufferError:
                    self.flush()
                    produce(topic, value, key, **options)

    def send_offsets(self, offsets: Mapping[Partition, Committed], owner: Assignment) -> None:
        own = [TopicPartition(*partition, *at) for partition, at in offsets.items()]
        try:
            with translated("commit offsets"):
                self._client.send_offsets_to_transaction(own, owner.ticket, REQUEST_SECONDS)
        finally:
            self._raise_failure()

    def commit(self) -> None:
        self.flush()
        with translated("commit"):
            self._client.commit_transaction(REQUEST_SECONDS)
        self._in_transaction = False

    def flush(self) -> None:
        with translated("write"):
            unsent = self._client.flush(REQUEST_SECONDS)
        self._raise_failure()
        if unsent:
            raise faults.fault(None, "write", "the broker did not answer")

    def close(self) -> None:
        with suppress(BrokerError, UserError), translated("abort"):
            self._client.purge(blocking=False)
            if self._in_transaction:
                self._client.abort_transaction(2)
        self._in_transaction = False

    def _raise_failure(self) -> None:
        with suppress(BrokerError, UserError), translated("write"):
            self._client.poll(0)
        if self._failures:
            error, topic = max(self._failures, key=lambda failure: failure[0].code())
            raise fault_of(error, f"write to {topic}")
