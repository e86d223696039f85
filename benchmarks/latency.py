"""From a reading being produced to its forecast being read as committed, at half of full load."""

import threading
import time
from collections import defaultdict, deque
from contextlib import closing

import numpy as np

from benchmarks.harness import Result
from benchmarks.kafka_bench import CLIENTS, Bench
from benchmarks.run import backlog
from stream_gnm.kafka.protocols import partitions_of

SERIES = 1000
PACE_SECONDS = 0.01


def measure(quick: bool) -> list[Result]:
    results = []
    for client in CLIENTS:
        bench = Bench(client, SERIES, history=2100, steps=600)
        rate = backlog(bench, 60_000)[1] / 2
        with bench.process():
            bench.await_output()
            time.sleep(1)
            p99 = float(np.quantile(latencies(bench, rate, 5 if quick else 15), 0.99))
        name = f"run, {client}: p99 latency at {rate:,.0f} readings a second"
        results.append(Result(name, 1000 * p99, "ms", at_most=250))
    return results


def latencies(bench: Bench, rate: float, seconds: float) -> list[float]:
    size = round(rate * PACE_SECONDS)
    batches = [bench.next_messages(size) for _ in range(round(seconds / PACE_SECONDS))]
    due = defaultdict[bytes | None, deque[float]](deque)  # for each series, in order
    for count, batch in enumerate(batches):
        for key, _ in batch:
            due[key].append(count * PACE_SECONDS)

    def produce() -> None:
        for count, batch in enumerate(batches):
            time.sleep(max(started + count * PACE_SECONDS - time.monotonic(), 0))
            bench.producer.send(bench.input, batch)
            bench.producer.flush()

    found: list[float] = []
    with closing(bench.cluster.reader()) as reader:
        partitions = partitions_of(bench.cluster.topics([bench.output]))
        for partition, end in bench.cluster.end_offsets(partitions).items():
            reader.seek(partition, end)
        reader.poll(1.5, 1)  # connects
        started, feeder = time.monotonic(), threading.Thread(target=produce)
        feeder.start()
        while len(found) < size * len(batches):
            fetched, now = reader.poll(0.1, 2000), time.monotonic() - started
            found += [now - due[r.key].popleft() for records in fetched.values() for r in records]
            if now > 20 * seconds:
                raise TimeoutError("forecasts are missing")
        feeder.join()
    return found
