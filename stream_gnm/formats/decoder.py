"""Batches of messages to readings, in any format."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache
from importlib import import_module
from itertools import repeat
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.formats import FORMATS
from stream_gnm.formats.confluent import Headers, json_after_prefix, with_prefixes
from stream_gnm.formats.contract import NOT_THE_RECORDS_FAULT, Format, Series, Unreadable, quote
from stream_gnm.formats.naming import REMEMBERED
from stream_gnm.formats.settings import FormatSettings
from stream_gnm.formats.times import record_time, to_micros
from stream_gnm.formats.values import to_number

MAX_READINGS = 50_000  # in one message
MAX_SERIES_BYTES = 2**27  # of its readings' names and labels, which it may give only once
_GUESSES = 20  # unreadable messages that are tried against the other formats
_GUESS_BYTES = 4096

log = logging.getLogger(__name__)

_Row = tuple[Series, int, float, int, Any]  # with its time, value, record and time as given


@dataclass(frozen=True, slots=True)
class Rejected:
    """A record that could not be read in full. Whatever was readable in it has been kept."""

    record: int  # its place in the batch
    reason: str  # one of a few fixed words, fit to be a metric's label
    detail: str  # one line for a person


@dataclass(frozen=True, slots=True)
class Decoded:
    """What a batch of records held."""

    readings: Readings
    record: np.ndarray  # for each reading, the place of its record in the batch
    rejected: list[Rejected]  # at most one for each record


class Decoder:
    """Reads records in the format of the settings. What a record gives depends on it alone."""

    def __init__(self, settings: FormatSettings) -> None:
        self.settings = settings
        self.likely_format: str | None = None  # set when records seem to be in another format
        self._format = _format_class(settings.format)(settings)
        self.set_aside = self._format.set_aside  # by reason; rejected records are not counted
        self._guesses_left = _GUESSES
        zone = getattr(settings, "timezone", "UTC")  # the engine's setting, if they come combined
        self._zone = ZoneInfo(zone)
        self._include, self._exclude = _any_of(settings.include), _any_of(settings.exclude)
        self._is_wanted = lru_cache(REMEMBERED)(self._fits_patterns)

    def decode(
        self,
        messages: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        micros: Sequence[int | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
    ) -> Decoded:
        """Read a batch, given each record's value, key, time in microseconds and headers.

        Headers matter only if `settings.needs_headers`. No record makes this raise. It raises
        `Unavailable` when a schema registry does not answer: try the same batch again.
        """
        rows: list[_Row] = []
        rejected = []
        records = zip(
            messages,
            repeat(None) if keys is None else keys,
            repeat(None) if micros is None else micros,
            headers if headers is not None and self.settings.needs_headers else repeat(None),
            strict=False,
        )
        for index, (message, key, record_micros, record_headers) in enumerate(records):
            try:
                if record_headers and message is not None:
                    message, key = with_prefixes(message, key, record_headers)
                faults = self._read(message, key, record_micros, index, rows)
            except NOT_THE_RECORDS_FAULT:
                raise
            except Unreadable as fault:
                faults = [fault]
            except Exception as error:
                log.debug("Reading a record raised", exc_info=True)
                faults = [Unreadable("malformed", f"reading it raised {error!r:.100}")]
            if faults:
                rejected.append(self._reject(index, message or b"", faults))
        if self._include or self._exclude:
            total, rows = len(rows), [row for row in rows if self._is_wanted(row[0])]
            self.set_aside += Counter(excluded=total - len(rows))
        series, times, values, origins, stamps = zip(*rows, strict=True) if rows else [()] * 5
        readings = Readings(
            [one.name for one in series],
            np.array(times, np.int64),
            np.array(values, np.float64),
            {one.name: one.info for one in reversed(series) if one.info},
        )
        if self._format.gives_starts:
            readings.starts = np.array([getattr(one, "start", 0) for one in stamps], np.int64)
        return Decoded(readings, np.array(origins, np.int64), rejected)

    def _read(
        self,
        message: bytes | None,
        key: bytes | None,
        fallback: int | None,
        index: int,
        rows: list[_Row],
    ) -> list[Unreadable]:
        """Add a message's readings to `rows`, and return its faults."""
        if not message or message.isspace():
            self.set_aside["empty record"] += 1
            return []
        if len(message) > self.settings.max_input_bytes:
            detail = f"larger than max_input_bytes ({self.settings.max_input_bytes})"
            return [Unreadable("too large", detail)]
        faults: list[Unreadable] = []
        start, room, size = len(rows), MAX_READINGS, 0
        last_stamp: Any = None
        stamp_micros = 0
        try:
            for sample in self._format.read(message, key):
                if (room := room - 1) < 0 or size > MAX_SERIES_BYTES:
                    del rows[start:]
                    return [_too_large(size)]
                try:
                    if isinstance(sample, Unreadable):
                        raise sample
                    series, stamp, value = sample
                    size += series.size
                    if stamp is not None:
                        if stamp is not last_stamp:  # the fields of one point share their time
                            unit = self.settings.timestamp_unit
                            stamp_micros, last_stamp = to_micros(stamp, unit, self._zone), stamp
                        micros = stamp_micros
                    elif fallback is not None:
                        micros = record_time(fallback)
                    else:
                        raise Unreadable("no time", f"{quote(series.name)} has no timestamp")
                    number = value if type(value) is float else to_number(value)
                    if number is None:
                        raise Unreadable("bad value", f"{quote(value)} is not a number")
                    rows.append((series, micros, number, index, stamp))
                except Unreadable as fault:
                    faults.append(faults[0] if faults else fault)
        except Unreadable as fault:
            faults.append(fault)
        return faults

    def _fits_patterns(self, series: Series) -> bool:
        names = (series.name, (series.info and series.info.metric) or series.name)
        if self._exclude and any(map(self._exclude.match, names)):
            return False
        return not self._include or any(map(self._include.match, names))

    def _reject(self, index: int, message: bytes, faults: list[Unreadable]) -> Rejected:
        detail = str(faults[0]) + (f" (and {len(faults) - 1} more)" if len(faults) > 1 else "")
        if self._guesses_left and not self._format.resembles(_start_of(message)):
            self._guesses_left -= 1
            if likely := guess_format(message):
                self._guesses_left, self.likely_format = 0, likely
                log.warning(
                    "The input does not read as %s, but looks like %s: try --format %s",
                    *(self.settings.format, likely, likely),
                )
        return Rejected(index, faults[0].reason, detail)


def guess_format(message: bytes) -> str | None:
    """The format that a message is likely to be in. The most particular formats are tried first."""
    start = _start_of(message)
    return next((name for name in reversed(FORMATS) if _format_class(name).resembles(start)), None)


def _too_large(size: int) -> Unreadable:
    if size > MAX_SERIES_BYTES:
        return Unreadable(
            "too large", f"more than {MAX_SERIES_BYTES >> 20} MiB of names and labels"
        )
    return Unreadable("too large", f"more than {MAX_READINGS} readings")


def _start_of(message: bytes) -> bytes:
    start = message[:_GUESS_BYTES]
    return json_after_prefix(start) or start


def _format_class(name: str) -> type[Format]:
    return import_module(f"stream_gnm.formats.{FORMATS[name]}").Reader


def _any_of(globs: Sequence[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(translate, globs))) if globs else None
