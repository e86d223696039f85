"""Reads the inputs, however they are keyed, and sends each series to one routed partition."""

import logging
from collections.abc import Iterator, Mapping

import numpy as np

from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.kafka.compacted import Steps
from stream_gnm.kafka.job import Job, Tools
from stream_gnm.kafka.merge import UNKNOWN, Offer, safe_counts, sending_order
from stream_gnm.kafka.parcels import Parcels
from stream_gnm.kafka.protocols import Partition, Record, Topic, partitions_of
from stream_gnm.kafka.records import RouterProgress
from stream_gnm.kafka.settings import Start
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.records import pack
from stream_gnm.runtime.watermark import Cadence

BATCH_BYTES = 2 << 20  # of input in one step, over all partitions
MIN_BATCH_BYTES = 128 << 10  # for one partition
_DISCOVERY_SECONDS = 5.0

log = logging.getLogger(__name__)


class Router(Job):
    """The job of the worker that owns partition 0."""

    def __init__(self, tools: Tools, start: Start) -> None:
        super().__init__(tools)
        self._start = start
        self._cadence = Cadence.of(tools.settings)
        self._progress = RouterProgress(tools.topics.partitions)
        self._is_new = False
        self._inputs: dict[str, Topic] = {}
        self._looked_at = tools.now()
        self._offsets: dict[Partition, int] = {}
        self._unsaved: set[Partition] = set()
        # The ends of the inputs at one moment. Merging up to them gives a consistent cut.
        self._targets: dict[Partition, int] = {}

    def positions(self) -> dict[Partition, int]:
        return self._offsets

    def close(self) -> None:
        super().close()
        for partition in self._offsets:
            self.tools.inbox.drop(partition)

    def _restore(self) -> Steps[None]:
        cluster = self.tools.cluster
        self._inputs = self._find_inputs()
        for name in sorted({*self.tools.settings.input} - self._inputs.keys()):
            log.warning("The topic %s does not exist; waiting for it", name)
        partitions = partitions_of(self._inputs)
        committed = yield from self._settled(partitions)
        place = self.tools.topics.progress_of(None)
        stored = yield from self.compacted.last_progress(place, RouterProgress)
        oldest = cluster.start_offsets(partitions)
        if stored is None:
            self._refuse_lost_progress(committed.values())
            self._is_new = True
            preset = {partition: at.offset for partition, at in committed.items()}
            offsets = self._starting_offsets(partitions, self._start) | preset
        else:
            self.tools.topics.check_partitions(stored.partitions)
            self._progress = stored
            offsets = dict(oldest)
            for partition, offset in self._stored_offsets():
                offsets[partition] = self._resume_offset(
                    partition, offset, committed.get(partition)
                )

        ends = cluster.end_offsets(partitions, stable=False)
        batch_bytes = max(BATCH_BYTES // max(len(partitions), 1), MIN_BATCH_BYTES)
        for partition, offset in offsets.items():
            if not oldest[partition] <= offset <= ends[partition]:
                self.tools.lose(
                    f"{partition} no longer holds offset {offset}, the next to be read: it has "
                    f"expired or been cut to {oldest[partition]}-{ends[partition]}",
                    "go on with what is left",
                )
            self._offsets[partition] = min(max(offset, oldest[partition]), ends[partition])
            self.tools.inbox.open(partition, self._offsets[partition], batch_bytes)
        self._unsaved = set(partitions)

    def _find_inputs(self) -> dict[str, Topic]:
        settings, cluster = self.tools.settings, self.tools.cluster
        names = set(settings.input)
        if pattern := settings.input_pattern:
            matches = filter(pattern.fullmatch, cluster.topic_names())
            names.update(name for name in matches if not self.tools.topics.is_own(name))
        return dict(sorted(cluster.topics(names).items()))

    def _stored_offsets(self) -> Iterator[tuple[Partition, int]]:
        for name, topic in self._inputs.items():
            if self._progress.topic_ids.get(name, topic.id) != topic.id:
                log.warning("%s was deleted and made again; reading it from its start", name)
                continue
            for number, offset in enumerate(self._progress.offsets.get(name, [])):
                yield Partition(name, number), offset

    def inputs_changed(self) -> bool:
        """Whether topics or partitions have come or gone. A new router then takes them up."""
        if not self.live or self.tools.now() - self._looked_at < _DISCOVERY_SECONDS:
            return False
        self._looked_at = self.tools.now()
        return self._find_inputs() != self._inputs

    def work(self, transaction: Transaction) -> bool:
        """Route a batch, and say whether more is waiting."""
        inbox = self.tools.inbox
        self._aim()
        offers = {}
        for partition, target in self._targets.items():
            records = inbox.peek(partition, below=target)
            more = inbox.position(partition, after=len(records)) < target
            if records or more:
                offers[partition] = Offer(
                    records, self._progress.time, more, inbox.is_full(partition)
                )
        counts = safe_counts(offers, self.tools.decoder.decode)
        batches = {p: offers[p].records[:count] for p, count in counts.items() if count}
        if batches:
            sent = np.concatenate([offers[p].stamps[: len(batches[p])] for p in batches])
            self._route(batches, sent, transaction)
        for partition, batch in batches.items():
            inbox.consume(partition, len(batch))
        return bool(batches) and any(map(inbox.is_full, self._offsets))

    def _aim(self) -> None:
        """Once the targets are reached, set new ones if anything else has come."""
        inbox = self.tools.inbox
        if any(inbox.position(partition) < at for partition, at in self._targets.items()):
            return
        self._targets = {}
        if any(inbox.position(partition) < inbox.fetched(partition) for partition in self._offsets):
            self._targets = dict(sorted(self.tools.cluster.end_offsets(self._offsets).items()))

            def arrived() -> bool:
                targets = self._targets.items()
                return all(inbox.fetched(p) >= at or inbox.is_full(p) for p, at in targets)

            if not arrived():
                inbox.fill(self.tools.settings.commit_interval.total_seconds() / 2, arrived)

    def _route(
        self, batches: Mapping[Partition, list[Record]], sent: np.ndarray, transaction: Transaction
    ) -> None:
        decoded, letters = self.tools.decoder.read(batches, transaction.tally, self._is_new)
        transaction.add_dead_letters(letters)
        stamps = np.array([record.timestamp for batch in batches.values() for record in batch])
        if not len(decoded.readings):
            return
        order = np.arange(len(decoded.readings))
        if len(batches) > 1:
            origins = np.repeat(np.arange(len(batches)), [len(b) for b in batches.values()])
            order = sending_order(decoded.readings, sent[decoded.record], origins[decoded.record])
        now = int(self.tools.now() * SECOND_MILLIS)
        room = self.tools.topics.room_in(self.tools.topics.source)
        parcels = Parcels(decoded, order, stamps, np.where(sent == UNKNOWN, stamps, sent), room)
        parcels.send(self._progress, self._cadence, now, transaction)

    def record_progress(self, transaction: Transaction) -> bool:
        for partition, offset in self._offsets.items():
            if (position := self.tools.inbox.position(partition)) != offset:
                self._offsets[partition] = position
                self._unsaved.add(partition)
        if not self._unsaved:
            return False
        for name, topic in self._inputs.items():
            self._progress.topic_ids[name] = topic.id
            self._progress.offsets[name] = [self._offsets[p] for p in partitions_of({name: topic})]
        transaction.progress[self.tools.topics.progress_of(None).number] = pack(self._progress)
        transaction.offsets |= {partition: self._offsets[partition] for partition in self._unsaved}
        self._unsaved.clear()
        return True
