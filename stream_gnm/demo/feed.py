"""Publishes the demo's sensors: their history at once, then a reading each a second."""

import math
import random
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from threading import Event

import orjson

from stream_gnm.demo.sensors import HISTORY_STEPS, SENSORS, Sensor
from stream_gnm.kafka.protocols import Cluster, Message

MOST_AHEAD = 80  # seconds of readings in flight, which the embedded log can hold


def feed(
    cluster: Cluster, topic: str, stop: Event, shown: Callable[[], float] = lambda: math.inf
) -> None:
    """Run until `stop` is set, never far ahead of the time that `shown` gives."""
    signals = [sensor.signal(random.Random(sensor.name)) for sensor in SENSORS]
    first = int(time.time()) - HISTORY_STEPS
    with closing(cluster.producer()) as producer:
        for second in count(first):
            while second > min(time.time(), max(shown(), first) + MOST_AHEAD):
                producer.flush()
                if stop.wait(0.02):
                    return
            readings = zip(SENSORS, map(next, signals), strict=True)
            producer.send(topic, [_message(sensor, second, value) for sensor, value in readings])


def _message(sensor: Sensor, second: int, value: float) -> Message:
    reading = {"series": sensor.name, "timestamp": second, "value": round(value, 3)}
    return sensor.name.encode(), orjson.dumps(reading | {"labels": sensor.labels})
