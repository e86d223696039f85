"""What the protocol assumes of Kafka, shown of both clients and of the embedded log."""

import random
import time
from contextlib import ExitStack, closing

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.embedded import EmbeddedCluster
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import (
    BrokerError,
    Committed,
    OffsetOutOfRange,
    Partition,
    patiently,
)
from stream_gnm.kafka.settings import KafkaSettings
from tests.kafka.feeds import eventually

CLIENTS = [pytest.param(name, marks=pytest.mark.broker) for name in ("kafka-python", "confluent")]


@pytest.fixture(scope="module", params=["embedded", *CLIENTS])
def cluster(request):
    if request.param == "embedded":
        yield EmbeddedCluster(retention_bytes=None)
        return
    broker = request.getfixturevalue("broker")
    settings = KafkaSettings(bootstrap=broker.address, kafka_client=request.param)
    with closing(connect(settings)) as connected:
        yield connected


@pytest.fixture
def hold():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def first(cluster, name):
    """Partition 0 of a new topic with two."""
    cluster.create_topic(name, 2, {"max.message.bytes": "100000"})
    patiently(lambda: cluster.end_offsets([Partition(name, 0), Partition(name, 1)]))
    return Partition(name, 0)


def write(producer, partition, *values, **options):
    producer.send(partition.topic, [(b"k", value) for value in values], partition.number, **options)
    producer.flush()


def read_to(reader, partition, end):
    values = []

    def arrived():
        values.extend(record.value for record in reader.poll(0.05, 100).get(partition, []))
        return reader.position(partition) >= end

    eventually(arrived)
    return values


def joined(*members):
    """Each member's assignment, once they share both partitions."""

    def shares():
        given = [member.poll(0.3) for member in members]
        return all(each and len(each.partitions) == 2 // len(members) for each in given) and given

    return eventually(shares)


def test_topics_are_described_and_creation_can_be_repeated(cluster, first, name):
    cluster.create_topic(name, 5, {})
    found = cluster.topics([name, f"{name}-absent"])
    assert list(found) == [name]
    assert found[name].partitions == 2
    assert name in cluster.topic_names()
    config = cluster.topic_config(name)
    assert (config["max.message.bytes"], config["cleanup.policy"]) == ("100000", "delete")


def test_records_keep_their_keys_nulls_and_timestamps(cluster, first, hold):
    now = int(time.time() * 1000)
    producer, reader = hold(cluster.producer()), hold(cluster.reader())
    producer.send(first.topic, [(None, b"a")], 0, timestamp=now - 2000)
    producer.send(first.topic, [(b"k", None)], 0, timestamp=now - 1000)
    producer.flush()
    reader.seek(first, 0)
    records = []
    eventually(lambda: records.extend(reader.poll(0.05, 1).get(first, [])) or len(records) == 2)
    assert [record[:4] for record in records] == [
        (0, now - 2000, None, b"a"),
        (1, now - 1000, b"k", None),
    ]
    assert cluster.offsets_at([first], now - 1500) == {first: 1}
    assert cluster.offsets_at([first], now) == {first: 2}


def test_keys_choose_partitions_as_in_java(cluster, first, hold):
    # With confluent-kafka it is librdkafka that hashes, which makes it the others' oracle.
    producer = hold(cluster.producer())
    producer.send(first.topic, [(b"21", b""), (b"abc", b""), (b"abc", b"")])
    producer.flush()
    second = Partition(first.topic, 1)
    assert cluster.end_offsets([first, second]) == {first: 1, second: 2}


def test_a_paused_partition_resumes_where_it_was_and_a_seek_goes_back(cluster, first, hold):
    producer, reader = hold(cluster.producer()), hold(cluster.reader())
    write(producer, first, b"a")
    reader.seek(first, 0)
    assert read_to(reader, first, 1) == [b"a"]
    reader.pause(first, True)
    write(producer, first, b"b")
    assert reader.poll(0.15, 100) == {}
    reader.pause(first, False)
    assert read_to(reader, first, 2) == [b"b"]
    reader.drop(first)
    reader.seek(first, 0)
    assert read_to(reader, first, 2) == [b"a", b"b"]
    reader.seek(first, 99)
    with pytest.raises(OffsetOutOfRange):
        eventually(lambda: reader.poll(0.05, 1))


def test_an_open_transaction_hides_later_commits_until_its_id_is_taken(cluster, first, hold, name):
    zombie, other = hold(cluster.producer(f"{name}-0")), hold(cluster.producer(f"{name}-1"))
    zombie.begin()
    write(zombie, first, b"lost")
    other.begin()
    write(other, first, b"kept")
    other.commit()
    assert cluster.end_offsets([first]) == {first: 0}
    assert cluster.end_offsets([first], stable=False)[first] >= 2

    hold(cluster.producer(f"{name}-0"))
    reader = hold(cluster.reader())
    reader.seek(first, 0)
    assert read_to(reader, first, 4) == [b"kept"]  # past two markers
    with pytest.raises(BrokerError):
        zombie.commit()


def test_offsets_are_unsettled_until_their_transaction_ends(cluster, first, hold, name):
    member = hold(cluster.member(name, name, patience=20))
    (assignment,) = joined(member)
    assert member.committed([first]) == {}
    for offset, ending in [(5, "commit"), (9, "close")]:
        producer = hold(cluster.producer(name))
        producer.begin()
        producer.send_offsets({first: Committed(offset, "note")}, assignment)
        assert member.committed([first]) is None
        getattr(producer, ending)()
        assert eventually(lambda: member.committed([first])) == {first: Committed(5, "note")}
    assert member.poll(0.3) is assignment


def test_a_past_generation_cannot_commit_but_any_partition_can(cluster, first, hold, name):
    old = hold(cluster.member(name, name, patience=20))
    (stale,) = joined(old)
    new = hold(cluster.member(name, name, patience=20))
    current, other = joined(old, new)
    assert not current.partitions & other.partitions

    producer = hold(cluster.producer(name))
    producer.begin()
    with pytest.raises(BrokerError):
        producer.send_offsets({first: Committed(1, "stale")}, stale)
    producer.close()

    (foreign,) = other.partitions
    producer = hold(cluster.producer(name))
    producer.begin()
    producer.send_offsets({foreign: Committed(2, "current")}, current)
    producer.commit()
    assert eventually(lambda: new.committed([foreign])) == {foreign: Committed(2, "current")}


def test_a_refused_record_fails_its_transaction(cluster, first, hold, name):
    producer = hold(cluster.producer(name))
    producer.begin()
    with pytest.raises(UserError, match=r"max\.message\.bytes"):
        producer.send(name, [(b"k", random.Random(0).randbytes(200_000))], 0)
        producer.commit()
