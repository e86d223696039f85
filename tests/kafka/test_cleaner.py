"""Reading what Kafka's real log cleaner leaves behind, and topics that are deleted in use."""

import os
import time
from contextlib import closing, suppress
from functools import partial

import pytest
from kafka import KafkaAdminClient
from kafka.record import MemoryRecords

from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import BrokerError, Partition, patiently
from stream_gnm.kafka.settings import KafkaSettings, WorkerSettings
from stream_gnm.kafka.topics import internal_topic
from stream_gnm.kafka.worker import Worker
from tests.kafka.feeds import (
    CHEAP,
    eventually,
    one_engine,
    published,
    send,
    sensor_messages,
    stream,
)

KINDS = ("data", "marker")  # by whether it is a control batch
EAGER = {
    "cleanup.policy": "compact",
    "segment.ms": "1",
    "min.cleanable.dirty.ratio": "0",
    "delete.retention.ms": "0",
}


@pytest.fixture
def cluster(cleaning, client):
    with closing(connect(KafkaSettings(bootstrap=cleaning.address, kafka_client=client))) as found:
        yield found


def new_topic(cluster, name, config):
    cluster.create_topic(name, 1, config)
    patiently(lambda: cluster.end_offsets([Partition(name, 0)]))
    return Partition(name, 0)


def transact(producer, topic, key, value, ending="commit"):
    time.sleep(0.01)  # so that it begins a segment
    producer.begin()
    producer.send(topic, [(key, value)])
    producer.flush()
    getattr(producer, ending)()


def segments(broker, topic):
    return sorted((broker.directory / "data" / f"{topic}-0").glob("*.log"))


def batches(broker, topic):
    """Those of the first segment, into which the cleaner gathers what it keeps."""
    with suppress(FileNotFoundError, IndexError):
        return list(MemoryRecords(segments(broker, topic)[0].read_bytes()))
    return []


def empty_kinds(broker, topic):
    return [KINDS[b.is_control_batch] for b in batches(broker, topic) if not b.records_count]


def leave_empty_batches(broker, cluster, topic):
    new_topic(cluster, topic, EAGER)
    with closing(cluster.producer()) as plain:
        plain.send(topic, [(b"model", b"old")])
        plain.flush()
    for number, endings in enumerate([["commit"], ["flush"], ["commit", "flush"]]):
        with closing(patiently(partial(cluster.producer, f"{topic}-{number}"))) as killed:
            for ending in endings:
                transact(killed, topic, b"model", b"old", ending)
            cluster.producer(f"{topic}-{number}").close()  # a successor, with nothing to write
    with closing(cluster.producer(topic)) as worker:

        def cleaned():
            transact(worker, topic, b"model", b"new")
            return empty_kinds(broker, topic)[:4] == ["data", "data", "marker", "marker"]

        eventually(cleaned, pause=0.1)


def end_at_an_empty_batch(broker, topic, kind):
    """Cut a stopped broker's log, as the loss of a leader may. The cleaner seldom leaves it so."""
    kept = []
    for batch in batches(broker, topic):
        kept.append(batch)
        if not batch.records_count and KINDS[batch.is_control_batch] == kind:
            break
    first = segments(broker, topic)[0]
    for path in set(first.parent.glob("0*")) - {first}:
        path.unlink()
    os.truncate(first, sum(batch.size_in_bytes for batch in kept))


@pytest.fixture(scope="module")
def cleaning(own_broker):
    with own_broker({"log.cleaner.backoff.ms": 50}) as broker:
        with closing(connect(KafkaSettings(bootstrap=broker.address))) as cluster:
            for topic in ("whole", *KINDS):
                leave_empty_batches(broker, cluster, topic)
        broker.kill()
        for kind in KINDS:
            end_at_an_empty_batch(broker, kind, kind)
        yield broker.start()


@pytest.mark.parametrize("fetch_bytes", [1, 1 << 20])  # with 1, each batch comes alone
@pytest.mark.parametrize(
    ("topic", "kept"), [("whole", {b"new"}), ("data", set()), ("marker", set())]
)
def test_empty_batches_are_passed_over(cleaning, client, topic, kept, fetch_bytes):
    fetching = {"max.partition.fetch.bytes": fetch_bytes}
    settings = KafkaSettings(bootstrap=cleaning.address, kafka_client=client, client=fetching)
    partition, values = Partition(topic, 0), set()
    with closing(connect(settings)) as cluster, closing(cluster.reader()) as reader:
        end = patiently(lambda: cluster.end_offsets([partition]))[partition]
        reader.seek(partition, 0)

        def reached_the_end():
            values.update(record.value for record in reader.poll(0.05, 9).get(partition, []))
            return reader.position(partition) == end

        eventually(reached_the_end, 30)
    assert end > 0 and empty_kinds(cleaning, topic)
    assert values == kept


def test_a_large_batch_is_read_after_the_cleaner_has_packed_it_anew(cluster, name):
    partition = new_topic(cluster, name, EAGER | {"max.message.bytes": str(8 << 20)})
    large = os.urandom(3 << 20)
    with closing(patiently(lambda: cluster.producer(name))) as worker:
        transact(worker, name, b"large", b"old")
        transact(worker, name, b"large", large)

        def cleaned():
            transact(worker, name, b"other", b"")
            values = [record.value for record in stream(cluster, partition.topic)]
            return b"old" not in values and values

        assert large in eventually(cleaned, pause=0.1)


def test_a_group_restores_after_a_kill_and_compaction(cleaning, cluster, client, name):
    own = {"input": [f"{name}-in"], "output": f"{name}-out", "group": name, "partitions": 1}
    settings = WorkerSettings(**CHEAP, **own, bootstrap=cleaning.address, kafka_client=client)
    state, feed = internal_topic(name, "state"), list(sensor_messages(3, 20))
    new_topic(cluster, internal_topic(name, "routed"), {})
    new_topic(cluster, state, EAGER)

    def run(messages):
        send(cluster, f"{name}-in", messages, partitions=1)
        with closing(Worker(settings)) as worker:
            worker.start()
            eventually(lambda: worker.step() or worker.status.total.forecasts == len(messages))

    run(feed[:30])
    key, checkpoint = next((r.key, r.value) for r in reversed(list(stream(cluster, state))))
    with closing(cluster.producer(name)) as killed:
        transact(killed, state, key, b"half done", "flush")
        cluster.producer(name).close()
    with closing(cluster.producer(f"{name}-next")) as other:
        eventually(
            lambda: (
                transact(other, state, key, checkpoint) or "marker" in empty_kinds(cleaning, state)
            ),
            pause=0.1,
        )
    run(feed[30:])
    expected = one_engine(settings, feed)
    eventually(lambda: published(cluster, f"{name}-out") == expected)


def test_a_worker_leaves_a_deleted_input_deleted_and_reads_its_successor(
    cleaning, cluster, client, name
):
    own = {
        "input": [topic := f"{name}-in"],
        "output": f"{name}-out",
        "group": name,
        "partitions": 1,
    }
    settings = WorkerSettings(**CHEAP, **own, bootstrap=cleaning.address, kafka_client=client)
    feed = list(sensor_messages(3, 10))
    send(cluster, topic, feed[:21], partitions=1)
    with (
        closing(Worker(settings)) as worker,
        KafkaAdminClient(bootstrap_servers=cleaning.address) as owner,
    ):
        worker.start()
        eventually(lambda: worker.step() or worker.status.total.forecasts == 21)
        owner.delete_topics([topic])
        deadline = time.monotonic() + 3
        eventually(lambda: worker.step() or time.monotonic() > deadline)
        assert topic not in owner.list_topics()
        send(cluster, topic, feed[21:], partitions=1)
        eventually(lambda: worker.step() or worker.status.total.forecasts == len(feed))


@pytest.mark.parametrize("role", ["admin", "reader", "member", "producer"])
def test_no_client_brings_back_a_deleted_topic(cleaning, client, name, role):
    hasty = {
        "kafka-python": {"metadata.max.age.ms": 100, "max.block.ms": 500, "linger.ms": 0},
        "confluent": {"topic.metadata.refresh.interval.ms": 100, "message.timeout.ms": 500},
    }
    settings = KafkaSettings(bootstrap=cleaning.address, kafka_client=client, client=hasty[client])
    with (
        closing(connect(settings)) as cluster,
        KafkaAdminClient(bootstrap_servers=cleaning.address) as owner,
    ):
        partition = new_topic(cluster, name, {})
        if role == "reader":
            user = cluster.reader()
            user.seek(partition, 0)
        elif role == "member":
            user = cluster.member(name, name, patience=20)
        else:
            user = cluster.producer()
        use = {
            "admin": lambda: cluster.topics([name]) or cluster.end_offsets([partition]),
            "reader": lambda: user.poll(0.1, 1),
            "member": lambda: user.poll(0.1),
            "producer": lambda: user.send(name, [(b"", b"")]) or user.flush(),
        }[role]
        with closing(user):
            patiently(use)
            owner.delete_topics([name])
            deadline = time.monotonic() + 1.5
            while time.monotonic() < deadline:
                with suppress(BrokerError):
                    use()
        assert name not in owner.list_topics()
