"""Input records to readings, with what cannot be read sent to the dead letters."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.formats import Decoded, Decoder, Rejected
from stream_gnm.kafka.protocols import Partition, Record
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.topics import Topics
from stream_gnm.kafka.transaction import Transaction

_WRONG_FORMAT_RECORDS = 10

log = logging.getLogger(__name__)


class Intake:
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
        return self._decoder.decode(
            [record.value for record in records],
            [record.key for record in records],
            [record.timestamp * 1000 if record.timestamp >= 0 else None for record in records],
        )

    def read(
        self, batches: Mapping[Partition, Sequence[Record]], transaction: Transaction, is_new: bool
    ) -> Decoded:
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
        for fault in decoded.rejected:
            origin = partitions[np.searchsorted(ends, fault.record, side="right")]
            self._dead_letter(origin, records[fault.record], fault, transaction)
        transaction.tally.records += len(records)
        transaction.tally.set_aside += self._decoder.set_aside
        return decoded

    def _dead_letter(
        self, origin: Partition, record: Record, fault: Rejected, transaction: Transaction
    ) -> None:
        headers = {
            "topic": origin.topic,
            "partition": origin.number,
            "offset": record.offset,
            "timestamp": record.timestamp,
            "reason": fault.reason,
            "detail": fault.detail[:250],
        }
        key, value = record.key, record.value or b""
        room = self._topics.room_in(self._topics.dead_letters)
        if len(key or b"") + len(value) > room:
            headers["truncated_from"] = len(value)
            key, value = None, value[:room]
        encoded = [(name, str(text).encode(errors="replace")) for name, text in headers.items()]
        transaction.dead_letters.append(((key, value), encoded))
        transaction.tally.dead_letters[fault.reason] += 1
        if fault.reason not in self._reasons_logged:
            self._reasons_logged.add(fault.reason)
            log.warning(
                "Cannot read %s at offset %d: %s. It and others like it go to %s",
                *(origin, record.offset, fault.detail, self._topics.dead_letters),
            )
