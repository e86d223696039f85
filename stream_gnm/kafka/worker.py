"""The loop of `run`: follow the group, fetch, let each job work, commit."""

import gc
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Unavailable
from stream_gnm.kafka.agreement import Agreement
from stream_gnm.kafka.decoding import RecordDecoder
from stream_gnm.kafka.inbox import Inbox
from stream_gnm.kafka.job import Job, Tools
from stream_gnm.kafka.membership import Membership
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import (
    Assignment,
    BrokerError,
    Cluster,
    OffsetOutOfRange,
    Producer,
    patiently,
)
from stream_gnm.kafka.reporter import Reporter
from stream_gnm.kafka.router import Router
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.task import Task
from stream_gnm.kafka.topics import NEW_GROUP, Topics, internal_topic
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.pace import Pace
from stream_gnm.runtime.roster import Roster, SplitSeries

SURVEY_SECONDS = 2.0
SAVE_ON_STOP_SECONDS = 5.0

log = logging.getLogger(__name__)


class Worker:
    """One member of a group. `run` is `start`, `step` over and over, `save` and `close`.

    `cluster` is made from the settings unless it is given, and `now` is the wall clock.
    """

    def __init__(
        self,
        settings: WorkerSettings,
        cluster: Cluster | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        if not settings.input_pattern:
            settings.require("input")
        settings.require("output")
        self._group = settings.require("group")
        self._settings, self._cluster, self._now = settings, cluster, now
        self._reporter = Reporter(now)
        self.status = self._reporter.status
        self._resources = ExitStack()
        self._roster = Roster(settings.max_series)
        self._assignment: Assignment | None = None
        self._producer: Producer | None = None
        self._router: Router | None = None
        self._tasks: dict[int, Task] = {}  # in the order of their next turn
        self._start = settings.start
        self._routed_to: set[int] = set()
        self._busy = False
        self._worked_at = self._surveyed_at = -math.inf

    def run(self, stop: threading.Event) -> None:
        """Work until told to stop. Raises `UserError` for what only a person can put right."""
        with closing(self):
            self.start()
            while not stop.is_set():
                self.step()
                if self.status.phase == "disconnected":
                    stop.wait(0.5)
            self.save()

    def start(self) -> None:
        settings, now, hold = self._settings, self._now, self._resources.enter_context
        cluster = self._cluster or hold(closing(connect(settings)))
        topics = patiently(lambda: Topics.set_up(cluster, settings))
        compile_kernels(settings)
        gc.set_threshold(100_000)  # a step makes many tuples and no cycles
        inbox = hold(closing(patiently(lambda: Inbox(cluster))))
        member = hold(closing(patiently(lambda: Membership(cluster, settings, topics.source, now))))
        decoder, pace = RecordDecoder(settings, topics), Pace(settings, now)
        self._tools = Tools(settings, topics, cluster, member, inbox, decoder, pace, now)
        self._agreement = Agreement(self._tools)

    def step(self) -> None:
        """One turn of the loop, with at most one transaction."""
        try:
            self._survey()
            if not self._follow_group():
                self._reporter.beat("joining")
                return
            self._fetch()
            self._work()
            self._agreement.step()
        except SplitSeries as error:
            raise UserError(
                f"{error} of the input, which --aligned does not allow: leave that off and "
                f"{NEW_GROUP}"
            ) from None
        except OffsetOutOfRange:
            self._agreement.close()
            self._drop(*self._jobs())  # restoring finds out what has been lost
        except (BrokerError, Unavailable) as error:
            self._reporter.trouble(error)
            self._surveyed_at = -math.inf
        else:
            self._reporter.stepped(self._router, self._tasks.values())
            self.status.other_settings = len(self._agreement.differing)

    def save(self) -> None:
        """Save what a few seconds allow, so that the next owner has less to replay."""
        deadline = time.monotonic() + SAVE_ON_STOP_SECONDS
        while self.status.phase in ("running", "restoring") and time.monotonic() < deadline:
            tasks = [task for task in self._tasks.values() if task.live and task.changelog.unsaved]
            if not tasks:
                break
            transaction = Transaction()
            for task in tasks:
                task.save_everything(transaction)
            try:
                self._commit(transaction)
            except BrokerError:
                break
        self._reporter.report_unseen(self._tasks.values())

    def close(self) -> None:
        self._close_producer()
        self._resources.close()
        self._reporter.beat("stopped")

    def _survey(self) -> None:
        """Now and then, see that the broker answers and that the topics are as they were."""
        if self._now() - self._surveyed_at < SURVEY_SECONDS:
            return
        cluster = self._tools.cluster
        self._tools.topics.check_unchanged(cluster)
        if self._router and self._router.inputs_changed():
            self._drop(self._router)
            self._start = "oldest"  # a topic made since the start is read whole
        positions = {p: at for job in self._jobs() for p, at in job.positions().items()}
        self._reporter.surveyed(positions, cluster.end_offsets(positions))
        if self.status.phase in ("running", "restoring"):  # or nothing has been asked of it
            self._tools.inbox.revive(self._now())
        self._surveyed_at = self._now()

    def _follow_group(self) -> bool:
        """Have a job for each partition that the group gives. False during a rebalance."""
        tools = self._tools
        if (assignment := tools.member.poll(timeout=1.0)) is None:
            return False
        numbers = sorted(partition.number for partition in assignment.partitions)
        if assignment is not self._assignment:
            self._close_producer()
            self._agreement.reassign(numbers)
            for job in self._jobs():
                kept = isinstance(job, Task) and job.partition in assignment.partitions
                if not (kept and job.is_current()):
                    self._drop(job)
            self._assignment = assignment
            log.info("Working on partitions %s of %s", numbers, tools.topics.source)
        if numbers and self._producer is None:
            # Named by partition, so that a successor ends at once what this one leaves open.
            self._producer = tools.cluster.producer(internal_topic(self._group, str(numbers[0])))
        for number in numbers:
            if number not in self._tasks:
                self._tasks[number] = Task(tools, number, self._roster)
        if 0 in numbers and self._router is None and not self._settings.aligned:
            self._router = Router(tools, self._start)
        return True

    def _fetch(self) -> None:
        inbox, interval = self._tools.inbox, self._settings.commit_interval.total_seconds()
        inbox.fill(0 if self._busy else self._worked_at + interval - time.monotonic())
        # What this worker has just routed to itself is moments away, or else a whole step late.
        due = [
            task.partition for n, task in self._tasks.items() if task.live and n in self._routed_to
        ]
        self._routed_to = set()

        def arrived() -> bool:
            return all(inbox.position(source) < inbox.fetched(source) for source in due)

        if interval and not arrived():
            inbox.fill(interval / 2, arrived)
        self._worked_at = time.monotonic()

    def _work(self) -> None:
        transaction, self._busy = Transaction(), False
        self._tools.inbox.share = self._tools.pace.share
        try:
            self._restore(transaction)
            if self._router and self._router.live:
                self._busy |= self._router.work(transaction)
            self._forecast(transaction)
        except (BrokerError, Unavailable):
            self._commit(transaction)  # the job that failed had added nothing
            raise
        self._commit(transaction)

    def _restore(self, transaction: Transaction) -> None:
        """Give each job that is not live a moment, in turn."""
        pace = self._tools.pace
        pace.begin()
        for job in [job for job in self._jobs() if not job.live]:
            try:
                while (progressed := job.restore(transaction)) and not job.live and pace.has_time():
                    self._busy = True
            except (BrokerError, Unavailable):
                self._drop(job)
                raise
            self._busy |= progressed
            if isinstance(job, Task):
                self._send_to_back(job)
                if job.live:
                    self._reporter.restored(job)
            if not pace.has_time():
                break

    def _forecast(self, transaction: Transaction) -> None:
        """Give each live task a batch in turn, until there are no more or the commit is full."""
        pace = self._tools.pace
        pace.begin()
        waiting = [task for task in self._tasks.values() if task.live]
        while waiting:
            if self._roster.is_nearly_full:  # which series have gone quiet shows only in step
                waiting.sort(key=lambda task: task.shard.eviction.pauses.now)
            if (task := waiting.pop(0)).has_work(transaction):
                task.work(transaction)
                waiting.append(task)
                self._send_to_back(task)
                if not (pace.has_time() and pace.has_room(transaction.tally.output_bytes)):
                    self._busy = True
                    break

    def _send_to_back(self, task: Task) -> None:
        self._tasks[task.partition.number] = self._tasks.pop(task.partition.number)

    def _commit(self, transaction: Transaction) -> None:
        writers = [job for job in self._jobs() if job.live and job.record_progress(transaction)]
        if not writers:
            return
        assert self._producer and self._assignment
        try:
            transaction.commit(self._producer, self._tools.topics, self._assignment)
        except BrokerError:
            # Memory may now be ahead of the log. Only the log can tell, so start again from it.
            self._close_producer()
            self._drop(*writers)
            self._tools.pace.failed()
            self._reporter.aborted()
            raise
        if transaction.tally.did_work:
            self._tools.pace.succeeded()
        self._routed_to = set(transaction.routed)
        self._reporter.committed(transaction.tally)

    def _jobs(self) -> list[Job]:
        return [*filter(None, [self._router]), *self._tasks.values()]

    def _drop(self, *jobs: Job) -> None:
        for job in jobs:
            if isinstance(job, Task):
                del self._tasks[job.partition.number]
            else:
                self._router = None
            job.close()

    def _close_producer(self) -> None:
        if self._producer:
            self._producer.close()
            self._producer = None


def compile_kernels(settings: WorkerSettings) -> None:
    """Before joining, so that the group does not wait for it."""
    times = np.datetime64("2000-01-03") + np.array([0, 1, 4])  # the gap has a calendar reviewed
    Engine.from_settings(settings).update(["warm-up"] * 3, times, [1.0, 2.0, 3.0])
