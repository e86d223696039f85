"""What the router and the tasks have in common: their tools, and finding where they left off."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.inbox import Inbox
from stream_gnm.kafka.intake import Intake
from stream_gnm.kafka.protocols import BrokerError, Cluster, Committed, Member, Partition
from stream_gnm.kafka.records import CorruptRecord, unpack
from stream_gnm.kafka.settings import Start, WorkerSettings
from stream_gnm.kafka.topics import NEW_GROUP, Topics
from stream_gnm.kafka.transaction import Transaction

Result = TypeVar("Result")
# A long job that yields whenever it would block, so that the worker's other jobs go on.
# It yields whether it got anything done.
Steps = Generator[bool, None, Result]

_JOURNAL_BATCH_BYTES = 2 << 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tools:
    """What one worker's jobs share."""

    settings: WorkerSettings
    topics: Topics
    cluster: Cluster
    member: Member
    inbox: Inbox
    intake: Intake
    now: Callable[[], float]  # seconds since 1970

    def lose(self, what: str, way_out: str) -> None:
        """Stop at a loss of data, unless the user has accepted it."""
        if not self.settings.accept_loss:
            raise UserError(f"{what}. Run once with --accept-loss to {way_out}")
        log.warning("%s. The loss is accepted", what)


class Job(ABC):
    """Restores itself over as many steps as it takes, and then works.

    Its memory runs ahead of the log, so it is thrown away if a commit that it joined fails.
    """

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self.created_at = tools.now()
        self.live = False
        self.stage = "starting"  # of the restore, for the log
        self._restoring: Iterator[bool] = self._restore()
        self._opened: set[Partition] = set()
        # The group's offsets that its memory matches.
        self._committed: dict[Partition, Committed | None] = {}

    def step(self, transaction: Transaction) -> bool:
        """Do a bounded amount of work, and say whether more is waiting."""
        if not self.live:
            try:
                if (progressed := next(self._restoring, None)) is not None:
                    return progressed
            except UserError:
                if self.is_current():
                    raise
                # What it read was changing under it, and so proves nothing.
                raise BrokerError("Another worker took over during a restore") from None
            self.live = True
        return self._work(transaction)

    def is_current(self) -> bool:
        """Whether nobody else has worked on its partitions since it last did."""
        found = self.tools.member.committed(self._committed)
        return found is not None and all(found.get(p) == at for p, at in self._committed.items())

    def close(self) -> None:
        for partition in self._opened:
            self.tools.inbox.drop(partition)

    @abstractmethod
    def positions(self) -> dict[Partition, int]:
        """How far it has come in what it reads."""

    @abstractmethod
    def _restore(self) -> Steps[None]: ...

    @abstractmethod
    def _work(self, transaction: Transaction) -> bool: ...

    def _open(self, partition: Partition, offset: int, batch_bytes: int) -> None:
        self._opened.add(partition)
        self.tools.inbox.open(partition, offset, batch_bytes)

    def _settled(self, partitions: Collection[Partition]) -> Steps[dict[Partition, Committed]]:
        """The group's offsets, once the last owner's transaction has ended one way or the other."""
        self.stage = "waiting for the last owner's transaction to end"
        while (committed := self.tools.member.committed(partitions)) is None:
            yield False
        self._committed = {partition: committed.get(partition) for partition in partitions}
        return committed

    def _journal(self, partition: Partition, tail: int | None = None) -> Steps[dict[bytes, bytes]]:
        """The last value of each key in a compacted partition, or in its last `tail` offsets."""
        cluster, inbox = self.tools.cluster, self.tools.inbox
        # Not the stable end: a zombie's open transaction can hold that below committed records.
        end = cluster.end_offsets([partition], stable=False)[partition]
        start = cluster.start_offsets([partition])[partition]
        first = start if tail is None else max(start, end - tail)
        latest: dict[bytes, bytes] = {}
        if first < end:
            self._open(partition, first, _JOURNAL_BATCH_BYTES)
            while inbox.position(partition) < end:
                self.stage = f"reading {partition}, at {inbox.position(partition)} of {end}"
                records = inbox.take(partition)
                for _, _, key, value in records:
                    if value is None:
                        latest.pop(key or b"", None)
                    else:
                        latest[key or b""] = value
                yield bool(records)
            inbox.drop(partition)
        if tail is not None and not latest and first > start:
            return (yield from self._journal(partition, tail * 64))
        return latest

    def _last_progress(self, partition: Partition, kind: type[Result]) -> Steps[Result | None]:
        stored = (yield from self._journal(partition, tail=16)).get(b"progress")
        try:
            return None if stored is None else unpack(stored, kind, f"the last of {partition}")
        except CorruptRecord as error:
            raise UserError(f"{error}; {NEW_GROUP}") from None

    def _starting_offsets(
        self, partitions: Collection[Partition], start: Start
    ) -> dict[Partition, int]:
        """Where a new group starts."""
        cluster = self.tools.cluster
        if isinstance(start, datetime):
            return cluster.offsets_at(partitions, max(int(start.timestamp() * 1000), 0))
        return (cluster.start_offsets if start == "oldest" else cluster.end_offsets)(partitions)

    def _resume_offset(self, partition: Partition, stored: int, committed: Committed | None) -> int:
        """The stored offset, unless an operator has moved the group's own."""
        if committed is None or committed.note or committed.offset == stored:
            return stored
        if committed.offset < stored:
            raise UserError(
                f"the group's offset in {partition} was reset from {stored} back to "
                f"{committed.offset}, and the models cannot unlearn. To go on, set it to {stored} "
                "or delete the group's offsets; to forecast the input again, use a new --group"
            )
        log.warning("Skipping %s from %d to %d, as reset", partition, stored, committed.offset)
        return committed.offset

    def _refuse_lost_progress(self, committed: Collection[Committed]) -> None:
        """Call when no progress is stored. The group's offsets show whether there once was."""
        if any(offset.note for offset in committed):
            raise UserError(
                f"the group has run before, but {self.tools.topics.progress} has no record of it: "
                f"the topic was deleted, or another program uses this group. Please {NEW_GROUP}"
            )
