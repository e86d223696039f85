"""One step's work, which Kafka shows either whole or not at all."""

import time
from collections import defaultdict
from collections.abc import Iterable
from uuid import uuid4

from stream_gnm.kafka.decoding import DeadLetter
from stream_gnm.kafka.protocols import Assignment, Committed, Message, Partition, Producer
from stream_gnm.kafka.topics import Topics
from stream_gnm.runtime.outbox import Outbox

PROGRESS_KEY = b"progress"


class Transaction(Outbox):
    """Filled by the router and the tasks, without I/O, and then committed."""

    def __init__(self) -> None:
        super().__init__()
        self.id = uuid4().hex
        self.dead_letters: list[DeadLetter] = []
        self.routed: dict[int, list[Message]] = defaultdict(list)  # by partition
        self.progress: dict[int, bytes] = {}
        self.offsets: dict[Partition, int] = {}

    def add_dead_letters(self, letters: Iterable[DeadLetter]) -> None:
        for letter in letters:
            self.dead_letters.append(letter)
            self.tally.dead_letters[letter.reason] += 1

    def commit(self, producer: Producer, topics: Topics, assignment: Assignment) -> None:
        """Raises `BrokerError` if the work is lost, or if it cannot be known whether it is."""
        producer.begin()

        # 1. What users read.
        producer.send(topics.output, self.forecasts.keyed())
        producer.send(topics.alerts, self.alerts.keyed())
        for letter in self.dead_letters:
            producer.send(topics.dead_letters, [letter.message], headers=letter.headers)

        # 2. The router's readings, each to the partition that holds its series.
        for number, messages in self.routed.items():
            producer.send(topics.source, messages, number)

        # 3. Admissions, evictions, open episodes, and the few series whose turn it is to be saved.
        for number, entries in self.changelogs.items():
            producer.send(topics.state, entries, number)

        # 4. Where a restore must replay from to rebuild all the other series.
        for number, progress in self.progress.items():
            producer.send(topics.progress, [(PROGRESS_KEY, progress)], number)

        # 5. The offsets. The broker refuses them from a past generation, which fences a zombie,
        #    and hides them until step 6, which makes the next owner wait for the outcome.
        offsets = {partition: Committed(at, self.id) for partition, at in self.offsets.items()}
        producer.send_offsets(offsets, assignment)

        # 6. All of it becomes visible at once.
        producer.commit()
        self.count_latency(time.time())
