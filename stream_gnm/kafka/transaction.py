"""One step's work, which Kafka shows either whole or not at all."""

import time
from collections import defaultdict
from uuid import uuid4

import numpy as np

from stream_gnm.kafka.protocols import Assignment, Committed, Headers, Message, Partition, Producer
from stream_gnm.kafka.status import LATENCY_BUCKETS, Tally
from stream_gnm.kafka.topics import Topics


class Transaction:
    """Filled by the router and the tasks, without I/O, and then committed."""

    def __init__(self) -> None:
        self.id = uuid4().hex
        self.forecasts: list[Message] = []
        self.alerts: list[Message] = []
        self.dead_letters: list[tuple[Message, Headers]] = []
        self.routed: dict[int, list[Message]] = defaultdict(list)  # by partition
        self.checkpoints: dict[int, list[Message]] = defaultdict(list)
        self.progress: dict[int, bytes] = {}
        self.offsets: dict[Partition, int] = {}
        self.tally = Tally()
        self._produced: list[tuple[int, int]] = []

    def commit(self, producer: Producer, topics: Topics, assignment: Assignment) -> None:
        """Raises `BrokerError` if the work is lost, or if it cannot be known whether it is."""
        producer.begin()

        # 1. What users read.
        producer.send(topics.output, self.forecasts)
        producer.send(topics.alerts, self.alerts)
        for message, headers in self.dead_letters:
            producer.send(topics.dead_letters, [message], headers=headers)

        # 2. The router's readings, each to the partition that holds its series.
        for number, messages in self.routed.items():
            producer.send(topics.source, messages, number)

        # 3. Admissions, evictions and the few series whose turn it is to be saved.
        for number, messages in self.checkpoints.items():
            producer.send(topics.state, messages, number)

        # 4. Where a restore must replay from to rebuild all the other series.
        for number, progress in self.progress.items():
            producer.send(topics.progress, [(b"progress", progress)], number)

        # 5. The offsets. The broker refuses them from a past generation, which fences a zombie,
        #    and hides them until step 6, which makes the next owner wait for the outcome.
        offsets = {partition: Committed(at, self.id) for partition, at in self.offsets.items()}
        producer.send_offsets(offsets, assignment)

        # 6. All of it becomes visible at once.
        producer.commit()
        self._count_latency()

    def time_from(self, produced: int, forecasts: int) -> None:
        """Count the latency of some forecasts from an input record's timestamp."""
        if produced > 0:
            self._produced.append((produced, forecasts))

    def _count_latency(self) -> None:
        now = time.time()
        for produced, forecasts in self._produced:
            seconds = max(now - produced / 1000, 0)
            self.tally.latency_counts[np.searchsorted(LATENCY_BUCKETS, seconds)] += forecasts
            self.tally.latency_sum += seconds * forecasts
