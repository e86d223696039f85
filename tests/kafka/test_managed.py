"""Topics on a real broker whose policy refuses what managed clusters refuse."""

import logging
import os
import random
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.embedded import EmbeddedCluster
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import TopicRefused, patiently
from stream_gnm.kafka.settings import KafkaSettings
from stream_gnm.kafka.topics import Topics
from tests.kafka.broker import START
from tests.kafka.feeds import eventually, stream

MIB, DAY = 1 << 20, 86_400_000


@pytest.fixture(scope="module")
def managed(own_broker, need_program, tmp_path_factory):
    classes, source = (
        tmp_path_factory.mktemp("policy"),
        Path(__file__).parent / "ManagedPolicy.java",
    )
    broker = own_broker({"create.topic.policy.class.name": "ManagedPolicy"}, classes)
    jars = os.fsdecode(subprocess.check_output([START, "--fetch"]).strip())
    subprocess.run([need_program("javac"), "-cp", f"{jars}/*", "-d", classes, source], check=True)
    with broker:
        yield broker


@pytest.fixture
def cluster(managed, client):
    with closing(connect(KafkaSettings(bootstrap=managed.address, kafka_client=client))) as found:
        yield found


def set_up(cluster, group):
    settings = KafkaSettings(input=["in"], output=f"{group}-out", group=group, partitions=1)
    return patiently(lambda: Topics.set_up(cluster, settings))


@pytest.mark.parametrize(
    ("service", "record_bytes", "segment_bytes", "retention", "logged"),
    [
        ("open", 16 * MIB, 17 * MIB, 7 * DAY, ""),
        ("cloud", 8 * MIB, 50 * MIB, 7 * DAY, "min.cleanable.dirty.ratio may not be 0.3."),
        ("serverless", 8 * MIB, 1024 * MIB, DAY, "segment.bytes is not yours to set."),
        ("strict", 1_048_588, 1024 * MIB, 7 * DAY, "max.message.bytes may not be"),
    ],
)
def test_topics_get_the_best_that_is_allowed(
    cluster, name, caplog, service, record_bytes, segment_bytes, retention, logged
):
    caplog.set_level(logging.INFO)
    topics = set_up(cluster, f"{service}-{name}")
    state, routed = cluster.topic_config(topics.state), cluster.topic_config(topics.source)
    assert (state["cleanup.policy"], int(state["segment.bytes"])) == ("compact", segment_bytes)
    assert (routed["cleanup.policy"], int(routed["retention.ms"])) == ("delete", retention)
    assert logged in caplog.text

    for topic in (topics.state, topics.source, topics.output, topics.dead_letters):
        assert record_bytes - 4096 < topics.room_in(topic) < record_bytes
    largest = random.Random(0).randbytes(topics.room_in(topics.state) - 1)
    with closing(cluster.producer()) as producer:
        producer.send(topics.state, [(b"k", largest)])
        producer.flush()
    assert [record.value == largest for record in stream(cluster, topics.state)] == [True]


def test_a_refusal_gives_the_brokers_reason(cluster, name):
    with pytest.raises(UserError, match=r"The broker says: Your plan allows no more partitions\.$"):
        set_up(cluster, f"full-{name}")


def test_batches_fit_a_small_topic_of_the_users_own(cluster, name):
    cluster.create_topic(f"open-{name}-out", 1, {"max.message.bytes": "20000"})
    topics = set_up(cluster, f"open-{name}")
    values = [random.Random(seed).randbytes(500) for seed in range(4000)]
    with closing(patiently(lambda: cluster.producer(name))) as producer:
        producer.begin()
        producer.send(topics.output, [(b"k", value) for value in values])
        producer.commit()
    assert eventually(lambda: [record.value for record in stream(cluster, topics.output)]) == values


def test_tuning_is_dropped_where_dry_runs_skip_the_policy():
    class Lenient(EmbeddedCluster):
        def create_topic(self, name, partitions, config, dry_run=False):
            if not dry_run and config.keys() - {"cleanup.policy"}:
                raise TopicRefused(name, "no")
            super().create_topic(name, partitions, config, dry_run)

    topics = set_up(cluster := Lenient(), "group")
    assert cluster.topic_config(topics.state)["cleanup.policy"] == "compact"
