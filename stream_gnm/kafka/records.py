"""What a group keeps in its routed and progress topics, packed as `runtime/records.py` says."""

from msgspec import Struct

from stream_gnm.core.types import SeriesInfo
from stream_gnm.runtime.records import Pauses
from stream_gnm.runtime.watermark import Watermark


class Routed(Struct, tag="readings", rename={"watermark": "clock"}):
    """Readings that the router sends to one partition. With none, it only tells the time."""

    watermark: int
    claim: int = 0  # as in Watermark
    produced: int = 0  # the timestamp of the oldest input record behind them
    series: list[str] = []
    micros: bytes = b""  # little-endian int64
    values: bytes = b""  # little-endian float64
    info: dict[str, SeriesInfo] = {}
    heard: bytes = b""  # little-endian int64; if left out, all came in the watermark's tick
    starts: bytes = b""  # little-endian int64; left out unless the format gives them


class Progress(Struct, tag="progress", rename={"tick": "clock", "replay_tick": "replay_clock"}):
    """How far one partition has come. The fields that begin alike make a `Cursor`."""

    source_id: str
    state_id: str
    partitions: int
    offset: int  # all before it has been published
    replay_offset: int  # the oldest that an unsaved series needs
    reading: int = 0
    replay_reading: int = 0
    tick: int = 0
    replay_tick: int = 0
    watermark: Watermark = Watermark()
    replay_watermark: Watermark = Watermark()
    latest: int = 0  # the wall clock, which no record's time had been allowed to pass
    resumed: int = 0  # all that format 1 has of `pauses`
    pauses: Pauses | None = None
    skipped: list[tuple[int, int]] = []  # ranges of offsets whose loss an operator has accepted
    settings: dict[str, str] | None = None  # their digests, under which it was last worked on


class RouterProgress(Struct, tag="router", rename={"time": "clock"}):
    """How far the router has come."""

    partitions: int  # of the routed topic
    time: int = 0  # these three are its Watermark
    claim: int = 0
    support: int = 0
    behind: set[int] = set()  # routed partitions that have had readings since the tick began
    topic_ids: dict[str, str] = {}
    offsets: dict[str, list[int]] = {}  # by topic, for each partition
