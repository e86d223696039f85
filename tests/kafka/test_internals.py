"""The private names of the client libraries: in one file, and there in the installed version."""

import ast
import gc
import re
import weakref
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from confluent_kafka import KafkaError, KafkaException
from kafka import KafkaConsumer, KafkaProducer
from kafka.consumer.fetcher import Fetcher
from kafka.record import default_records

from stream_gnm.kafka import clients
from stream_gnm.kafka.clients.confluent.producer import ConfluentProducer
from stream_gnm.kafka.clients.kafka_python import internals
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import BrokerError, Partition
from stream_gnm.kafka.settings import KafkaSettings
from tests.kafka.broker import free_ports


def private_names(path):
    """Attributes with a leading underscore, other than a class's own."""
    return {
        node.attr
        for node in ast.walk(ast.parse(Path(path).read_text()))
        if isinstance(node, ast.Attribute)
        and re.match("_[a-z]", node.attr)
        and ast.unparse(node.value) != "self"
    }


def test_one_file_holds_every_private_name():
    files = Path(clients.__file__).parent.rglob("*.py")
    assert [path for path in files if private_names(path)] == [Path(internals.__file__)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_private_name_exists():
    # Told the broker's version, a client needs no broker.
    offline = {"bootstrap_servers": f"127.0.0.1:{free_ports(1)[0]}", "api_version": (4, 0)}
    producer = KafkaProducer(**offline, transactional_id="id")
    with closing(KafkaConsumer(**offline, group_id="group")) as consumer:
        owners = {
            consumer: ["_manager", "_fetcher", "_subscription", "_coordinator"],
            consumer._coordinator: ["_net", "_send_offset_fetch_request"],
            Fetcher.PartitionRecords: ["_contains_abort_marker"],
            default_records.DefaultRecordBatch: ["_read_msg", "_buffer"],
            producer: ["_metadata", "_accumulator", "_transaction_manager", "_sender"],
            producer._accumulator: ["_tp_lock", "_batches"],
        }
        owners[producer] += ["_closed", "_unregister_cleanup"]
        found = {name for owner, names in owners.items() for name in names if hasattr(owner, name)}
        assert found == private_names(internals.__file__)
        assert "allow_auto_create_topics" in consumer._manager.cluster.config
        assert "allow_auto_create_topics" in producer._metadata.config
    internals.force_close(producer)
    assert "zstd_encode(" in Path(default_records.__file__).read_text()


def test_a_poll_that_times_out_leaves_no_frames_to_hold_fetched_records(broker, name):
    with closing(connect(KafkaSettings(bootstrap=broker.address))) as cluster:
        cluster.create_topic(name, 1, {})
        with closing(cluster.reader()) as reader:
            reader.seek(Partition(name, 0), 0)

            def poll():
                held = np.zeros(1)  # as a caller's frame holds records
                reader.poll(0.02, 1)
                return weakref.ref(held)

            gc.disable()
            try:
                alive = [held for held in [poll() for _ in range(30)] if held() is not None]
            finally:
                gc.enable()
    assert len(alive) < 3


def test_a_fatal_error_that_confluent_leaves_set_is_a_fault_of_the_broker():
    def fail(*_, **__):
        raise SystemError("an exception set") from KafkaException(KafkaError(KafkaError._FENCED))

    producer = ConfluentProducer(SimpleNamespace(flush=fail, poll=fail, purge=fail), [])
    with pytest.raises(BrokerError, match="Cannot write"):
        producer.flush()
    producer.close()
