"""What the router and the tasks have in common: their tools, and finding where they left off."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.compacted import CompactedReader, Steps
from stream_gnm.kafka.decoding import RecordDecoder
from stream_gnm.kafka.inbox import Inbox
from stream_gnm.kafka.protocols import BrokerError, Cluster, Committed, Member, Partition
from stream_gnm.kafka.settings import Start, WorkerSettings
from stream_gnm.kafka.topics import NEW_GROUP, Topics
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.pace import Pace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tools:
    """What one worker's jobs share."""

    settings: WorkerSettings
    topics: Topics
    cluster: Cluster
    member: Member
    inbox: Inbox
    decoder: RecordDecoder
    pace: Pace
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
        self.compacted = CompactedReader(tools.cluster, tools.inbox)
        self._restoring = self._restore()
        # The group's offsets that its memory matches.
        self._committed: dict[Partition, Committed | None] = {}

    def restore(self, transaction: Transaction) -> bool:
        """Go on restoring for a moment, and say whether that got anywhere."""
        try:
            if (progressed := next(self._restoring, None)) is not None:
                return progressed
        except UserError:
            if self.is_current():
                raise
            # What it read was changing under it, and so proves nothing.
            raise BrokerError("Another worker took over during a restore") from None
        self.live = True
        self._go_live(transaction)
        return True

    def is_current(self) -> bool:
        """Whether nobody else has worked on its partitions since it last did."""
        found = self.tools.member.committed(self._committed)
        return found is not None and all(found.get(p) == at for p, at in self._committed.items())

    def close(self) -> None:
        self._restoring.close()  # it refers back to the job, which would outlive its use
        self.compacted.close()

    @property
    def stage(self) -> str:
        """Of the restore, for the log."""
        return str(self.compacted) or "waiting for the last owner's transaction to end"

    @abstractmethod
    def positions(self) -> dict[Partition, int]:
        """How far it has come in what it reads."""

    @abstractmethod
    def record_progress(self, transaction: Transaction) -> bool:
        """End its part in a transaction, and say whether it had any."""

    @abstractmethod
    def _restore(self) -> Steps[None]: ...

    def _go_live(self, transaction: Transaction) -> None:  # noqa: B027
        """Write what the restore found to be wrong."""

    def _settled(self, partitions: Collection[Partition]) -> Steps[dict[Partition, Committed]]:
        """The group's offsets, once the last owner's transaction has ended one way or the other."""
        while (committed := self.tools.member.committed(partitions)) is None:
            yield False
        self._committed = {partition: committed.get(partition) for partition in partitions}
        return committed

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
