"""A writer's Avro schema, made to refuse only bytes that do not fit it, at a bounded cost.

fastavro converts logical values as it goes, and raises at one that is out of range, whether or not
anyone wants it. Its hook for custom logical types is used here to convert them without raising,
and to count nested records, of which a few bytes can stand for billions.
"""

import json
from collections.abc import Sequence
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from stream_gnm.formats.contract import Unreadable, quote
from stream_gnm.formats.values import MAX_DECIMAL_BYTES

MAX_DEPTH = 50
MAX_FIELDS = 1_000_000  # of the nested records in one message
_FIELDS_A_BYTE = 2 * MAX_DEPTH  # a byte at the deepest level makes a record and a field at each

_HOOK = "stream_gnm"  # the custom logical type, and the property that holds what it needs
_RECORDS = ("record", "error")
_NESTING = ("type", "fields", "items", "values")
_LAYOUT = ("name", "namespace", "symbols", "size")


class WriterSchema:
    """Reads the data that was written with one schema."""

    def __init__(self, name: str, texts: Sequence[str]) -> None:
        """`texts` are the schemas that it refers to, and then its own."""
        self._name = name
        self._fields = self._bytes = 0  # of the data being read
        *references, own = map(json.loads, texts)
        named: dict[str, Any] = {}
        for reference in references:
            parse_schema(self._essentials(reference), named)
        own = self._essentials(own, is_nested=False)
        # fastavro parses any schema but a record's again for each message, without its references.
        self._is_wrapped = not (type(own) is dict and own["type"] in _RECORDS)
        if self._is_wrapped:
            own = {"type": "record", "name": _HOOK, "fields": [{"name": _HOOK, "type": own}]}
        self._schema = parse_schema(own, named)
        _Limits(named).takes_bytes(self._schema, depth=-self._is_wrapped)

    def read(self, data: bytes) -> Any:
        """The one value that the bytes hold."""
        stream = BytesIO(data)
        self._fields, self._bytes = 0, len(data)
        try:
            record: Any = schemaless_reader(stream, self._schema, None)
        except Unreadable:
            raise
        except Exception:  # fastavro has no error of its own: bad bytes raise many built-in ones
            raise Unreadable("malformed", f"does not fit its Avro schema, {self._name}") from None
        if stream.read(1):
            raise Unreadable("malformed", f"runs past the end of its Avro schema, {self._name}")
        return record[_HOOK] if self._is_wrapped else record

    def _count_fields(self, record: dict[str, Any]) -> dict[str, Any]:
        self._fields += len(record) + 1
        if self._fields > MAX_FIELDS or self._fields > _FIELDS_A_BYTE * (self._bytes + 1):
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
        kind, logical = schema["type"], schema.get("logicalType")
        if kind in _RECORDS and is_nested:
            kept |= {"logicalType": _HOOK, _HOOK: self._count_fields}
        elif logical and (convert := _STANDARD.get(f"{kind}-{logical}")):
            kept |= {"logicalType": _HOOK, _HOOK: (convert, schema)}
        return kept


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


def _count_record(record: Any, schema: Any, reader_schema: Any) -> Any:
    return schema[_HOOK](record)


def _convert_logical(value: Any, schema: Any, reader_schema: Any) -> Any:
    """Convert as fastavro does. What it cannot becomes text, which is no time and no number."""
    convert, declared = schema[_HOOK]
    try:
        if type(value) is bytes and len(value) > MAX_DECIMAL_BYTES:
            raise OverflowError
        return convert(value, declared, None)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return value if type(value) is str else f"{declared['logicalType']} {quote(value)}"


_STANDARD = dict(LOGICAL_READERS)  # by type and logical type, as in "int-date"
LOGICAL_READERS.update({f"{key.partition('-')[0]}-{_HOOK}": _convert_logical for key in _STANDARD})
LOGICAL_READERS.update({f"{kind}-{_HOOK}": _count_record for kind in _RECORDS})
