"""The loop of `run`: follow the group, fetch, let each job work, commit."""

import gc
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Unavailable
from stream_gnm.kafka.inbox import Inbox
from stream_gnm.kafka.intake import Intake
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
from stream_gnm.kafka.roster import Roster
from stream_gnm.kafka.router import Router
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.task import Task
from stream_gnm.kafka.topics import Topics, internal_topic
from stream_gnm.kafka.transaction import Transaction

STEP_SECONDS = 0.5  # after this, or this much output, the other jobs wait for the next step
STEP_BYTES = 16 << 20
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
        intake = Intake(settings, topics)
        self._tools = Tools(settings, topics, cluster, member, inbox, intake, now)

    def step(self) -> None:
        """One turn of the loop, with at most one transaction."""
        try:
            self._survey()
            if not self._follow_group():
                self._reporter.beat("joining")
                return
            self._fetch()
            self._work()
        except OffsetOutOfRange:
            self._drop(*self._jobs())  # restoring finds out what has been lost
        except (BrokerError, Unavailable) as error:
            self._reporter.trouble(error)
            self._surveyed_at = -math.inf
        else:
            self._reporter.stepped(self._router, self._tasks.values())

    def save(self) -> None:
        """Save what a few seconds allow, so that the next owner has less to replay."""
        deadline = time.monotonic() + SAVE_ON_STOP_SECONDS
        while self.status.phase in ("running", "restoring") and time.monotonic() < deadline:
            tasks = [task for task in self._tasks.values() if task.live and task.shard.unsaved]
            if not tasks:
                break
            transaction = Transaction()
            for task in tasks:
                task.checkpoint(transaction, everything=True)
            try:
                self._commit(transaction, list(tasks))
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
            for job in self._jobs():
                kept = isinstance(job, Task) and job.source in assignment.partitions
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
        due = [task.source for n, task in self._tasks.items() if task.live and n in self._routed_to]
        self._routed_to = set()

        def arrived() -> bool:
            return all(inbox.position(source) < inbox.fetched(source) for source in due)

        if interval and not arrived():
            inbox.fill(interval / 2, arrived)
        self._worked_at = time.monotonic()

    def _work(self) -> None:
        transaction, writers = Transaction(), list[Job]()
        deadline, self._busy = self._now() + STEP_SECONDS, False
        try:
            for job in self._jobs():
                self._step(job, transaction, writers)
                full = transaction.tally.output_bytes > STEP_BYTES or self._now() > deadline
                if full and job is not self._router:
                    self._busy = True
                    break
        except (BrokerError, Unavailable):
            self._commit(transaction, writers)  # the job that failed had added nothing
            raise
        self._commit(transaction, writers)

    def _step(self, job: Job, transaction: Transaction, writers: list[Job]) -> None:
        was_live, written = job.live, len(transaction.progress)
        try:
            self._busy |= job.step(transaction)
        except (BrokerError, Unavailable):
            if not job.live:
                self._drop(job)
            raise
        if len(transaction.progress) > written:
            writers.append(job)
        if isinstance(job, Task):
            self._tasks[job.source.number] = self._tasks.pop(job.source.number)
            if job.live and not was_live:
                self._reporter.restored(job)

    def _commit(self, transaction: Transaction, writers: list[Job]) -> None:
        if not writers:
            return
        assert self._producer and self._assignment
        try:
            transaction.commit(self._producer, self._tools.topics, self._assignment)
        except BrokerError:
            # Memory may now be ahead of the log. Only the log can tell, so start again from it.
            self._close_producer()
            self._drop(*writers)
            self.status.aborts += 1
            raise
        self._routed_to = set(transaction.routed)
        self._reporter.committed(transaction.tally)

    def _jobs(self) -> list[Job]:
        return [*filter(None, [self._router]), *self._tasks.values()]

    def _drop(self, *jobs: Job) -> None:
        for job in jobs:
            if isinstance(job, Task):
                del self._tasks[job.source.number]
            else:
                self._router = None
            job.close()

    def _close_producer(self) -> None:
        if self._producer:
            self._producer.close()
            self._producer = None


def compile_kernels(settings: WorkerSettings) -> None:
    """Before joining, so that the group does not wait for it."""
    times = np.datetime64("2000-01-03") + np.arange(3) * np.timedelta64(1, "D")
    Engine.from_settings(settings).update(["warm-up"] * 3, times, [1.0, 2.0, 3.0])
