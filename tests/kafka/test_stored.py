"""Every release must go on from what earlier ones left in a group's topics.

Never rewrite a file in `stored/`: add one. In each, s0 has a checkpoint and readings after it, s1
has only its admission and its readings, and s2 is a model from `warm` that no worker has taken.
"""

import json
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest

from stream_gnm.kafka.parcels import partition_of
from tests.kafka.feeds import sensor_messages


def load(cluster, path):
    for name, topic in json.loads(path.read_text()).items():
        policy = "delete" if name == "in" or name.endswith("routed") else "compact"
        cluster.create_topic(name, len(topic["partitions"]), {"cleanup.policy": policy})
        cluster.stored[name].id = topic["id"]
        for log, partition in zip(cluster.stored[name].logs, topic["partitions"], strict=True):
            for log.end, timestamp, key, value in partition["records"]:
                log.append(timestamp, b64decode(key), b64decode(value), None)
            log.end = partition["end"]


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "stored").iterdir()))
def test_a_stored_group_goes_on_with_all_that_it_had_learned(rig, path):
    load(rig.cluster, path)
    for name, value in sensor_messages(3, 1, first_step=60):
        labels = b',"labels":{"site":"north"}}' if name == "s1" else b"}"
        rig.put("in", value[:-1] + labels)
    assert rig.start(horizon=3).series == 3

    ledger = rig.worker._tasks[0].shard.ledger
    assert [entry.readings for entry in ledger.values()] == [61] * 3
    for name in ledger:
        (forecast,) = rig.parsed(name)
        assert forecast["step_seconds"] == 60
        assert np.isfinite([forecast["rmse"], *forecast["mean"]]).all()
        assert forecast["labels"] == ({"site": "north"} if name.startswith("s1") else {})


def test_series_keep_their_partitions():
    assert partition_of("123456789", 2**32) == 0xCBF43926  # the check value of CRC-32
