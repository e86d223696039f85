"""A writer's Avro schema, made to refuse only bytes that do not fit it, at a bounded cost.

fastavro converts logical values as it goes, and raises at one that is out of range, whether or not
anyone wants it. Its hook for custom logical types is used here to convert them without raising,
and to count nested records, of which a few bytes can stand for billions.
"""

import json
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from stream_gnm.formats.contract import Unreadable
from stream_gnm.formats.values import MAX_DECIMAL_BYTES

MAX_DEPTH = 50
MAX_FIELDS = 1_000_000  # of the nested records in one message

_HOOK = "stream_gnm"  # the custom logical type, and the property that holds what it needs
_NESTING = ("type", "fields", "items", "values")
_LAYOUT = ("name", "namespace", "symbols", "size")


class WriterSchema:
    """Reads the data that was written with one schema."""

    def __init__(self, name: str, texts: Sequence[str]) -> None:
        """`texts` are the schemas that it refers to, and then its own."""
        self._name = name
        self._fields_left = 0
        *references, own = map(json.loads, texts)
        named: dict[str, Any] = {}
        for reference in references:
            parse_schema(self._essentials(reference), named)
        # fastavro parses any schema but a record's again for each message, without its references.
        field = {"name": "datum", "type": self._essentials(own, is_nested=False)}
        self._schema = parse_schema({"type": "record", "name": _HOOK, "fields": [field]}, named)
        _Limits(named).takes_bytes(named[_HOOK]["fields"][0]["type"], depth=0)

    def read(self, data: bytes) -> Any:
        """The one value that the bytes hold."""
        stream = BytesIO(data)
        self._fields_left = min(MAX_FIELDS, 2 * MAX_DEPTH * (len(data) + 1))
        try:
            record: Any = schemaless_reader(stream, self._schema, None)
        except Unreadable:
            raise
        except Exception:  # fastavro has no error of its own: bad bytes raise many built-in ones
            raise Unreadable("malformed", f"does not fit its Avro schema, {self._name}") from None
        if stream.read(1):
            raise Unreadable("malformed", f"runs past the end of its Avro schema, {self._name}")
        return record["datum"]

    def count_fields(self, record: dict[str, Any]) -> dict[str, Any]:
        self._fields_left -= len(record) + 1
        if self._fields_left < 0:
            raise Unreadable("too large", f"holds too many fields of Avro schema {self._name}")
        return record

    def _essentials(self, schema: Any, is_nested: bool = True) -> Any:
        """What decides the bytes. Defaults serve only a reader's schema, and are often invalid."""
        if isinstance(schema, list):
            return [self._essentials(part, is_nested) for part in schema]
        if not isinstance(schema, dict):
            return schema
        kept = {key: schema[key] for key in _LAYOUT if key in schema}
        kept |= {key: self._essentials(schema[key]) for key in _NESTING if key in schema}
        hook: Callable[[Any], Any] | None
        if schema["type"] in ("record", "error"):
            hook = self.count_fields if is_nested else None
        else:
            hook = _LogicalType(schema).convert if _LogicalType.is_known(schema) else None
        return kept | {"logicalType": _HOOK, _HOOK: hook} if hook else kept


class _LogicalType:
    """Converts as fastavro does. What it cannot becomes text, which is no time and no number."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        self._convert = LOGICAL_READERS[f"{schema['type']}-{schema['logicalType']}"]

    @staticmethod
    def is_known(schema: dict[str, Any]) -> bool:
        return "logicalType" in schema and "{type}-{logicalType}".format_map(schema) in _STANDARD

    def convert(self, value: Any) -> Any:
        try:
            if type(value) is bytes and len(value) > MAX_DECIMAL_BYTES:
                raise OverflowError
            return self._convert(value, self._schema, None)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return value if type(value) is str else f"{self._schema['logicalType']} {value!r:.40}"


class _Limits:
    """Refuses schemas that let a few bytes fill the stack or the memory."""

    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._checked: dict[tuple[str, int], bool] = {}  # or reuse would take exponential time

    def takes_bytes(self, schema: Any, depth: int) -> bool:
        """Whether each value takes room."""
        if depth > MAX_DEPTH:
            raise Unreadable("bad schema", f"is recursive, or nests over {MAX_DEPTH} levels deep")
        match schema:
            case str() if schema in self._named:
                if (schema, depth) not in self._checked:
                    self._checked[schema, depth] = self.takes_bytes(self._named[schema], depth)
                return self._checked[schema, depth]
            case "null" | {"type": "null"} | {"type": "fixed", "size": 0}:
                return False
            case {"type": "record" | "error", "fields": fields}:
                return sum(self.takes_bytes(field["type"], depth + 1) for field in fields) > 0
            case {"type": "array", "items": items} if not self.takes_bytes(items, depth + 1):
                raise Unreadable("bad schema", "has an array of items that take no bytes")
            case {"type": "map", "values": values}:
                self.takes_bytes(values, depth + 1)
            case [*branches]:
                for branch in branches:
                    self.takes_bytes(branch, depth + 1)
        return True


def _call_hook(value: Any, writer_schema: Any, reader_schema: Any) -> Any:
    return writer_schema[_HOOK](value)


_STANDARD = frozenset(LOGICAL_READERS)
for _type in {"record", "error", *(name.partition("-")[0] for name in _STANDARD)}:
    LOGICAL_READERS[f"{_type}-{_HOOK}"] = _call_hook
