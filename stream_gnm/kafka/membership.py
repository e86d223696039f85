"""A worker's place in its group, taken anew if a rebalance does not end."""

import logging
from collections.abc import Callable, Collection

from stream_gnm.kafka.protocols import Assignment, Cluster, Committed, Member, Partition
from stream_gnm.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)


class Membership:
    """A `Member` that outlives its client, which can lose its way when a broker restarts."""

    def __init__(
        self, cluster: Cluster, settings: WorkerSettings, topic: str, now: Callable[[], float]
    ) -> None:
        # It bounds a step, and also how long one lost member can hold up all the others.
        # Cells in plain Python may need minutes for a batch.
        session = float(settings.client.get("session.timeout.ms", 0)) / 1000
        self._patience = max(600.0 if settings.has_own_cells else 20.0, session)
        self._cluster, self._group, self._topic = cluster, settings.require("group"), topic
        self._now = now
        self._member = self._join()
        self._waiting_since: float | None = None

    def poll(self, timeout: float) -> Assignment | None:
        if self._waiting_since and self._now() - self._waiting_since > 1.5 * self._patience:
            log.warning("The group %s has not settled; joining it afresh", self._group)
            old, self._member, self._waiting_since = self._member, self._join(), None
            old.close()
        self._waiting_since = self._waiting_since or self._now()
        if assignment := self._member.poll(timeout):
            self._waiting_since = None
        return assignment

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed] | None:
        return self._member.committed(partitions)

    def close(self) -> None:
        self._member.close()

    def _join(self) -> Member:
        return self._cluster.member(self._group, self._topic, self._patience)
