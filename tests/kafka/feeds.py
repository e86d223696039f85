"""Feeds to send, and ways to read and compare what comes out."""

import time
from collections import defaultdict
from contextlib import closing

import numpy as np
import orjson

from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Decoder, Encoder
from stream_gnm.kafka.protocols import partitions_of, patiently

START = 1_700_000_040  # seconds since 1970, on a minute
CHEAP = {"cells": ["holt_winters"], "horizon": 2}


def eventually(probe, seconds=90, pause=0.01):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def message(series, second, value):
    return orjson.dumps({"series": series, "timestamp": second, "value": value})


def sensor_messages(series, steps, first_step=0, step=60):
    """(name, message) for each reading of some noisy cycles, in time order."""
    noise = np.random.default_rng(0).normal(size=(first_step + steps, series))
    for t in range(first_step, first_step + steps):
        values = 50 + 10 * np.sin(t / 4 + np.arange(series)) + noise[t]
        for n, value in enumerate(values.round(3).tolist()):
            yield f"s{n}", message(f"s{n}", START + t * step, value)


def send(cluster, topic, named_messages, keyed=True, partitions=3):
    """Keyed by series, or scattered at random without keys."""
    cluster.create_topic(topic, partitions, {})
    patiently(lambda: cluster.end_offsets(partitions_of(cluster.topics([topic]))))
    random = np.random.default_rng(1)
    with closing(cluster.producer()) as producer:
        for count, (series, value) in enumerate(named_messages, 1):
            if keyed:
                producer.send(topic, [(series.encode(), value)])
            else:
                producer.send(topic, [(None, value)], int(random.integers(partitions)))
            if count % 20_000 == 0:
                producer.flush()
        producer.flush()


def stream(cluster, topic):
    """Every committed record of a topic, partition by partition in order."""
    partitions = partitions_of(cluster.topics([topic]))
    ends = cluster.end_offsets(partitions)
    with closing(cluster.reader()) as reader:
        for partition, offset in cluster.start_offsets(partitions).items():
            reader.seek(partition, offset)
        while any(reader.position(partition) < end for partition, end in ends.items()):
            for records in reader.poll(0.002, 10_000).values():
                yield from records


def by_series(messages):
    grouped = defaultdict(list)
    for value in messages:
        grouped[orjson.loads(value)["series"]].append(value)
    return dict(grouped)


def published(cluster, topic):
    return by_series(record.value for record in stream(cluster, topic))


def one_engine(settings, named_messages):
    """What a single engine, with no Kafka, makes of the same messages."""
    readings = Decoder(settings).decode([value for _, value in named_messages]).readings
    engine = Engine.from_settings(settings)
    return by_series(Encoder(settings, engine.future_times).encode(engine.ingest(readings)))
