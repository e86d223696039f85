"""One partition of the source: restoring its series, feeding them and saving them in turn."""

from collections.abc import Iterable, Sequence

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.engine.storage import CorruptState
from stream_gnm.kafka.batches import Batch, Planting, aligned_batches, routed_batches
from stream_gnm.kafka.clock import clocks_at, tick_length
from stream_gnm.kafka.job import Job, Steps, Tools
from stream_gnm.kafka.protocols import Committed, Partition, Record
from stream_gnm.kafka.records import Checkpoint, CorruptRecord, Progress, pack, unpack
from stream_gnm.kafka.roster import Roster
from stream_gnm.kafka.shard import Shard
from stream_gnm.kafka.topics import NEW_GROUP
from stream_gnm.kafka.transaction import Transaction

BATCH_BYTES = 128 << 10  # of the source in one step, at a horizon of up to 20
# Each reading earns its partition some bytes of checkpoint: enough to save all of a worker's
# series once in SWEEP_READINGS, which bounds a replay, but always fewer than its forecast takes.
SWEEP_READINGS = 1_000_000
CREDIT_BYTES = (50, 300)
LEAST_COST = 48 << 10  # a young series is small, but takes as long to save
TRANSACTION_CHECKPOINT_BYTES = 16 << 20
_LOADS_IN_A_STEP = 64


class Task(Job):
    def __init__(self, tools: Tools, number: int, roster: Roster) -> None:
        super().__init__(tools)
        self.source = Partition(tools.topics.source, number)
        self.shard = Shard(number, tools.settings, roster, tools.now)
        self._roster = roster
        self._batch_bytes = BATCH_BYTES * 20 // max(tools.settings.horizon, 20)
        self._offset: int | None = None
        self._skipped: list[tuple[int, int]] = []
        self._discarded: list[bytes] = []  # keys of checkpoints whose loss was accepted
        self._is_new = False
        self._credit = 0

    def positions(self) -> dict[Partition, int]:
        return {} if self._offset is None else {self.source: self._offset}

    def close(self) -> None:
        super().close()
        for name in list(self.shard.ledger):
            self.shard.forget(name)

    def _restore(self) -> Steps[None]:
        topics, number = self.tools.topics, self.source.number

        # 1. Wait for the last owner's transaction to end, and see how far it came.
        committed = (yield from self._settled([self.source])).get(self.source)
        progress = yield from self._last_progress(topics.progress_of(number), Progress)
        progress = progress or self._first_progress(committed)
        self._check_topics(progress)
        self._offset = self._resume_offset(self.source, progress.offset, committed)

        # 2. Load each series as it was last saved.
        stored = yield from self._journal(Partition(topics.state, number))
        while stored:
            self._load(*stored.popitem())
            if len(stored) % _LOADS_IN_A_STEP == 0:
                yield True

        # 3. Replay, in silence, what they have seen since.
        oldest, end = self._check_input(progress, self._offset)
        yield from self._replay(progress, max(progress.replay_offset, oldest))

        # 4. Go on from the first record that has not been published.
        self._offset = min(max(self._offset, oldest), end)
        self._skipped = progress.skipped
        if self._offset > progress.offset:
            self._skipped.append((progress.offset, self._offset))
        self._open(self.source, self._offset, self._batch_bytes)

    def _first_progress(self, committed: Committed | None) -> Progress:
        self._refuse_lost_progress([committed] if committed else [])
        self._is_new = True
        if committed:
            return self._progress(committed.offset)
        if self.tools.settings.aligned:
            starts = self._starting_offsets([self.source], self.tools.settings.start)
            return self._progress(starts[self.source])
        return self._progress(0)

    def _check_topics(self, stored: Progress) -> None:
        topics, now = self.tools.topics, self._progress(0)
        if stored.source_id != now.source_id:
            fault = f"{topics.source} was deleted and made again, or is not what the group read"
        elif stored.state_id != now.state_id:
            fault = f"{topics.state} was deleted, and the models with it"
        else:
            return topics.check_partitions(stored.partitions)
        raise UserError(f"{fault}; {NEW_GROUP}")

    def _check_input(self, progress: Progress, resume_at: int) -> tuple[int, int]:
        """The offsets that the source still spans, which must cover all that is needed."""
        cluster, source = self.tools.cluster, self.source
        oldest = cluster.start_offsets([source])[source]
        end = cluster.end_offsets([source], stable=False)[source]
        needed = progress.replay_offset if progress.replay_offset < progress.offset else resume_at
        if end < progress.offset:
            raise UserError(f"{source} was cut back to before what the models saw; {NEW_GROUP}")
        if needed < oldest:
            self.tools.lose(
                f"{source} has expired up to offset {oldest}, but the models need it from {needed}",
                "go on from their checkpoints without those readings",
            )
        return oldest, end

    def _load(self, key: bytes, stored: bytes) -> None:
        name = key.decode(errors="replace")
        where = f"the checkpoint of {name!r} in {self.tools.topics.state}"
        try:
            self.shard.load(name, unpack(stored, Checkpoint, where))
        except (CorruptRecord, CorruptState):
            self.tools.lose(f"{where} is corrupt", "start that series afresh")
            self._discarded.append(key)

    def _replay(self, progress: Progress, start: int) -> Steps[None]:
        inbox, shard = self.tools.inbox, self.shard
        shard.clock, shard.resumed = progress.replay_clock, progress.resumed
        if start < progress.offset:
            self._open(self.source, start, self._batch_bytes * 8)
            while inbox.position(self.source) < progress.offset:
                at = inbox.position(self.source)
                self.stage = f"replaying {self.source}, at {at} of {progress.offset}"
                records = inbox.peek(self.source, below=progress.offset)
                kept = records
                for low, high in progress.skipped:
                    kept = [record for record in kept if not low <= record.offset < high]
                self._feed(kept, None, latest=progress.clock)
                inbox.consume(self.source, len(records))
                yield bool(records)
        shard.clock = progress.clock
        # Admitted, but all of their readings have expired.
        for name in [name for name, entry in shard.ledger.items() if not entry.readings]:
            shard.forget(name)
            self._discarded.append(name.encode())

    def _work(self, transaction: Transaction) -> bool:
        inbox, number = self.tools.inbox, self.source.number
        records = inbox.peek(self.source)
        self._feed(records, transaction, latest=int(self.tools.now() * 1000))
        while self._discarded:  # ahead of any new admission under the same name
            transaction.checkpoints[number].insert(0, (self._discarded.pop(), None))
        inbox.consume(self.source, len(records))
        self._offset = inbox.position(self.source)
        self.checkpoint(transaction)
        return inbox.position(self.source) < inbox.fetched(self.source)

    def _feed(self, records: Sequence[Record], into: Transaction | None, latest: int) -> None:
        rate = int(np.clip(len(self._roster) * LEAST_COST / SWEEP_READINGS, *CREDIT_BYTES))
        for part in self._batches(records, into, latest) if records else ():
            if isinstance(part, Planting):
                self.shard.plant(part, into)
                earned = max(len(part.seed.state), LEAST_COST)
            else:
                self.shard.feed(part, into)
                earned = rate * len(part.readings)
            self._credit += 0 if into is None else earned

    def _batches(
        self, records: Sequence[Record], into: Transaction | None, latest: int
    ) -> Iterable[Batch | Planting]:
        settings, intake = self.tools.settings, self.tools.intake
        if not settings.aligned:
            return routed_batches(self.source, records, self.tools.lose)
        if into is None:
            decoded = intake.decode(records)
        else:
            decoded = intake.read({self.source: records}, into, self._is_new)
        stamps = np.array([record.timestamp for record in records])
        clocks = clocks_at(stamps, self.shard.clock, tick_length(settings), latest)
        return aligned_batches(records, decoded, clocks)

    def checkpoint(self, transaction: Transaction, everything: bool = False) -> None:
        """Save the series that are due and, if anything has changed, record the progress."""
        assert self._offset is not None
        unsaved, tally, number = self.shard.unsaved, transaction.tally, self.source.number
        overdue = self.tools.now() - self.tools.settings.checkpoint_interval.total_seconds()
        while unsaved and tally.checkpoint_bytes < TRANSACTION_CHECKPOINT_BYTES:
            name, since = next(iter(unsaved.items()))
            # Those that are merely old go one to a step, so as not to hold up the forecasts.
            is_old = since.wall <= overdue and number not in transaction.checkpoints
            if not (everything or self._credit > 0 or is_old):
                break
            key, value = name.encode(), self.shard.save(name, self._offset)
            self._check_size(name, len(key) + len(value))
            transaction.checkpoints[number].append((key, value))
            self._credit -= max(len(value), LEAST_COST) if self._credit > 0 else 0
            tally.checkpoints += 1
            tally.checkpoint_bytes += len(key) + len(value)
        if not unsaved:
            self._credit = min(self._credit, 0)

        last = self._committed[self.source]
        if (
            not (last and last.note and last.offset == self._offset)
            or number in transaction.checkpoints
        ):
            place = self.tools.topics.progress_of(number)
            transaction.progress[place.number] = pack(self._progress(self._offset))
            transaction.offsets[self.source] = self._offset
            self._committed[self.source] = Committed(self._offset, transaction.id)

    def _check_size(self, name: str, size: int) -> None:
        topics = self.tools.topics
        if size > (room := topics.room_in(topics.state)):
            raise UserError(
                f"the checkpoint of {name!r} takes {size} bytes, and {topics.state} has room for "
                f"{room}: raise the topic's max.message.bytes, or lower horizon or rmse_window"
            )

    def _progress(self, offset: int) -> Progress:
        topics, shard = self.tools.topics, self.shard
        replay_offset, replay_clock, _ = next(
            iter(shard.unsaved.values()), (offset, shard.clock, 0)
        )
        return Progress(
            source_id=topics.found[topics.source].id,
            state_id=topics.found[topics.state].id,
            partitions=topics.partitions,
            offset=offset,
            replay_offset=replay_offset,
            clock=shard.clock,
            replay_clock=replay_clock,
            resumed=shard.resumed,
            skipped=[(low, high) for low, high in self._skipped if high > replay_offset],
        )
