"""A file of a feed's own messages, through the feed's decoder, into the table `decoded`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import SeriesInfo
from stream_gnm.files.limits import MOST_ROWS_LOST, check_series
from stream_gnm.files.scratch import Scratch
from stream_gnm.files.settings import FileSettings
from stream_gnm.formats.decoder import Decoder, guess_format
from stream_gnm.formats.settings import FormatSettings, JsonSettings

log = logging.getLogger(__name__)

_TRIED = 20  # messages, by which a file is judged
_BATCH_BYTES = 2**22


@dataclass
class Feed:
    """What is known of the table `decoded(place, micros, value, line)`."""

    format: str
    places: dict[str, int] = field(default_factory=dict)  # of series, by name, from 0
    info: dict[str, SeriesInfo] = field(default_factory=dict)
    readings: int = 0


class _ZonedFormatSettings(FormatSettings):
    timezone: str


def load_messages(
    scratch: Scratch, messages: Iterator[bytes], name: str, settings: FileSettings
) -> Feed | None:
    """Load the messages, unless their first few show that they are in no feed's format."""
    if settings.describes_table:
        return None
    first = list(islice(filter(bytes.strip, messages), _TRIED))
    own = _format_settings(settings)
    fault = "give schema_registry in --config"
    for likely in _likely_formats(first, own):
        chosen = own.model_copy(update={"format": likely})
        trial = Decoder(chosen.model_copy(update={"include": (), "exclude": ()})).decode(first)
        if len(trial.readings) and 2 * len(trial.rejected) <= len(first):
            return _decode_all(scratch, chain(first, messages), Decoder(chosen), name)
        fault = trial.rejected[0].detail if trial.rejected else fault
    if (
        len(first) > 1
        and all(message.startswith(b"\0") for message in first)
        and not settings.encoding
    ):
        raise UserError(f"it holds messages that name a schema, and they cannot be read: {fault}")
    return None


def _format_settings(settings: object) -> FormatSettings:
    if isinstance(settings, FormatSettings):  # as those of every command are
        return settings
    return _ZonedFormatSettings(timezone=getattr(settings, "timezone", "UTC"))


def _likely_formats(messages: Sequence[bytes], settings: FormatSettings) -> list[str]:
    """Plain JSON that a table holds as well is left to the tables, which read more spellings."""
    likely = dict.fromkeys(filter(None, map(guess_format, messages)))
    is_json = any(message.lstrip().startswith((b"{", b"[")) for message in messages)
    is_plain = not (settings.include or settings.exclude or settings.timestamp_unit != "auto")
    if is_json and is_plain and not any(b'"labels"' in message for message in messages):
        likely.pop("json", None)
    if not settings.schema_registry:
        likely.pop("avro", None)
    if settings.json_paths == JsonSettings():
        return list(likely)
    is_framed = settings.format == "json" and any(one.startswith(b"\0") for one in messages)
    return ["json"] * (is_json or is_framed) + list(likely)


def _decode_all(scratch: Scratch, messages: Iterable[bytes], decoder: Decoder, name: str) -> Feed:
    feed, count, faults, first_fault = Feed(decoder.settings.format), 0, 0, ""
    scratch.run("CREATE TABLE decoded (place INT, micros BIGINT, value DOUBLE, line BIGINT)")
    for batch in _batches(messages):
        decoded = decoder.decode(batch)
        readings, places = decoded.readings, feed.places
        for series in dict.fromkeys(readings.series):
            places.setdefault(series, len(places))
        check_series(len(places))
        for series, info in readings.info.items():
            feed.info.setdefault(series, info)
        columns = {
            "place": np.fromiter(map(places.__getitem__, readings.series), np.int32, len(readings)),
            "micros": readings.micros,
            "value": readings.values,
            "line": feed.readings + np.arange(len(readings)),
        }
        scratch.db.register("batch", columns)
        scratch.run("INSERT INTO decoded FROM batch")
        scratch.db.unregister("batch")
        if decoded.rejected and not faults:
            first_fault = decoded.rejected[0].detail
        count, faults = count + len(batch), faults + len(decoded.rejected)
        feed.readings += len(readings)
    fault = f"{faults:,} of {count:,} messages cannot be read in full as {feed.format}"
    if faults > max(MOST_ROWS_LOST * count, _TRIED / 2):
        raise UserError(f"{fault}; the first: {first_fault}")
    if faults:
        log.warning("%s: %s; the first: %s", name, fault, first_fault)
    return feed


def _batches(messages: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for message in messages:
        batch.append(message)
        if (size := size + len(message) + 1) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
