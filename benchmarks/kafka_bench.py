"""What the benchmarks on a real broker share: a warmed group, and a feed for it."""

import logging
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks.harness import START, sensor_values
from stream_gnm.core.types import Readings
from stream_gnm.engine.engine import Engine
from stream_gnm.kafka.parcels import partition_of
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import Message, partitions_of, patiently
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.topics import routed_topic
from stream_gnm.kafka.worker import Worker
from stream_gnm.runtime.records import Seed, pack
from tests.kafka.broker import shared_broker
from tests.kafka.feeds import eventually, message
from tests.support import COMMAND

CLIENTS = ("kafka-python", "confluent")
DISTINCT = 101  # histories
_FIRST_SECOND = int(START.astype("datetime64[s]").astype(int))


class Bench:
    """A new group whose series have learned `history` steps, and three input partitions."""

    def __init__(self, client: str, series: int, history: int, steps: int, step: int = 60) -> None:
        group, self.address = uuid.uuid4().hex[:8], shared_broker().address
        logging.getLogger("stream_gnm").setLevel(logging.ERROR)
        self.input, self.output = f"{group}-in", f"{group}-out"
        own: dict[str, Any] = {"input": [self.input], "output": self.output, "group": group}
        self.settings = WorkerSettings(bootstrap=self.address, kafka_client=client, **own)
        # The feed and the reader take the cheaper client, to leave the cores to the worker.
        self.cluster = connect(self.settings.model_copy(update={"kafka_client": "confluent"}))
        self.names = [f"site-{n % 50}/sensor-{n}" for n in range(series)]
        shared = sensor_values(DISTINCT, history + steps, seed=7)[:, np.arange(series) % DISTINCT]
        self.values = (shared * np.random.default_rng(0).normal(1, 0.001, shared.shape)).round(3)
        self._step, self._sent = step, history * series
        self.cluster.create_topic(self.input, 3, {})
        patiently(
            lambda: self.cluster.end_offsets(partitions_of(self.cluster.topics([self.input])))
        )
        self.producer = self.cluster.producer()
        if history:
            self._seed(history)

    def _seed(self, steps: int) -> None:
        """As `warm` does, but series share their histories, since learning them all is slow."""
        engine, donors = Engine.from_settings(self.settings), self.names[:DISTINCT]
        micros = (_FIRST_SECOND + np.arange(steps) * self._step) * 10**6
        for n, name in enumerate(donors):
            engine.ingest(Readings([name] * steps, micros, self.values[:steps, n]))
        states = [engine.export(name) for name in donors]
        topic, shape = patiently(lambda: routed_topic(self.cluster, self.settings))
        for name, state in zip(self.names, cycle(states)):
            seed = pack(Seed(name, steps, state))
            self.producer.send(topic, [(b"", seed)], partition_of(name, shape.partitions))
        self.producer.flush()

    def next_messages(self, count: int) -> list[Message]:
        messages: list[Message] = []
        for place in range(self._sent, self._sent + count):
            t, n = divmod(place, len(self.names))
            value = float(self.values[t % len(self.values), n])
            name, second = self.names[n], _FIRST_SECOND + t * self._step
            messages.append((name.encode(), message(name, second, value)))
        self._sent += count
        return messages

    def send(self, count: int) -> None:
        for first in range(0, count, 50_000):
            self.producer.send(self.input, self.next_messages(min(50_000, count - first)))
            self.producer.flush()

    @contextmanager
    def worker(self) -> Iterator[Worker]:
        """In this process, to be stepped. It has taken in the history."""
        with closing(Worker(self.settings)) as worker:
            worker.start()
            step_until(worker, lambda: worker.status.series == len(self.names))
            worker.save()
            yield worker

    @contextmanager
    def process(self, *flags: str) -> Iterator["subprocess.Popen[bytes]"]:
        command = [*COMMAND, "run", "--bootstrap", self.address, "--input", self.input]
        command += ["--output", self.output, "--group", self.settings.require("group")]
        command += ["--kafka-client", self.settings.kafka_client, *flags]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    def await_output(self) -> float:
        """Send a step of every series. Seconds until each has a new forecast."""
        started = time.monotonic()
        partitions = partitions_of(eventually(lambda: self.cluster.topics([self.output])))
        ends = patiently(lambda: self.cluster.end_offsets(partitions, stable=False))
        self.send(len(self.names))
        with closing(self.cluster.reader()) as reader:
            for partition, end in ends.items():
                reader.seek(partition, end)
            waiting = {name.encode() for name in self.names}

            def all_came() -> bool:
                for records in reader.poll(0.1, 10**5).values():
                    waiting.difference_update(record.key for record in records)
                return not waiting

            eventually(all_came, 600)
        return time.monotonic() - started


def step_until(worker: Worker, done: Any) -> None:
    deadline = time.monotonic() + 900
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the worker is stuck: {worker.status}")
        worker.step()
