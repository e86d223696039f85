"""Confluent's wire format: a schema's id or GUID, before the data or in a header of the record."""

import re
from collections.abc import Sequence
from uuid import UUID

from stream_gnm.formats.contract import Unreadable, quote

SchemaId = int | UUID
Headers = Sequence[tuple[str, bytes | None]]

VALUE_SCHEMA_HEADER, KEY_SCHEMA_HEADER = "__value_schema_id", "__key_schema_id"

_ID, _GUID = b"\0", b"\1"  # the first byte says which follows
_PREFIX_LENGTHS = {_ID: 5, _GUID: 17}
_JSON_START = re.compile(rb'(\[\s*+)?\{\s*+["}]|\[\s*+\]\Z')


def split_prefix(data: bytes) -> tuple[SchemaId | None, bytes]:
    """The schema that the data names, if it does, and the rest of it."""
    kind = data[:1]
    length = _PREFIX_LENGTHS.get(kind)
    if length is None or len(data) < length:
        return None, data
    code = data[1:length]
    return int.from_bytes(code) if kind == _ID else UUID(bytes=code), data[length:]


def json_after_prefix(data: bytes) -> bytes | None:
    """What a JSON Schema serialiser wrote after its prefix, which needs no schema to be read."""
    schema_id, body = split_prefix(data)
    return body if schema_id is not None and _JSON_START.match(body) else None


def with_prefixes(
    message: bytes, key: bytes | None, headers: Headers
) -> tuple[bytes, bytes | None]:
    """A record's value and key, each after the prefix that a header may hold for it."""
    last = dict(headers)
    message = _prefix_in(last.get(VALUE_SCHEMA_HEADER)) + message
    return message, None if key is None else _prefix_in(last.get(KEY_SCHEMA_HEADER)) + key


def _prefix_in(header: bytes | None) -> bytes:
    if header is None:
        return b""
    if len(header) != _PREFIX_LENGTHS.get(header[:1]):
        raise Unreadable("malformed", f"not a schema id in its header: {quote(header)}")
    return header
