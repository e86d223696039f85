"""Writing with kafka-python."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from kafka import (
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from stream_gnm.kafka.clients.kafka_python.config import (
    REQUEST_MS,
    translated,
)
from stream_gnm.kafka.protocols import (
    REQUEST_SECONDS,
    Assignment,
    Committed,
    Headers,
    Message,
    Partition,
    partition_for_key,
)


class KafkaPythonProducer:
    """The client's own calls on a transaction wait for ever, so these wait on its manager."""

    def __init__(self, client: KafkaProducer, transactional_id: str | None) -> None:
        self._client = client
        self._manager = client._transaction_manager
        self._in_transaction = False
        self._unconfirmed: list[Any] = []
        if transactional_id:
            try:
                with translated(f"take the transactional id {transactional_id}"):
                    client.init_transactions()
            except Exception:
                self.close()
                raise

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
        listed, queues = list(headers), defaultdict[int, list[Message]](list)
        stamp = int(time.time() * 1000) if timestamp is None else timestamp
        with translated(f"write to {topic}"):
            count = len(self._client.partitions_for(topic))
            for message in messages:
                key = message[0] or b""
                number = partition_for_key(key, count) if partition is None else partition
                queues[number].append(message)
            for number, queue in queues.items():
                rest = iter(queue)
                following = next(rest, None)
                while following:
                    sent = self._client.send(
                        topic, following[1], following[0], listed, number, stamp
                    )
                    self._unconfirmed.append(sent)
                    following = self._top_up(TopicPartition(topic, number), rest, listed, stamp)

    def _top_up(
        self, partition: TopicPartition, rest: Iterator[Message], headers: Headers, stamp: int
    ) -> Message | None:
        """Fill the batch that `send` has opened, and return the first message that is left.

        That spares each record a future, which costs more than its forecast. A transaction needs
        none, since it fails with any of its batches.
        """
        accumulator = self._client._accumulator
        with accumulator._tp_lock(partition):
            if not (self._in_transaction and (batches := accumulator._batches[partition])):
                return next(rest, None)
            append = batches[-1].records.append
            return next((each for each in rest if append(stamp, *each, headers) is None), None)

    def send_offsets(self, offsets: Mapping[Partition, Committed], owner: Assignment) -> None:
        own = {TopicPartition(*p): OffsetAndMetadata(*at) for p, at in offsets.items()}
        with translated("commit offsets"):
            self._wait(self._manager.send_offsets_to_transaction(own, owner.ticket))

    def commit(self) -> None:
        self.flush()
        with translated("commit"):
            self._wait(self._manager.begin_commit())
        self._in_transaction = False

    def flush(self) -> None:
        futures, self._unconfirmed = self._unconfirmed, []
        with translated("write"):
            self._client.flush(REQUEST_SECONDS)
            for future in futures:
                if not future.succeeded():
                    future.get(REQUEST_SECONDS)

    def close(self) -> None:
        with suppress(errors.KafkaError):
            if self._in_transaction:
                self._wait(self._manager.begin_abort(), 2000)
        self._in_transaction = False
        # `close()` gives up, and leaves its thread running, if anything is still unsent.
        self._client._sender.force_close()
        self._client._closed = True
        self._client._unregister_cleanup()

    def _wait(self, result: Any, timeout_ms: int = REQUEST_MS) -> None:
        self._client._sender.wakeup()
        if not result.wait(timeout_ms):
            raise errors.KafkaTimeoutError("the broker did not answer")
