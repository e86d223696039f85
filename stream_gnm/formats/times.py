"""Times as messages give them, to microseconds since 1970 UTC."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any

from stream_gnm.formats.contract import Unreadable, quote

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime(1, 1, 2, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LONGEST = 64  # characters
_NANOS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Nanoseconds(int):
    """A time whose unit the format fixes."""


class TotalTime(Nanoseconds):
    """The time of a running total, with the time in microseconds at which that was zero."""

    start: int


def to_micros(stamp: Any, unit: str = "auto", zone: tzinfo = UTC) -> int:
    """Read ISO 8601 or an epoch. `zone` is that of a time which gives no offset.

    >>> to_micros("2027-01-02T11:00:00+01:00") == to_micros(1798884000) == to_micros(1798884e6)
    True
    """
    try:
        kind = type(stamp)
        if kind is str:
            micros = _from_text(stamp[:_LONGEST], unit, zone)
        elif kind is int or kind is float:
            micros = _from_epoch(stamp, unit)
        elif kind is Nanoseconds or kind is TotalTime:
            micros = stamp // 1000
        elif kind is datetime:
            micros = _from_datetime(stamp, zone)
        elif kind is date:
            micros = _from_text(stamp.isoformat(), unit, zone)
        else:
            raise ValueError
    except (ValueError, OverflowError):
        raise Unreadable("bad time", f"{quote(stamp)} is not an ISO 8601 time or epoch") from None
    if not _EARLIEST <= micros < _LATEST:
        raise Unreadable("bad time", f"the time {quote(stamp)} is outside the years 1 to 9998")
    return micros


def record_time(micros: int) -> int:
    """A record's own time, if it can be one. Some producers put nanoseconds in its place."""
    if not 0 <= micros < _LATEST:
        detail = f"no timestamp, and the record's time, {quote(micros // 1000)} ms, is out of range"
        raise Unreadable("bad time", detail)
    return micros


def to_datetime(micros: int) -> datetime:
    """The time in UTC, held within the years that a message can show."""
    return _EPOCH + min(max(int(micros), _EARLIEST), _LATEST) * _MICROSECOND


@lru_cache(1024)  # many series report at the same time
def _from_text(text: str, unit: str, zone: tzinfo) -> int:
    if len(text) >= _LONGEST:
        raise ValueError
    text = text.strip().upper()
    if text[4:5] == "-" or "T" in text:
        return _from_datetime(datetime.fromisoformat(text.replace(" UTC", "Z")), zone)
    return _from_epoch(int(text) if text.isdigit() else float(text), unit)


def _from_datetime(time: datetime, zone: tzinfo) -> int:
    return ((time if time.tzinfo else time.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND


def _from_epoch(count: float, unit: str) -> int:
    if unit == "auto":
        size = abs(count)
        unit = "s" if size < 10**11 else "ms" if size < 10**14 else "us" if size < 10**17 else "ns"
    nanos = _NANOS_IN[unit]
    return count * nanos // 1000 if type(count) is int else round(count * (nanos / 1000))
