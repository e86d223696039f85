"""All that stream-gnm asks of Kafka. Both clients and the embedded log implement it.

Any call may raise `BrokerError`, which is worth another try, or `UserError`, which is not.
"""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

from stream_gnm.core.errors import UserError
from stream_gnm.formats.confluent import Headers

MAX_RECORD_BYTES = 16 << 20
BATCH_BYTES = 512 << 10  # of records in one batch, unless a topic has less room
REQUEST_SECONDS = 10.0
TRANSACTION_SECONDS = 10.0
SESSION_SECONDS = 6.0  # the least that a broker allows by default

Result = TypeVar("Result")


class BrokerError(Exception):
    """The broker did not answer, or refused for a reason that will pass."""


class OffsetOutOfRange(BrokerError):
    """A reader's position is no longer in the log. It must seek again."""


class TopicRefused(UserError):
    """The broker will not create a topic with these settings."""

    def __init__(self, topic: str, reason: str) -> None:
        super().__init__(f"cannot create {topic}, so create it yourself. The broker says: {reason}")
        self.reason = reason


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Record(NamedTuple):
    offset: int
    timestamp: int  # milliseconds since 1970
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None


class Topic(NamedTuple):
    partitions: int
    id: str  # differs once a topic is deleted and made again


class Committed(NamedTuple):
    offset: int
    note: str = ""  # Kafka's offset metadata; its own tools leave it empty


Message = tuple[bytes | None, bytes | None]  # key and value


@dataclass(frozen=True, eq=False)
class Assignment:
    """A member's partitions in one generation of its group."""

    partitions: frozenset[Partition]
    ticket: Any  # proves the generation to the broker, which refuses commits from an older one


class Reader(Protocol):
    """Reads committed records from partitions of its own choice, outside any group."""

    def seek(self, partition: Partition, offset: int) -> None:
        """Start reading a partition, or go on from elsewhere. Ends a pause."""

    def drop(self, partition: Partition) -> None:
        """Stop reading a partition."""

    def pause(self, partition: Partition, paused: bool) -> None: ...

    def poll(self, timeout: float, limit: int) -> dict[Partition, list[Record]]:
        """Up to `limit` records, waiting at most `timeout` seconds for the first."""

    def position(self, partition: Partition) -> int:
        """The offset below which all has been delivered. It also passes transaction markers."""

    def close(self) -> None: ...


class Member(Protocol):
    """A place in a consumer group. It is given partitions and reads nothing."""

    def poll(self, timeout: float) -> Assignment | None:
        """The same object for as long as the generation lasts, and None during a rebalance."""

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed] | None:
        """The offsets that the group has, or None while a transaction holds any of them open."""

    def close(self) -> None: ...


class Producer(Protocol):
    """Writes records. After any error it is good only for `close`."""

    def begin(self) -> None: ...

    def send(
        self,
        topic: str,
        messages: Iterable[Message],
        partition: int | None = None,
        headers: Headers = (),
        timestamp: int | None = None,
    ) -> None:
        """Queue messages, waiting for room. Keys choose partitions as in Java's client."""

    def send_offsets(self, offsets: Mapping[Partition, Committed], owner: Assignment) -> None: ...

    def commit(self) -> None: ...

    def flush(self) -> None:
        """Wait until the broker has all that was sent."""

    def close(self) -> None:
        """Try to abort an open transaction, and let go. Never raises."""


class Cluster(Protocol):
    """A connection to Kafka, and the maker of the other three."""

    def reader(self) -> Reader: ...

    def member(self, group: str, topic: str, patience: float) -> Member:
        """The group goes on without a member that has not polled for `patience` seconds."""

    def producer(self, transactional_id: str | None = None) -> Producer:
        """Taking an id fences its last holder, and settles the transaction that it left open."""

    def limit_batches(self, size: int) -> None:
        """Have later producers gather records into batches of at most this many bytes."""

    def topic_names(self) -> list[str]: ...

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the named topics that exist."""

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], dry_run: bool = False
    ) -> None:
        """Create a topic at the broker's default replication, unless it exists.

        Nothing else creates one. May raise `TopicRefused`, which is all that a dry run does.
        """

    def topic_config(self, name: str) -> dict[str, str]: ...

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    def end_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, int]:
        """Where the first open transaction begins or, if not `stable`, the high watermark."""

    def offsets_at(self, partitions: Collection[Partition], timestamp: int) -> dict[Partition, int]:
        """The first offset stamped at or after `timestamp`, or else the end."""

    def close(self) -> None: ...


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [Partition(name, n) for name, topic in topics.items() for n in range(topic.partitions)]


def partition_for_key(key: bytes, partitions: int) -> int:
    """The partition that Java's client would choose."""
    return _hash(key) % partitions


@lru_cache(1 << 18)
def _hash(key: bytes) -> int:
    from kafka.partitioner.default import murmur2

    return murmur2(key) & 0x7FFFFFFF


def patiently(call: Callable[[], Result]) -> Result:
    """Try a call for a while. For setting up, when a lasting fault should stop the program."""
    deadline = time.monotonic() + 2 * REQUEST_SECONDS
    while True:
        try:
            return call()
        except BrokerError as error:
            if time.monotonic() > deadline:
                raise UserError(f"Kafka is not ready: {error}") from None
            time.sleep(0.1)
