"""Keeps a store up to date with the output topics. It joins no group and writes nothing."""

import logging
import time
from contextlib import closing
from threading import Event

from stream_gnm.kafka.protocols import BrokerError, Cluster, Partition, Reader, partitions_of
from stream_gnm.runtime.status import STALL_SECONDS
from stream_gnm.web.store import Store

BACKLOG = 300_000  # forecasts read at the start, to fill the charts
BATCH = 2000
SURVEY_SECONDS = 1.0
RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


class Follower:
    """Reads every alert, and the forecasts from a little before the end."""

    def __init__(self, store: Store, forecast_topic: str, alert_topic: str) -> None:
        self._store = store
        self._topics = (forecast_topic, alert_topic)
        self._positions: dict[Partition, int] = {}
        self._topic_ids: dict[str, str] = {}
        self._alert_ends: tuple[float, dict[Partition, int]] | None = None  # and when they held
        self._surveyed, self._taken = time.monotonic(), 0
        self._heartbeat = time.monotonic()
        self.state = "starting"
        self.problem: str | None = None
        self.rate = 0.0  # forecasts a second

    @property
    def ready(self) -> bool:
        return self.state == "running" and not self.stalled

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._heartbeat > STALL_SECONDS

    def run(self, cluster: Cluster, stop: Event) -> None:
        """Follow the topics until `stop` is set, through any outage of the broker."""
        while not stop.is_set():
            self._heartbeat = time.monotonic()
            try:
                with closing(cluster.reader()) as reader:
                    self._follow(cluster, reader, stop)
            except BrokerError as error:
                self._report("disconnected", f"Kafka cannot be read: {error}")
                stop.wait(RETRY_SECONDS)

    def _follow(self, cluster: Cluster, reader: Reader, stop: Event) -> None:
        reading: set[Partition] = set()
        due = 0.0
        while not stop.is_set():
            self._heartbeat = time.monotonic()
            if self._heartbeat >= due:
                self._survey(cluster, reader, reading)
                due = time.monotonic() + SURVEY_SECONDS
            if not reading:
                stop.wait(SURVEY_SECONDS)
                continue
            for partition, records in reader.poll(0.1, BATCH).items():
                if partition.topic == self._topics[0]:
                    self._store.take_forecasts(record.value for record in records)
                else:
                    for record in records:
                        self._store.take_alerts([record.value], record.timestamp / 1000)
                self._positions[partition] = records[-1].offset + 1

    def _survey(self, cluster: Cluster, reader: Reader, reading: set[Partition]) -> None:
        """Find new partitions, see how far behind the reader is, and move it if need be."""
        began = time.monotonic()
        topics = cluster.topics(self._topics)
        remade = {name for name in topics if topics[name].id != self._topic_ids.get(name)}
        self._topic_ids = {name: topic.id for name, topic in topics.items()}
        for partition in list(self._positions):
            if partition.topic in remade or partition.topic not in topics:
                del self._positions[partition]
        for partition in reading - self._positions.keys():
            reading.remove(partition)
            reader.drop(partition)
        self._positions |= {partition: reader.position(partition) for partition in reading}

        partitions = partitions_of(topics)
        ends = cluster.end_offsets(partitions) if partitions else {}
        if new := [partition for partition in partitions if partition not in reading]:
            for partition, start in cluster.start_offsets(new).items():
                position = self._positions.get(partition, start)
                self._positions[partition] = (
                    position if start <= position <= ends[partition] else start
                )
        for partition in partitions:
            if self._skip_ahead(partition, ends, partition in reading) or partition not in reading:
                reader.seek(partition, self._positions[partition])
                reading.add(partition)

        self._store.lag = sum(max(end - self._positions[one], 0) for one, end in ends.items())
        self._note_alerts_read(began, ends)
        self._note_rate(began)
        if self._topics[0] not in topics:
            self._report("waiting", f"Topic {self._topics[0]} does not exist yet")
        else:
            behind = self._store.lag > max(BATCH, 5 * self.rate)
            loading = self._store.alerts.complete_until is None
            self._report("catching up" if behind or loading else "running", None)

    def _skip_ahead(self, partition: Partition, ends: dict[Partition, int], counted: bool) -> bool:
        """Pass over forecasts that are far behind, since only recent ones are shown."""
        if partition.topic != self._topics[0]:
            return False
        share = BACKLOG // sum(other.topic == partition.topic for other in ends)
        excess = ends[partition] - share - self._positions[partition]
        if excess <= (BACKLOG if counted else 0):
            return False
        self._positions[partition] += excess
        if counted:
            self._store.skip("behind", "forecasts come faster than they can be read", excess)
        return True

    def _note_alerts_read(self, now: float, ends: dict[Partition, int]) -> None:
        if self._alert_ends is None:
            self._alert_ends = now, {p: ends[p] for p in ends if p.topic == self._topics[1]}
        noted, goals = self._alert_ends
        if all(self._positions.get(p, 0) >= min(goals[p], ends.get(p, 0)) for p in goals):
            self._store.alerts.complete_until = noted
            self._alert_ends = None

    def _note_rate(self, now: float) -> None:
        if now - self._surveyed >= 3 * SURVEY_SECONDS:
            self.rate = (self._store.taken - self._taken) / (now - self._surveyed)
            self._surveyed, self._taken = now, self._store.taken

    def _report(self, state: str, problem: str | None) -> None:
        if problem and state != self.state:
            log.warning("%s; still trying", problem)
        elif self.problem and not problem:
            log.info("Reading %s", self._topics[0])
        self.state, self.problem = state, problem
