"""Publishes readings as a feed."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import orjson

from stream_gnm.core.arrays import runs
from stream_gnm.core.errors import UserError
from stream_gnm.core.labels import TYPE_LABEL, TYPES, split_name
from stream_gnm.core.types import Readings, SeriesInfo
from stream_gnm.kafka.protocols import BrokerError, Cluster, Message, patiently
from stream_gnm.kafka.topics import ensure_topic

_IN_FLIGHT = 10_000
_PACE_SECONDS = 0.05

log = logging.getLogger(__name__)


def replay(
    cluster: Cluster,
    topic: str,
    partitions: int,
    feed: Iterable[Readings],
    speed: float | None = None,
) -> None:
    """Send a message a reading, keyed by series, at `speed` times the readings' own pace."""
    patiently(lambda: ensure_topic(cluster, topic, partitions, {}))
    sent, first, started = 0, None, time.monotonic()
    with closing(patiently(cluster.producer)) as producer:
        try:
            for readings in filter(len, feed):
                first = readings.micros[0] if first is None else first
                due = (readings.micros - first) / 1e6 / (speed or np.inf)
                for rows in runs(due // _PACE_SECONDS + np.arange(len(due)) // _IN_FLIGHT):
                    time.sleep(max(started + due[rows.start] - time.monotonic(), 0))
                    producer.send(topic, _messages(readings, rows))
                    producer.flush()
                    sent += rows.stop - rows.start
        except BrokerError as error:
            raise UserError(f"{error}; {sent} readings had been sent") from None
    log.info("Sent %d readings to %s", sent, topic)


def _messages(readings: Readings, rows: slice) -> Iterator[Message]:
    times = readings.micros[rows].astype("datetime64[us]").tolist()
    names = readings.series[rows]
    labels = {
        name: _beyond_name(name, readings.info[name]) for name in readings.info.keys() & names
    }
    for name, at, value in zip(names, times, readings.values[rows], strict=True):
        message = {"series": name, "timestamp": at, "value": float(value)}
        if labels.get(name):
            message["labels"] = labels[name]
        yield name.encode(), orjson.dumps(message, option=orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z)


def _beyond_name(name: str, info: SeriesInfo) -> dict[str, str]:
    """What is known of a series and is not in its name, as a message's `labels`."""
    in_name = split_name(name)[1] if info.labels else {}
    labels = {key: value for key, value in info.labels.items() if key not in in_name}
    for word, kind in TYPES.items():
        if kind == (info.counter, info.is_rate):
            labels[TYPE_LABEL] = word
    return labels
