"""One worker at a time on the embedded log, stepped by hand on a clock of the test's own."""

import orjson

from stream_gnm.kafka.embedded import EmbeddedCluster
from stream_gnm.kafka.protocols import Committed, Partition
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.worker import Worker
from tests.kafka import feeds


class Rig:
    def __init__(self):
        self.cluster = EmbeddedCluster(retention_bytes=None)
        self.time = 2e9
        self.worker = None

    def settings(self, **changes):
        own = {"input": ["in"], "output": "out", "group": "g", "partitions": 2}
        return WorkerSettings(**feeds.CHEAP | own | {"commit_interval": 0} | changes)

    def start(self, **changes):
        """Replace the worker, without letting the old one save, and let the new one catch up."""
        if self.worker:
            self.worker.close()
        self.worker = Worker(self.settings(**changes), self.cluster, lambda: self.time)
        self.worker.start()
        return self.settle()

    def settle(self):
        quiet, status = 0, self.worker.status
        for _ in range(2000):
            self.time += 1
            commits = status.commits
            self.worker.step()
            quiet = quiet + 1 if status.ready and status.commits == commits else 0
            if quiet > 7:
                return status
        raise AssertionError(f"not settled: {status}")

    def send(self, named_messages, topic="in", **options):
        feeds.send(self.cluster, topic, named_messages, **options)

    def put(self, topic, value, key=None, partition=0, second=None):
        self.cluster.create_topic(topic, 3, {})
        timestamp = None if second is None else int(second * 1000)
        self.cluster.producer().send(topic, [(key, value)], partition, timestamp=timestamp)

    def published(self, topic="out"):
        return feeds.published(self.cluster, topic)

    def parsed(self, series, topic="out"):
        return [orjson.loads(row) for row in self.published(topic).get(series, [])]

    def expire(self, topic):
        for log in self.cluster.stored[topic].logs:
            log.delete_before(log.end)

    def reset_offset(self, topic, number, offset):
        self.cluster.groups["g"].offsets[Partition(topic, number)] = Committed(offset)
