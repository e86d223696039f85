"""Every release must go on from what earlier ones left in a group's topics.

Never rewrite a file in `stored/`: add one.
"""

import json
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from stream_gnm.cells.holt_winters import HoltWinters
from stream_gnm.engine.pipeline import Pipeline
from stream_gnm.gates.adaptive import AdaptiveGate
from stream_gnm.gates.intervals import Intervals
from stream_gnm.kafka.parcels import partition_of
from stream_gnm.kafka.worker import Worker
from tests.engine.runs import ahead, rms
from tests.kafka.feeds import START, sensor_messages

STORED = Path(__file__).with_name("stored")
STORED_STEPS, LAST_STEP = 40, 100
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


def readings_taken(name):
    """Of a released group and since. s3 fell silent for ten steps."""
    sent = [json.loads(value) for key, value in sensor_messages(4, LAST_STEP) if key == name]
    values = np.array([each["value"] for each in sent])
    values[30:STORED_STEPS] += np.nan if name == "s3" else 0
    return values


@pytest.mark.parametrize("are_models_new", [False, True])
@pytest.mark.parametrize("mode", ["routed", "aligned"])
def test_a_released_group_goes_on_as_well_as_its_release(rig, monkeypatch, mode, are_models_new):
    """Every series has readings after its checkpoint, or is warmed. Two alerts are firing."""
    for model in (AdaptiveGate, Intervals, HoltWinters) if are_models_new else ():
        monkeypatch.setattr(model, "version", model.version + 100)
    stored = json.loads((STORED / f"0.1.0-{mode}.json").read_text())
    load(rig.cluster, stored["topics"])
    for t in range(STORED_STEPS, LAST_STEP):
        if t < STORED_STEPS + 3:
            rig.start(alerts=RULES, aligned=mode == "aligned")
        for name, value in sensor_messages(4, 1, first_step=t):
            if name in stored["means"]:
                rig.put("in", value, second=START + 60 * t)
    rig.settle()

    misses, misses_then, inside = [], [], []
    for name, means in stored["means"].items():
        values, out = readings_taken(name), rig.parsed(name)
        assert [each["value"] for each in out] == values[STORED_STEPS:].tolist()
        # Any reading that was lost or learned twice, before the upgrade too, would show here.
        assert out[-1]["naive_rmse"] == pytest.approx(rms(np.diff(values)))
        actual = ahead(values[STORED_STEPS:], 2)[:-2]
        misses.append([each["mean"] for each in out[:3]] - actual[:3])
        misses_then.append(means - actual[:3])
        lower, upper = ([each[side]["90"] for each in out[:-2]] for side in ("lower", "upper"))
        inside.append((lower <= actual) & (actual <= upper))
    assert rms(misses) < 1.25 * rms(misses_then)  # of two dozen figures
    assert np.mean(inside) > 0.82
    alerts = [
        alert for name in rig.published("out.alerts") for alert in rig.parsed(name, "out.alerts")
    ]
    assert [[a["series"], a["rule"], a["state"], a["started"]] for a in alerts] == stored["alerts"]


def test_a_worker_keeps_polling_while_it_relearns(rig, monkeypatch):
    """Each series takes a second here, and a member that does not poll for 20 is expelled."""
    rig.send(sensor_messages(30, 5))
    rig.start()
    rig.worker.save()
    rig.worker.close()
    relearn = Pipeline.relearn

    def slowly(*arguments):
        rig.time += 1
        relearn(*arguments)

    monkeypatch.setattr(Pipeline, "relearn", slowly)
    monkeypatch.setattr(Intervals, "version", Intervals.version + 1)
    with closing(Worker(rig.settings(), rig.cluster, lambda: rig.time)) as worker:
        worker.start()
        times = [rig.time]
        while not worker.status.ready:
            worker.step()
            times.append(rig.time)
        assert (worker.status.series, times[-1] - times[0], np.diff(times).max()) == (30, 30, 1)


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
