"""Real workers on the embedded log, in one thread, under a seeded schedule of faults.

Every call that a worker makes to Kafka is a point at which it may crash, get an error (before or
after the call took effect), or freeze while the rest of the world goes on without it.
"""

import functools
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np

from stream_gnm.core.types import Readings
from stream_gnm.kafka.embedded import EmbeddedCluster
from stream_gnm.kafka.protocols import BrokerError, partition_for_key
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.warm import warm
from stream_gnm.kafka.worker import Worker
from tests.kafka.feeds import CHEAP, START, message, stream

STEP = 12 * 3600
STEPS = 56
INPUT_PARTITIONS = 3
RULES = [
    {"name": "quiet", "kind": "silent", "for": "2d"},
    {"name": "odd", "kind": "anomaly", "score": 2},
    {"name": "high", "above": 57},
]
VARIANTS = [{}, {"publish_every": 3}, {"aligned": True}]
DRAWS = 10  # feeds for each variant
POISON = [
    b"junk",
    b"\xff\xfe\x00",
    b"\x00\xff\xff\xff\xff{}",
    b"[" * 5000,
    b'{"series": "\\ud800", "timestamp": 1, "value": 1}',
    b'{"series": "s5", "timestamp": 1e400, "value": 1}',
    b'{"series": "s5", "timestamp": "9999-99-99", "value": {}}',
]
# Calls that never leave the client.
LOCAL = {"seek", "drop", "pause", "position"}


def settings_for(variant, checkpoint_interval):
    own = {"input": ["in"], "output": "out", "group": "g", "partitions": 3, "commit_interval": 0}
    return WorkerSettings(
        **CHEAP, **own, alerts=RULES, checkpoint_interval=checkpoint_interval, **VARIANTS[variant]
    )


def feed(keyed, draw):
    """(partition, timestamp, wrong timestamp or None, value).

    Some series pause, one for so long that it is evicted. One is slow, and one sends in bulk.
    """
    chance = random.Random(draw)
    absent = {"s1": range(10, 18), "s2": range(8, 50), "s3": range(20), "s4": range(40, STEPS)}
    slow_steps = range(chance.randrange(4), STEPS, chance.randrange(34, 50))
    for t in range(STEPS):
        second = START + t * STEP
        stamp = second * 1000
        for series in (f"s{n}" for n in range(7) if t not in absent.get(f"s{n}", ())):
            value = 50 + 9 * np.sin(t / 3) + chance.gauss(0, 1) + 500 * (t % 17 == 16)
            # A wrong time may cost its own reading, unless the series keeps to one partition.
            at_home = keyed or series == "s6"
            partition = home(series) if at_home else chance.randrange(INPUT_PARTITIONS)
            is_wrong = series == "s6" and t % 3 == 2 and chance.random() < 0.6
            wrong = chance.choice(wrong_times(stamp)) if is_wrong else None
            yield partition, stamp, wrong, message(series, second, float(value))
        if t in slow_steps:
            yield home("slow"), stamp, None, message("slow", second, float(t))
        if t % 4 == 3:
            readings = [
                message("bulk", second - 3600 * back, t + back) for back in range(47, -1, -8)
            ]
            yield home("bulk"), stamp, None, b"[" + b",".join(readings) + b"]"
        if t % 5 == 0:
            yield t % INPUT_PARTITIONS, stamp, None, chance.choice(POISON)


def home(series):
    return partition_for_key(series.encode(), INPUT_PARTITIONS)


def wrong_times(stamp):
    days = 86_400_000
    return [
        stamp + 300_000,
        stamp + 3 * days,
        stamp + 900 * days,
        stamp * 10**6,
        stamp - 3 * days,
        1,
    ]


class Crash(BaseException):
    pass


class Exposed:
    """A cluster, reader, member or producer whose calls meet the world's faults."""

    def __init__(self, world, node, inner, kind):
        self._world, self._node, self._inner, self._kind = world, node, inner, kind

    def __getattr__(self, name):
        method = getattr(self._inner, name)
        return method if name in LOCAL else functools.partial(self._call, name, method)

    def _call(self, name, method, *arguments, **options):
        world, point = self._world, f"{self._kind}.{name}"
        if name == "close":
            return None if self._kind == "producer" and world.happens(0.3) else method()
        world.disturb(self._node, point)
        if point == "member.poll":
            return method(0)
        if point == "reader.poll":
            return method(0, world.chance.choice([1, 4, 30, 1000]) if world.fault_rate else 1000)
        result = method(*arguments, **options)
        if name in ("reader", "member", "producer"):
            if name == "member":
                self._node.member = result
            return Exposed(world, self._node, result, name)
        if self._kind == "producer":
            world.disturb(self._node, f"after {point}")
        return result


@dataclass(eq=False)
class Node:
    worker: Worker = None
    member: object = None
    started: bool = False
    frozen: bool = False


class World:
    def __init__(self, variant, draw, seed):
        self.chance = random.Random(seed)
        self.settings = settings_for(variant, self.chance.choice([0, 2, 8, 3600]))
        self.cluster = EmbeddedCluster(retention_bytes=None)
        self.cluster.create_topic("in", INPUT_PARTITIONS, {})
        self.unsent = list(feed(self.settings.aligned, draw))[::-1]
        self.has_wrong_times = False
        self.nodes, self.dead = [], []
        self.fault_rate = 0
        self.timeout_rate = self.chance.choice([0.003, 0.03])  # of open transactions
        self.faults = Counter()
        self.time = 2e9
        # Where work is slow, batches shrink and commits fall in the middle of records.
        self.slowness = self.chance.choice([0, 0, 0.02, 0.1])
        if not self.settings.aligned:
            micros = (START + np.arange(-30, 3) * STEP) * 10**6
            warm(self.cluster, self.settings, [Readings(["s0"] * 33, micros, np.arange(33.0))])

    def now(self):
        self.time += self.slowness * self.chance.random() if self.fault_rate else 0
        return self.time

    def happens(self, probability):
        return self.fault_rate and self.chance.random() < probability

    def disturb(self, node, point):
        # The moments when a transaction has written something are few, and matter most.
        rate = self.fault_rate * (5 if "offsets" in point and "producer" in point else 1)
        if not node.started or not self.happens(rate):
            return
        kind = self.chance.choice(["crash", "error", "error", "freeze", "freeze"])
        self.faults[kind, point] += 1
        if kind == "crash":
            raise Crash
        if kind == "error":
            raise BrokerError("injected")
        node.frozen = True
        if self.happens(0.8):
            node.member.close()  # its session runs out
        if sum(each.frozen for each in self.nodes) < 3:
            for _ in range(self.chance.randrange(60)):
                self.turn()
        node.frozen = False

    def add_worker(self):
        node = Node()
        exposed = Exposed(self, node, self.cluster, "cluster")
        node.worker = Worker(self.settings, exposed, self.now)
        node.worker.start()
        node.started = True
        self.nodes.append(node)

    def drive(self, node, action):
        try:
            action()
        except Crash:
            self.nodes.remove(node)
            self.dead.append(node)

    def leave(self, node):
        node.worker.save()
        node.worker.close()
        self.nodes.remove(node)

    def send(self, count):
        producer = self.cluster.producer()
        for _ in range(min(count, len(self.unsent))):
            partition, timestamp, wrong, value = self.unsent.pop()
            timestamp = wrong if wrong and self.has_wrong_times else timestamp
            producer.send("in", [(None, value)], partition, timestamp=timestamp)

    def turn(self):
        self.time += 0.2
        awake = [node for node in self.nodes if not node.frozen]
        if not awake or (len(awake) < 3 and self.happens(0.03)):
            self.add_worker()
        elif self.happens(0.01):
            node = self.chance.choice(awake)
            self.drive(node, lambda: self.leave(node))
        else:
            node = self.chance.choice(awake)
            self.drive(node, node.worker.step)
        if self.happens(0.3):
            self.send(self.chance.randrange(9))
        if self.dead and self.happens(0.3):
            self.dead.pop().member.close()
        if self.cluster.open_transactions and self.happens(self.timeout_rate):
            self.cluster.end(self.chance.choice(self.cluster.open_transactions), "aborted")
        if self.happens(0.02):
            for topic in self.cluster.stored.values():
                for log in topic.logs if topic.config["cleanup.policy"] == "compact" else ():
                    log.compact()

    def settle(self):
        """End the faults, let every timeout run out, and work until there is nothing left."""
        self.fault_rate = 0
        self.send(len(self.unsent))
        for node in self.dead:
            node.member.close()
        for transaction in list(self.cluster.open_transactions):
            self.cluster.end(transaction, "aborted")
        if not self.nodes:
            self.add_worker()
        quiet = 0
        for _ in range(500):
            self.time += 0.2
            before = [node.worker.status.total.readings for node in self.nodes]
            for node in self.nodes:
                node.worker.step()
            statuses = [node.worker.status for node in self.nodes]
            idle = all(s.phase == "running" and not any(s.lag.values()) for s in statuses)
            quiet = quiet + 1 if idle and before == [s.total.readings for s in statuses] else 0
            if quiet > 12:  # longer than the lag takes to be measured
                return
        raise AssertionError("the workers never caught up")

    def outcome(self):
        """What a reader of committed records sees, in order for each topic and key."""
        seen = {}
        for topic in ("out", "out.alerts"):
            for record in stream(self.cluster, topic):
                seen.setdefault((topic, record.key), []).append(record.value)
        return seen | {"dead": sorted(r.value for r in stream(self.cluster, "out.dead-letters"))}


@functools.cache
def undisturbed(variant, draw):
    """With no fault, and with every record's time right."""
    world = World(variant, draw, seed=0)
    world.settle()
    return world.outcome()


def simulate(seed):
    """Whether one schedule ends as the undisturbed run does, and the faults that it had."""
    variant, draw = seed % len(VARIANTS), seed % DRAWS
    world = World(variant, draw, seed)
    world.has_wrong_times = True
    world.fault_rate = world.chance.choice([0.003, 0.01, 0.02])
    while world.unsent:
        world.turn()
    world.settle()
    return world.outcome() == undisturbed(variant, draw), world.faults
