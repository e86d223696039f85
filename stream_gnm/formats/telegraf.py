"""Telegraf's JSON: one metric, or a batch of them under `metrics`."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stream_gnm.formats.contract import Sample, Unreadable
from stream_gnm.formats.json_format import JsonFormat, as_shape, items_of
from stream_gnm.formats.naming import labels_in
from stream_gnm.formats.scraped import namer_of
from stream_gnm.formats.values import is_reading


class _Metric(Struct):
    name: str
    fields: dict[str, Any]
    tags: dict[str, Any] | None = None
    timestamp: Any = None


class Reader(JsonFormat):
    """`{"name": "cpu", "tags": {"host": "a"}, "fields": {"idle": 97}, "timestamp": 1798884000}`"""

    @staticmethod
    def resembles(message: bytes) -> bool:
        is_marked = b'"fields"' in message and b'"payload"' not in message  # Connect has both
        return is_marked and message.lstrip().startswith((b"{", b"["))

    def read_document(self, document: Any, key: bytes | None) -> Iterator[Sample | Unreadable]:
        if type(document) is dict:
            document = document.get("metrics", document)
        for item in items_of(document):
            try:
                metric = as_shape(item, _Metric)
                tags = labels_in(metric.tags or {})
                series_of_field = namer_of(metric.fields)
                for field, value in metric.fields.items():
                    if type(value) is float or value is None or is_reading(value):
                        yield series_of_field(metric.name, tags, field), metric.timestamp, value
                    else:
                        self.set_aside["text field"] += 1
            except Unreadable as fault:
                yield fault
