"""JSON of any shape, read through the paths of the `[json]` settings."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from stream_gnm.formats import connect
from stream_gnm.formats.confluent import split_prefix
from stream_gnm.formats.contract import Sample, Unreadable, quote
from stream_gnm.formats.json_format import JsonFormat, items_of
from stream_gnm.formats.naming import NO_LABELS, Labels, as_label, labels_in, series_of
from stream_gnm.formats.settings import FormatSettings, JsonSettings
from stream_gnm.formats.values import is_reading

_ABSENT: Any = object()


class Reader(JsonFormat):
    """An object or an array of them: `{"series": "a", "timestamp": 1798884000, "value": 1.5}`."""

    def __init__(self, settings: FormatSettings) -> None:
        super().__init__(settings)
        self._paths = paths = settings.json_paths
        self._has_default_paths = paths == JsonSettings()
        self._fields = _short_names(paths.value)
        self._has_one_value = len(paths.value) == 1 and not paths.value[0].endswith("*")
        self._tags = _short_names(paths.tags)
        self._not_values = {paths.series, paths.timestamp, *paths.tags}
        every_path = {*self._not_values, *paths.value, paths.labels, paths.readings or ""}
        # Paths may instead lead into Kafka Connect's envelope, as in `payload.value`.
        self._opens_envelopes = connect.MEMBERS.isdisjoint(p.partition(".")[0] for p in every_path)
        self._last_key: tuple[bytes, Any] = (b"", None)

    @staticmethod
    def resembles(message: bytes) -> bool:
        is_marked = b'"series"' in message or b'"payload"' in message
        return is_marked and message.lstrip().startswith((b"{", b"["))

    def read_document(self, document: Any, key: bytes | None) -> Iterable[Sample | Unreadable]:
        if self._has_default_paths and type(document) is dict and "labels" not in document:
            name = document.get("series")
            if type(name) is str and "value" in document:  # the usual message needs no search
                return [(series_of(name), document.get("timestamp"), document["value"])]
        if not (self._opens_envelopes and connect.is_envelope(document)):
            return self._search(document, key)
        if document["payload"] is None:
            self.set_aside["empty record"] += 1
            return ()
        return self.read_record(connect.payload_of(document), key)

    def read_record(self, record: Any, key: bytes | None) -> Iterable[Sample | Unreadable]:
        """The readings of data that has a schema, and so may be a bare value."""
        return self.read_document(
            record if type(record) in (dict, list) else {"value": record}, key
        )

    def read_key(self, key: bytes) -> Any:
        """What a record's key holds: text, unless it comes with a schema."""
        schema_id, body = split_prefix(key)
        if schema_id is not None or (self._opens_envelopes and key.startswith(b"{")):
            with suppress(ValueError):
                document = from_json(body)
                if connect.is_envelope(document):
                    return connect.payload_of(document)
                if schema_id is not None:
                    return document
        try:
            return key.decode()
        except UnicodeDecodeError:
            raise Unreadable("no series", "no series, and the record's key is not text") from None

    def _name_in_key(self, key: bytes) -> Any:
        """Read once for all of a record's readings, since a key can be as large as a value."""
        if key is not self._last_key[0]:
            try:
                name = self.read_key(key)
            except Unreadable as fault:
                name = fault
            is_wrapped = type(name) is dict and len(name) == 1
            self._last_key = key, next(iter(name.values())) if is_wrapped else name
        if isinstance(name := self._last_key[1], Unreadable):
            raise Unreadable(name.reason, str(name))
        return name

    def _search(self, document: Any, key: bytes | None) -> Iterator[Sample | Unreadable]:
        path = self._paths.readings
        for outer in items_of(document):
            items = _find(outer, path) if path else [outer]
            if items is _ABSENT:
                yield Unreadable("no value", f"no {path!r} in {quote(outer)}")
                continue
            for item in items_of(items):
                try:
                    yield from self._read_item(item, outer, key)
                except Unreadable as fault:
                    yield fault

    def _read_item(self, item: Any, outer: Any, key: bytes | None) -> Iterator[Sample]:
        paths = self._paths
        values = list(self._values(item))
        if not values:
            wanted = " or ".join(map(repr, paths.value))
            raise Unreadable("no value", f"no {wanted} in {quote(item)}; set [json] value")
        name = _inherit(item, outer, paths.series)
        if name is None:
            name = paths.name or (self._name_in_key(key) if key else None)
        metric = as_label(name)
        tags = self._find_tags(item, outer) if self._tags else NO_LABELS
        if not metric and (tags is NO_LABELS or name is not None):
            detail = f"no name in {paths.series!r} or the record's key; set [json] series or name"
            raise Unreadable("no series", detail)
        described = _inherit(item, outer, paths.labels)
        labels = labels_in(described) if type(described) is dict else NO_LABELS
        stamp = _inherit(item, outer, paths.timestamp)
        for field, value in values:
            suffix = field if metric and not self._has_one_value else "value"
            yield series_of(metric or field, tags, suffix, None, False, labels), stamp, value

    def _find_tags(self, item: Any, outer: Any) -> Labels:
        found = [(name, _inherit(item, outer, path)) for path, name in self._tags.items()]
        return labels_in(*(tag if type(tag) is dict else {name: tag} for name, tag in found))

    def _values(self, item: Any) -> Iterator[tuple[str, Any]]:
        """Each value that the item has, with the name of its field."""
        for path, field in self._fields.items():
            if not path.endswith("*"):
                if (value := _find(item, path)) is not _ABSENT:
                    yield field, value
                continue
            group = item if path == "*" else _find(item, path[:-2])
            for name, value in group.items() if type(group) is dict else ():
                if is_reading(value) and path[:-1] + name not in self._not_values:
                    yield field[:-1] + name, value


def _inherit(item: Any, outer: Any, path: str) -> Any:
    found = _find(item, path)
    if found is _ABSENT and item is not outer:
        found = _find(outer, path)
    return None if found is _ABSENT else found


def _find(node: Any, path: str) -> Any:
    """Follow a path, in which a number is a place in an array. A key may itself hold dots."""
    while True:
        if type(node) is dict and path in node:
            return node[path]
        step, dot, path = path.partition(".")
        if type(node) is dict and step in node:
            node = node[step]
        elif type(node) is list and step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        else:
            return _ABSENT
        if not dot:
            return node


def _short_names(paths: tuple[str, ...]) -> dict[str, str]:
    """Each path's last key or, where two could be the same, the whole path."""
    last = [path.rpartition(".")[2] for path in paths]
    return {
        path: name
        if last.count(name) == 1 and not (name == "*" and len(paths) > 1)
        else path.replace(".", "_")
        for path, name in zip(paths, last, strict=True)
    }
