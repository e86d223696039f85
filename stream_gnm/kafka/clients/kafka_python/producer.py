"""Writing with kafka-python."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from kafka import (
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from stream_gnm.kafka.clients.kafka_python import internals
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
    def __init__(self, client: KafkaProducer, transactional_id: str | None) -> None:
        self._client = client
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
                    if self._in_transaction:
                        place = TopicPartition(topic, number)
                        following = internals.top_up(self._client, place, rest, listed, stamp)
                    else:
                        following = next(rest, None)

    def send_offsets(self, offsets: Mapping[Partition, Committed], owner: Assignment) -> None:
        own = {TopicPartition(*p): OffsetAndMetadata(*at) for p, at in offsets.items()}
        with translated("commit offsets"):
            internals.send_offsets(self._client, own, owner.ticket, REQUEST_MS)

    def commit(self) -> None:
        self.flush()
        with translated("commit"):
            internals.commit(self._client, REQUEST_MS)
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
                internals.abort(self._client, 2000)
        self._in_transaction = False
        internals.force_close(self._client)
