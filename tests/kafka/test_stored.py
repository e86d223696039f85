"""Every release must go on from what earlier ones left in a group's topics.

Never rewrite a file in `stored/`: add one.
"""

import json
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest

from stream_gnm.kafka.parcels import partition_of
from tests.kafka.feeds import START, sensor_messages

STORED = Path(__file__).with_name("stored")
RULES = [
    {"name": "quiet", "kind": "silent", "for": "5m"},
    {"name": "high", "above": 0, "match": "s0"},
]


def load(cluster, topics):
    for name, topic in topics.items():
        policy = "delete" if name == "in" or name.endswith("routed") else "compact"
        cluster.create_topic(name, len(topic["partitions"]), {"cleanup.policy": policy})
        cluster.stored[name].id = topic["id"]
        for log, partition in zip(cluster.stored[name].logs, topic["partitions"], strict=True):
            for log.end, timestamp, key, value in partition["records"]:
                log.append(timestamp, b64decode(key), b64decode(value), None)
            log.end = partition["end"]


@pytest.mark.parametrize("mode", ["routed", "aligned"])
def test_a_released_group_goes_on_as_its_release_did(rig, mode):
    """Every series has readings after its checkpoint, or is warmed. Two alerts are firing."""
    stored = json.loads((STORED / f"0.1.0-{mode}.json").read_text())
    load(rig.cluster, stored["topics"])
    for t in range(40, 43):
        rig.start(alerts=RULES, aligned=mode == "aligned")
        for name, value in sensor_messages(4, 1, first_step=t):
            if name in stored["means"]:
                rig.put("in", value, second=START + 60 * t)
    rig.settle()
    for name, means in stored["means"].items():
        np.testing.assert_allclose([each["mean"] for each in rig.parsed(name)], means, 1e-6)
    alerts = [
        alert for name in rig.published("out.alerts") for alert in rig.parsed(name, "out.alerts")
    ]
    assert [[a["series"], a["rule"], a["state"], a["started"]] for a in alerts] == stored["alerts"]


def test_a_group_of_other_models_goes_on_with_all_its_readings(rig):
    """s0 has a checkpoint and readings after it, s1 only its readings, and s2 an untaken seed."""
    load(rig.cluster, json.loads((STORED / "group-v1.json").read_text()))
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
