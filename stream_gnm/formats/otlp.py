"""OpenTelemetry metrics, as OTLP protobuf or OTLP JSON."""

from collections.abc import Iterable, Iterator
from math import nan
from typing import Any

from stream_gnm.formats.contract import Sample, Unreadable
from stream_gnm.formats.json_format import JsonFormat, as_shape
from stream_gnm.formats.naming import MAX_LABELS, Labels, Pairs, as_label, labels_of, series_of
from stream_gnm.formats.otlp_json import MetricsData
from stream_gnm.formats.times import Nanoseconds, TotalTime

_FIRST_FIELD = b"\n"  # how a protobuf message starts
_DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
_NO_RECORDED_VALUE = 1
_SCALARS = {"string_value", "bool_value", "int_value", "double_value"}
# These describe a resource without telling it from another, and change with each upgrade.
_NOT_IDENTIFYING = ("telemetry.", "process.command", "process.runtime.", "os.description")


class Reader(JsonFormat):
    """An export request. The JSON's structs mirror the protobuf's, so one walk serves both."""

    gives_starts = True
    _protobuf: Any = None

    @staticmethod
    def resembles(message: bytes) -> bool:
        is_binary = message.startswith(_FIRST_FIELD) and b"\x12" in message
        return is_binary or b'"resourceMetrics"' in message

    def read(self, message: bytes, key: bytes | None) -> Iterable[Sample | Unreadable]:
        if not message.startswith(_FIRST_FIELD):
            return super().read(message, key)
        if self._protobuf is None:
            from opentelemetry.proto.metrics.v1 import metrics_pb2

            self._protobuf = metrics_pb2
        try:
            request = self._protobuf.MetricsData.FromString(message)
        except Exception:  # DecodeError, or another from protobuf's pure Python backend
            raise Unreadable("malformed", "not OTLP metrics in protobuf") from None
        return _walk(request)

    def read_document(self, document: Any, key: bytes | None) -> Iterable[Sample | Unreadable]:
        if document == {}:  # protobuf's JSON leaves out an empty list
            self.set_aside["empty record"] += 1
            return ()
        return _walk(as_shape(document, MetricsData))


def _walk(request: Any) -> Iterator[Sample | Unreadable]:
    for source in request.resource_metrics:
        resource = _pairs(source.resource.attributes)
        if resource:
            resource = tuple(pair for pair in resource if not pair[0].startswith(_NOT_IDENTIFYING))
        for scope in source.scope_metrics:
            for metric in scope.metrics:
                if kind := metric.WhichOneof("data"):
                    yield from _read_metric(metric.name, kind, getattr(metric, kind), resource)


def _read_metric(name: str, kind: str, data: Any, resource: Pairs) -> Iterator[Sample | Unreadable]:
    for point in data.data_points:
        samples = _read_point(name, kind, data, point, resource + _pairs(point.attributes))
        if point.flags & _NO_RECORDED_VALUE:
            samples = ((series, stamp, nan) for series, stamp, _ in samples)
        try:
            yield from samples
        except Unreadable as fault:
            yield fault


def _read_point(name: str, kind: str, data: Any, point: Any, pairs: Pairs) -> Iterator[Sample]:
    tags = labels_of(pairs)
    stamp = Nanoseconds(point.time_unix_nano) or None
    if kind in ("gauge", "sum"):
        which = point.WhichOneof("value")
        value = getattr(point, which) if which else nan
        if kind == "sum" and data.is_monotonic:
            yield _count(name, tags, "value", stamp, value, data, point)
        else:
            yield series_of(name, tags, "value", False), stamp, value
        return
    yield _count(name, tags, "count", stamp, point.count, data, point)
    if kind == "summary" or point.HasField("sum"):
        yield _count(name, tags, "sum", stamp, point.sum or 0.0, data, point)
    for entry in point.quantile_values if kind == "summary" else ():
        tags = labels_of((*pairs, ("quantile", f"{entry.quantile:g}")))
        yield series_of(name, tags, "value", False), stamp, entry.value


def _count(
    name: str, tags: Labels, field: str, stamp: Any, value: float, data: Any, point: Any
) -> Sample:
    """A running total is left to the engine; an increase over an interval becomes a rate here."""
    if getattr(data, "aggregation_temporality", None) not in _DELTA:
        if stamp:
            stamp = TotalTime(stamp)
            stamp.start = point.start_time_unix_nano // 1000
        return series_of(name, tags, field, True), stamp, value
    if not point.start_time_unix_nano:  # the interval is not known
        return series_of(name, tags, field, False), stamp, value
    seconds = (point.time_unix_nano - point.start_time_unix_nano) / 1e9
    return series_of(name, tags, field, False, True), stamp, value / seconds if seconds > 0 else nan


def _pairs(attributes: Any) -> Pairs:
    pairs = []
    for attribute in attributes[: 2 * MAX_LABELS]:
        value = attribute.value
        if text := value.string_value:
            pairs.append((attribute.key, text))
        else:
            which = value.WhichOneof("value")
            pairs.append(
                (attribute.key, as_label(getattr(value, which)) if which in _SCALARS else "")
            )
    return tuple(pairs)
