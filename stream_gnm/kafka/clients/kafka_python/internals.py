"""Every use of kafka-python's private names, each for a fault or a wait of its public calls."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import zstandard
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.record import default_records

from stream_gnm.kafka.protocols import Headers, Message

# The client has no setting for the level. On forecasts, 1 is both smaller and faster than its 3.
default_records.zstd_encode = partial(zstandard.compress, level=1)


class _AnyText(bytearray):
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _AnyText(found) if isinstance(index, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def _read_record(batch: Any, read: Any = default_records.DefaultRecordBatch._read_msg) -> Any:
    """A header whose name is not UTF-8 would stop its partition for good."""
    try:
        return read(batch)
    except UnicodeDecodeError:
        batch._buffer = _AnyText(batch._buffer)
        return read(batch)


default_records.DefaultRecordBatch._read_msg = _read_record


class _CompactedRecords(Fetcher.PartitionRecords):
    def _contains_abort_marker(self, batch: Any) -> bool:
        # The log cleaner empties a producer's last marker and keeps its batch (KAFKA-7467).
        return batch.records_count > 0 and super()._contains_abort_marker(batch)


def mend(client: Any) -> None:
    """Correct a new client of any kind, before it is told of a topic."""
    metadata = client._metadata if isinstance(client, KafkaProducer) else client._manager.cluster
    metadata.config["allow_auto_create_topics"] = False  # the setting of that name never gets here
    if isinstance(client, KafkaConsumer):
        client._fetcher.PartitionRecords = _CompactedRecords
        client._fetcher._net.run = partial(_run_and_let_go, client._fetcher._net.run)


def _run_and_let_go(run: Any, *arguments: Any, **options: Any) -> Any:
    """A poll that times out leaves a cycle of frames, which holds megabytes of fetched records."""
    try:
        return run(*arguments, **options)
    except errors.KafkaTimeoutError as error:
        error.__traceback__ = None
        raise errors.KafkaTimeoutError(*error.args) from None


def position(consumer: KafkaConsumer, partition: tuple[str, int]) -> int:
    """The consumer's own `position` would ask the broker to validate it."""
    return consumer._subscription.assignment[partition].position.offset


def join(consumer: KafkaConsumer, timeout_ms: float) -> bool:
    """Whether it is in the group. The consumer's own `poll` would also fetch."""
    return consumer._coordinator.poll(timeout_ms=timeout_ms)


def committed(
    consumer: KafkaConsumer, partitions: list[TopicPartition], timeout_ms: int
) -> dict[TopicPartition, OffsetAndMetadata]:
    """The consumer's own `committed` may answer from a request left in flight by another call."""
    coordinator = consumer._coordinator
    coordinator.ensure_coordinator_ready(timeout_ms=timeout_ms)
    return coordinator._net.run(coordinator._send_offset_fetch_request, partitions)


def top_up(
    producer: KafkaProducer,
    partition: TopicPartition,
    rest: Iterator[Message],
    headers: Headers,
    stamp: int,
) -> Message | None:
    """Fill the batch that `send` has opened, and return the first message that is left.

    That spares each record a future, which costs more than its forecast. Only a transaction can
    do without, since it fails with any of its batches.
    """
    accumulator = producer._accumulator
    with accumulator._tp_lock(partition):
        if not (batches := accumulator._batches[partition]):
            return next(rest, None)
        append = batches[-1].records.append
        return next((each for each in rest if append(stamp, *each, headers) is None), None)


def send_offsets(
    producer: KafkaProducer,
    offsets: Mapping[TopicPartition, OffsetAndMetadata],
    ticket: Any,
    timeout_ms: int,
) -> None:
    sent = producer._transaction_manager.send_offsets_to_transaction(offsets, ticket)
    _wait(producer, sent, timeout_ms)


def commit(producer: KafkaProducer, timeout_ms: int) -> None:
    _wait(producer, producer._transaction_manager.begin_commit(), timeout_ms)


def abort(producer: KafkaProducer, timeout_ms: int) -> None:
    _wait(producer, producer._transaction_manager.begin_abort(), timeout_ms)


def force_close(producer: KafkaProducer) -> None:
    """The producer's own `close` leaves its thread running if anything is still unsent."""
    producer._sender.force_close()
    producer._closed = True
    producer._unregister_cleanup()


def _wait(producer: KafkaProducer, result: Any, timeout_ms: int) -> None:
    """The producer's own calls on a transaction wait for ever."""
    producer._sender.wakeup()
    if not result.wait(timeout_ms):
        raise errors.KafkaTimeoutError("the broker did not answer")
