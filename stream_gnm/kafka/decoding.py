"""Input records to readings, with a dead letter for each that cannot be read."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.formats import Decoded, Decoder, Rejected
from stream_gnm.formats.confluent import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from stream_gnm.kafka.protocols import Headers, Message, Partition, Record
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.topics import Topics
from stream_gnm.runtime.status import Tally
from stream_gnm.runtime.watermark import MILLISECOND

_WRONG_FORMAT_RECORDS = 10
_DETAIL_CHARACTERS = 250
_ID_BYTES = 64  # more than any schema id takes

log = logging.getLogger(__name__)


class DeadLetter(NamedTuple):
    offset: int  # of the record that it stands for
    reason: str
    message: Message
    headers: Headers


class RecordDecoder:
    """One for a worker, whether its router or its tasks read the input."""

    def __init__(self, settings: WorkerSettings, topics: Topics) -> None:
        self._decoder = Decoder(settings)
        self._format = settings.format
        self._topics = topics
        self._has_read = False
        self._reasons_logged: set[str] = set()

    def decode(self, records: Sequence[Record]) -> Decoded:
        """The readings alone, for a look ahead or a second reading."""
        self._decoder.set_aside.clear()
        return decode_records(self._decoder, records)

    def read(
        self, batches: Mapping[Partition, Sequence[Record]], tally: Tally, is_new: bool
    ) -> tuple[Decoded, list[DeadLetter]]:
        """Decode the batches end to end, and account for every record.

        A group that `is_new` stops at the wrong format, while it has still lost nothing by it.
        """
        records = [record for batch in batches.values() for record in batch]
        decoded = self.decode(records)
        self._has_read = self._has_read or len(decoded.readings) > 0
        likely = self._decoder.likely_format
        hopeless = not self._has_read and len(decoded.rejected) >= _WRONG_FORMAT_RECORDS
        if is_new and hopeless and likely:
            raise UserError(
                f"{next(iter(batches)).topic} is not in the format {self._format}, and looks like "
                f"{likely}: start again with --format {likely}"
            )

        partitions, ends = list(batches), np.cumsum([len(batch) for batch in batches.values()])
        letters = []
        for fault in decoded.rejected:
            origin = partitions[np.searchsorted(ends, fault.record, side="right")]
            letters.append(self._dead_letter(origin, records[fault.record], fault))
        tally.records += len(records)
        tally.set_aside += self._decoder.set_aside
        return decoded, letters

    def _dead_letter(self, origin: Partition, record: Record, fault: Rejected) -> DeadLetter:
        headers = {
            "topic": origin.topic,
            "partition": origin.number,
            "offset": record.offset,
            "timestamp": record.timestamp,
            "reason": fault.reason,
            "detail": fault.detail[:_DETAIL_CHARACTERS],
        }
        key, value = record.key, record.value or b""
        room = self._topics.room_in(self._topics.dead_letters)
        if len(key or b"") + len(value) > room:
            headers["truncated_from"] = len(value)
            key, value = None, value[:room]
        if fault.reason not in self._reasons_logged:
            self._reasons_logged.add(fault.reason)
            log.warning(
                "Cannot read %s at offset %d: %s. It and others like it go to %s",
                *(origin, record.offset, fault.detail, self._topics.dead_letters),
            )
        encoded = [(name, str(text).encode(errors="replace")) for name, text in headers.items()]
        schema_ids = [pair for pair in record.headers or () if _is_schema_id(*pair)]
        return DeadLetter(record.offset, fault.reason, (key, value), [*encoded, *schema_ids])


def _is_schema_id(name: str, value: bytes | None) -> bool:
    """A dead letter keeps these headers, without which it could never be read."""
    return name in (VALUE_SCHEMA_HEADER, KEY_SCHEMA_HEADER) and 0 < len(value or b"") <= _ID_BYTES


def decode_records(decoder: Decoder, records: Sequence[Record]) -> Decoded:
    return decoder.decode(
        [record.value for record in records],
        [record.key for record in records],
        [record.timestamp * MILLISECOND if record.timestamp >= 0 else None for record in records],
        [record.headers for record in records],
    )
