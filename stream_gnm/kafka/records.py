"""What a group keeps in its own topics. A record is "GNM", a version byte, then MessagePack.

A field may be added with a default. Any other change needs a new version, and this one must
still be read.
"""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import SeriesInfo

VERSION = 1
_MAGIC = b"GNM"

Stored = TypeVar("Stored")


class CorruptRecord(UserError):
    """A record in one of the group's own topics that stream-gnm did not write."""


class Routed(Struct, tag="readings"):
    """Readings that the router sends to one partition. With none, it only tells the time."""

    clock: int  # milliseconds since 1970, by the input records' timestamps
    produced: int = 0  # the timestamp of the oldest of those records
    series: list[str] = []
    micros: bytes = b""  # little-endian int64
    values: bytes = b""  # little-endian float64
    info: dict[str, SeriesInfo] = {}


class Seed(Struct, tag="seed"):
    """A model that `warm` has taught, on its way to the worker that owns the series."""

    series: str
    readings: int
    state: bytes


class Checkpoint(Struct, tag="checkpoint"):
    """One series, under its name. It has no state between its admission and its first save."""

    next_offset: int  # in the source: the first that `state` has not seen
    readings: int = 0
    heard: int = 0  # the partition's clock, rounded up, at the last reading; 0 if only warmed
    thinning: int = 0  # what `publish_every` remembers
    state: bytes = b""


class Progress(Struct, tag="progress"):
    """How far one partition has come."""

    source_id: str
    state_id: str
    partitions: int
    offset: int  # all before it has been published
    replay_offset: int  # the oldest that an unsaved series needs
    clock: int = 0  # at `offset`
    replay_clock: int = 0
    resumed: int = 0  # the clock when the whole feed last came back from a long pause
    skipped: list[tuple[int, int]] = []  # ranges of offsets that an operator jumped over


class RouterProgress(Struct, tag="router"):
    """How far the router has come."""

    partitions: int  # of the routed topic
    clock: int = 0
    topic_ids: dict[str, str] = {}
    offsets: dict[str, list[int]] = {}  # by topic, for each partition


def pack(record: Struct) -> bytes:
    return _MAGIC + bytes([VERSION]) + msgspec.msgpack.encode(record)


def unpack(data: bytes | None, kind: type[Stored] | Any, where: object) -> Stored:
    if not data or len(data) < 5 or not data.startswith(_MAGIC):
        raise CorruptRecord(f"{where} is corrupt")
    if data[3] > VERSION:
        raise UserError(f"{where} was written by a newer stream-gnm; upgrade this worker")
    try:
        return msgspec.msgpack.decode(memoryview(data)[4:], type=kind)
    except ValueError:
        raise CorruptRecord(f"{where} is corrupt") from None
