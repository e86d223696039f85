"""One partition of the source: restoring its shard, feeding it and recording its progress."""

import logging

from msgspec.structs import replace

from stream_gnm.core.errors import UserError
from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Encoder
from stream_gnm.kafka.agreement import differences, digests
from stream_gnm.kafka.changelog import Changelog
from stream_gnm.kafka.compacted import Steps
from stream_gnm.kafka.job import Job, Tools
from stream_gnm.kafka.protocols import Committed, Partition
from stream_gnm.kafka.records import Progress
from stream_gnm.kafka.source import Cursor, Source
from stream_gnm.kafka.topics import NEW_GROUP
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.batch import Batch, Position
from stream_gnm.runtime.eviction import IDLE
from stream_gnm.runtime.publisher import Publisher
from stream_gnm.runtime.records import Pauses, Seed, pack
from stream_gnm.runtime.roster import Roster
from stream_gnm.runtime.shard import Shard

log = logging.getLogger(__name__)


class Task(Job):
    def __init__(self, tools: Tools, number: int, roster: Roster) -> None:
        super().__init__(tools)
        settings = tools.settings
        engine = Engine.from_settings(settings)
        publisher = Publisher(Encoder(settings, engine.future_times), settings.publish_every)
        self.partition = Partition(tools.topics.source, number)
        self.shard = Shard(number, engine, publisher, roster)
        self.changelog = Changelog(tools, self.shard)
        self._source = Source(tools, self.partition)
        self._roster = roster
        self._settings = digests(settings)
        self._stored: Progress | None = None  # as the restore found it
        self._recorded: Position | None = None  # by this task

    @property
    def stage(self) -> str:
        if self._stored is None or str(self.compacted):
            return super().stage
        at = self._source.position.offset
        return f"replaying {self.partition}, at {at} of {self._stored.offset}"

    def positions(self) -> dict[Partition, int]:
        if self.live:
            return {self.partition: self._source.position.offset}
        return {self.partition: self._stored.offset} if self._stored else {}

    def close(self) -> None:
        super().close()
        self._source.close()
        self._roster.live.pop(self.partition.number, None)
        for name in self.shard.ledger:
            self._roster.leave(name)
        del self.shard, self.changelog  # now, though an error's traceback may still hold the task

    def has_work(self, transaction: Transaction) -> bool:
        return self._source.is_ready(transaction)

    def work(self, transaction: Transaction | None) -> None:
        """Give the shard one batch. Without a transaction, it is replayed."""
        since, start = self._cursor(), self._source.next_position
        part = self._source.deal(self._roster.is_nearly_full, transaction)
        if isinstance(part, Seed):
            self.shard.plant(part, start, transaction)
        else:
            with self.tools.pace.timing(len(part.readings)):
                self.shard.feed(part, transaction)
        self.changelog.note_changes(since)
        if transaction:
            self.changelog.earn(part, len(self._roster))

    def save_everything(self, transaction: Transaction) -> None:
        """As far as one commit has room."""
        self.changelog.save_due(self._source.position, transaction, everything=True)

    def record_progress(self, transaction: Transaction) -> bool:
        position, number = self._source.position, self.partition.number
        self.changelog.note_changes(self._cursor())  # another shard may have evicted from this one
        self.changelog.save_due(position, transaction, everything=False)
        if position == self._recorded and number not in transaction.changelogs:
            return False
        transaction.progress[self.tools.topics.progress_of(number).number] = pack(self._progress())
        transaction.offsets[self.partition] = position.offset
        self._committed[self.partition] = Committed(position.offset, transaction.id)
        self._recorded = position
        return True

    def _restore(self) -> Steps[None]:
        topics, number = self.tools.topics, self.partition.number

        # 1. Wait for the last owner's transaction to end, and see how far it came.
        committed = (yield from self._settled([self.partition])).get(self.partition)
        stored = yield from self.compacted.last_progress(topics.progress_of(number), Progress)
        self._stored = stored = stored or self._first_progress(committed)
        self._check_topics(stored)
        published = Position(stored.offset, stored.reading)
        resume = max(
            Position(self._resume_offset(self.partition, stored.offset, committed)), published
        )

        # 2. Load each series as it was last saved.
        yield from self.compacted.load_latest(Partition(topics.state, number), self.changelog.load)

        # 3. Replay, in silence, what they have seen since.
        unsaved = Position(stored.replay_offset, stored.replay_reading)
        oldest, end = self._check_input(unsaved if unsaved < published else resume, stored.offset)
        self._source.skipped = stored.skipped
        yield from self._replay(stored, max(unsaved, Position(oldest)), published)

        # 4. Go on from the first reading that has not been published.
        resume = max(min(resume, max(Position(end), published)), Position(oldest))
        if resume > published:
            self._source.skipped.append((published.offset, resume.offset))
        self._source.open(Cursor(resume, stored.tick, stored.watermark))

    def _replay(self, stored: Progress, start: Position, end: Position) -> Steps[None]:
        source, shard = self._source, self.shard
        shard.tick = stored.replay_tick
        if start < end:
            cursor = Cursor(start, stored.replay_tick, stored.replay_watermark)
            source.open(cursor, end, latest=stored.latest or stored.tick)
            while source.position < end:
                if ready := source.is_ready(None):
                    self.work(None)
                yield ready
        # The last tick may have begun at a record that is lost.
        since = Cursor(max(start, end), shard.tick, stored.watermark)
        shard.feed(Batch.at(end, stored.tick), None)
        self.changelog.note_changes(since)

    def _go_live(self, transaction: Transaction) -> None:
        shard, stored = self.shard, self._stored
        assert stored
        if changed := differences(self._settings, stored):
            log.warning(
                "%s was last worked on with other settings (%s); going on with this worker's",
                *(self.partition, ", ".join(changed)),
            )
        self.changelog.discard_losses(transaction)
        shard.announcer.reconcile(shard.tick, transaction, publish=stored.settings is not None)
        shard.eviction.resume(
            stored.pauses or Pauses(shard.tick, (0, shard.tick), {IDLE: stored.resumed})
        )
        self._roster.live[shard.number] = shard

    def _first_progress(self, committed: Committed | None) -> Progress:
        self._refuse_lost_progress([committed] if committed else [])
        self._source.is_new = True
        offset = committed.offset if committed else 0
        if not committed and self.tools.settings.aligned:
            starts = self._starting_offsets([self.partition], self.tools.settings.start)
            offset = starts[self.partition]
        return replace(self._progress(), offset=offset, replay_offset=offset)

    def _check_topics(self, stored: Progress) -> None:
        topics, now = self.tools.topics, self._progress()
        if stored.source_id != now.source_id:
            fault = f"{topics.source} was deleted and made again, or is not what the group read"
        elif stored.state_id != now.state_id:
            fault = f"{topics.state} was deleted, and the models with it"
        else:
            return topics.check_partitions(stored.partitions)
        raise UserError(f"{fault}; {NEW_GROUP}")

    def _check_input(self, needed: Position, published: int) -> tuple[int, int]:
        """The offsets that the source still spans, which must cover all that is needed."""
        cluster, source = self.tools.cluster, self.partition
        oldest = cluster.start_offsets([source])[source]
        end = cluster.end_offsets([source], stable=False)[source]
        if end < published:
            raise UserError(f"{source} was cut back to before what the models saw; {NEW_GROUP}")
        if needed.offset < oldest:
            self.tools.lose(
                f"{source} has expired up to offset {oldest}, but the models need it from "
                f"{needed.offset}",
                "go on from their checkpoints without those readings",
            )
        return oldest, end

    def _cursor(self) -> Cursor:
        return Cursor(self._source.position, self.shard.tick, self._source.watermark)

    def _progress(self) -> Progress:
        topics, now = self.tools.topics, self._cursor()
        replay = next((each.cursor for each in self.changelog.unsaved.values()), now)
        return Progress(
            source_id=topics.found[topics.source].id,
            state_id=topics.found[topics.state].id,
            partitions=topics.partitions,
            offset=now.position.offset,
            reading=now.position.reading,
            tick=now.tick,
            watermark=now.watermark,
            replay_offset=replay.position.offset,
            replay_reading=replay.position.reading,
            replay_tick=replay.tick,
            replay_watermark=replay.watermark,
            latest=int(self.tools.now() * SECOND_MILLIS),
            pauses=self.shard.eviction.pauses,
            skipped=[span for span in self._source.skipped if span[1] > replay.position.offset],
            settings=self._settings,
        )
