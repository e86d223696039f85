"""What is stored of a series. A record is "GNM", a version byte, then MessagePack.

A field may be added with a default. If an earlier release would do harm by ignoring it, raise the
version, which stops that release. Every earlier version must still be read.
"""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Alert
from stream_gnm.runtime.batch import Position

VERSION = 2
_MAGIC = b"GNM"

Stored = TypeVar("Stored")


class CorruptRecord(UserError):
    """A record in the place of one of stream-gnm's own, which it did not write."""


class Seed(Struct, tag="seed"):
    """A model that `warm` has taught, on its way to the worker that owns the series."""

    series: str
    readings: int
    state: bytes


class Checkpoint(Struct, tag="checkpoint"):
    """One series, under its name. It has no state between its admission and its first save."""

    next_offset: int  # in the source: the first record that `state` has not seen whole
    next_reading: int = 0  # how many of that record's readings it has seen
    readings: int = 0
    admitted: int = 0  # the time of its first record, or at which it was last warmed
    heard: int = 0  # the time of its last record, rounded up; 0 if only warmed
    longest_pause: int = 0  # between two of its records
    thinning: int = 0  # what `publish_every` remembers
    firing: list[Alert] = field(default_factory=list)  # the open episodes in `state`
    state: bytes = b""

    @property
    def next_position(self) -> Position:
        return Position(self.next_offset, self.next_reading)


class Announced(Struct, tag="announced"):
    """The episodes of one series that readers have seen begin and not end."""

    firing: list[Alert]


class Pauses(Struct):
    """When the whole feed has been quiet, as one shard saw it."""

    now: int = 0  # its watermark
    last: tuple[int, int] = (0, 0)  # the ends of the latest that was more than a moment
    # For each limit on idleness, the end of the latest pause of over half of it.
    resumed: dict[int, int] = {}


def pack(record: Struct) -> bytes:
    body = msgspec.msgpack.encode(record, enc_hook=lambda number: number.item())
    return _MAGIC + bytes([VERSION]) + body


def unpack(data: bytes | None, kind: type[Stored] | Any, where: object) -> Stored:
    if not data or len(data) < 5 or not data.startswith(_MAGIC):
        raise CorruptRecord(f"{where} is corrupt")
    if data[3] > VERSION:
        raise UserError(f"{where} was written by a newer stream-gnm; upgrade this worker")
    try:
        return msgspec.msgpack.decode(memoryview(data)[4:], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CorruptRecord(f"{where} is corrupt") from None
