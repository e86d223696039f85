"""Teaches a group its series' history. The models learn here, and go to the workers whole."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import replace
from functools import cache

from stream_gnm.core.errors import UserError
from stream_gnm.core.labels import canonical_name
from stream_gnm.core.readings import rows_of
from stream_gnm.core.types import Readings, SeriesInfo
from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Decoder
from stream_gnm.kafka.decoding import decode_records
from stream_gnm.kafka.parcels import partition_of
from stream_gnm.kafka.protocols import BrokerError, Cluster, partitions_of, patiently
from stream_gnm.kafka.reporter import warn_of_unseen
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.kafka.topics import routed_topic
from stream_gnm.runtime.records import Seed, pack

_SEEDS_IN_FLIGHT = 200
_NUMBERS_AT_ONCE = 4_000_000  # in the forecasts that learning makes, and that nobody reads
_SAMPLED_RECORDS = 50_000  # from the end of each input partition

log = logging.getLogger(__name__)


def warm(cluster: Cluster, settings: WorkerSettings, history: Iterable[Readings]) -> None:
    """Running it again is harmless, whether or not it finished."""
    if settings.aligned:
        raise UserError("warm needs the router, which knows each series' partition: unset aligned")
    topic, shape = patiently(lambda: routed_topic(cluster, settings))

    feed = patiently(lambda: _recent_series(cluster, settings))
    engine, counts = Engine.from_settings(settings), Counter[str]()
    name_in_feed, at_once = _namer(feed, settings), _NUMBERS_AT_ONCE // settings.forecast_size
    for part in history:
        names = {name: name_in_feed(name) for name in set(part.series)}
        # A table cannot say that a series is a counter, nor hold labels outside its name.
        said = {new: feed.get(new) or part.info.get(old) for old, new in names.items()}
        info = {name: one for name, one in said.items() if one}
        readings = replace(part, series=[names[name] for name in part.series], info=info)
        for start in range(0, len(readings), at_once):
            engine.ingest(rows_of(readings, slice(start, start + at_once)))
        counts.update(readings.series)
    engine.seal()
    if engine.set_aside:
        log.info("Readings set aside: %s", dict(engine.set_aside))

    taught = engine.names()
    producer = patiently(cluster.producer)
    try:
        for sent, name in enumerate(taught, 1):
            seed = pack(Seed(name, counts[name], engine.export(name)))
            producer.send(topic, [(b"", seed)], partition_of(name, shape.partitions))
            if sent % _SEEDS_IN_FLIGHT == 0:
                producer.flush()
        producer.flush()
    except BrokerError as error:
        raise UserError(f"{error}; run warm again") from None
    finally:
        producer.close()
    log.info("Taught %d series from %d readings", len(taught), counts.total())
    if feed:
        warn_of_unseen(set(taught) - feed.keys())


def _namer(feed: Collection[str], settings: WorkerSettings) -> Callable[[str], str]:
    """What the feed calls a series, whose labels the history may order or space otherwise."""
    spellings = {canonical_name(name): name for name in feed}
    has_tags = settings.format not in ("json", "avro") or bool(settings.json_paths.tags)

    @cache
    def name_in_feed(name: str) -> str:
        if name in feed:
            return name
        return spellings.get(canonical := canonical_name(name), canonical if has_tags else name)

    return name_in_feed


def _recent_series(cluster: Cluster, settings: WorkerSettings) -> dict[str, SeriesInfo | None]:
    """The series that any input topics have named lately, with what they said of each."""
    partitions = partitions_of(cluster.topics(settings.input))
    ends, decoder = cluster.end_offsets(partitions), Decoder(settings)
    series: dict[str, SeriesInfo | None] = {}
    with closing(cluster.reader()) as reader:
        for partition, start in cluster.start_offsets(partitions).items():
            reader.seek(partition, max(start, ends[partition] - _SAMPLED_RECORDS))
        while any(reader.position(partition) < end for partition, end in ends.items()):
            for records in reader.poll(0.1, 10_000).values():
                decoded = decode_records(decoder, records)
                for name in set(decoded.readings.series):
                    series[name] = series.get(name) or decoded.readings.info.get(name)
    return series
