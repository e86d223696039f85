"""Keeps a worker's status up to date, and tells the log what a person should know."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from stream_gnm.kafka.protocols import Partition
from stream_gnm.kafka.router import Router
from stream_gnm.kafka.task import Task
from stream_gnm.runtime.status import Phase, Tally, WorkerStatus

_REPEAT_SECONDS = 30.0
_UNSEEN_SECONDS = 60.0  # of live feed before the names that it lacks are reported
_RECENT_FORECASTS = 10_000
_HOPELESS_ABORTS = 6  # by which `Pace` has shrunk a commit as far as it goes

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, now: Callable[[], float]) -> None:
        self.status = WorkerStatus()
        self._now = now
        self._warned_at = -math.inf
        self._aborts_in_a_row = 0
        self._report_unseen_at: float | None = None

    def beat(self, phase: Phase) -> None:
        self.status.phase, self.status.heartbeat = phase, time.monotonic()

    def trouble(self, error: Exception) -> None:
        if self.status.phase != "disconnected" or self._now() > self._warned_at + _REPEAT_SECONDS:
            self._warned_at = self._now()
            log.warning("%s; trying again", error)
        self.beat("disconnected")

    def stepped(self, router: Router | None, tasks: Collection[Task]) -> None:
        status = self.status
        status.routing = router is not None
        status.partitions = len(tasks)
        status.restoring = sum(not task.live for task in tasks)
        status.series = sum(len(task.shard.ledger) for task in tasks)
        status.unseen_warmed = sum(len(task.shard.unseen) for task in tasks)
        phase: Phase = (
            "restoring" if status.restoring or (router and not router.live) else "running"
        )
        if phase == "running" != status.phase:
            log.info("Running, with %d series", status.series)
        self.beat(phase)
        for job in filter(None, [router, *tasks]):
            if (
                not job.live
                and self._now() > max(job.created_at, self._warned_at) + _REPEAT_SECONDS
            ):
                self._warned_at = self._now()
                log.info("Still restoring: %s", job.stage)
        if self._now() > (self._report_unseen_at or math.inf):
            self._report_unseen_at = math.inf
            self.report_unseen(tasks)

    def restored(self, task: Task) -> None:
        self.status.restores += 1
        self.status.restore_seconds += self._now() - task.created_at

    def surveyed(self, positions: Mapping[Partition, int], ends: Mapping[Partition, int]) -> None:
        lag: Counter[str] = Counter()
        for partition, position in positions.items():
            lag[partition.topic] += max(ends[partition] - position, 0)
        self.status.lag = dict(lag)
        if self.status.phase == "running" and not lag.total():
            self._recovered()

    def aborted(self) -> None:
        self.status.aborts += 1
        self._aborts_in_a_row += 1
        if self._aborts_in_a_row == _HOPELESS_ABORTS:
            self.status.failing_since = time.monotonic()
            log.error("%d commits in a row have failed, however small", _HOPELESS_ABORTS)

    def committed(self, tally: Tally) -> None:
        status = self.status
        if tally.did_work:
            self._recovered()
        status.total += tally
        status.commits += 1
        if tally.readings:
            status.last_reading_at = self._now()
            self._report_unseen_at = self._report_unseen_at or self._now() + _UNSEEN_SECONDS
        if tally.scored:
            newest = math.exp(tally.log_relative_rmse_sum / tally.scored)
            share = min(tally.scored / min(status.total.scored, _RECENT_FORECASTS), 1)
            status.relative_rmse = (status.relative_rmse or 1) ** (1 - share) * newest**share

    def _recovered(self) -> None:
        self._aborts_in_a_row, self.status.failing_since = 0, None

    def report_unseen(self, tasks: Collection[Task]) -> None:
        warn_of_unseen([name for task in tasks for name in task.shard.unseen])


def warn_of_unseen(names: Collection[str]) -> None:
    if names:
        log.warning(
            "%d series taught by `warm` have not appeared in the feed, which may name them "
            "differently: %s",
            len(names),
            ", ".join(map(repr, sorted(names)[:20])) + (", ..." if len(names) > 20 else ""),
        )
