"""The envelope of Kafka Connect's JsonConverter: `{"schema": {...}, "payload": ...}`."""

from base64 import b64decode
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from stream_gnm.formats.values import MAX_DECIMAL_BYTES

MEMBERS = {"schema", "payload"}

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")


def is_envelope(document: Any) -> bool:
    """Connect itself allows these two members and no other."""
    return type(document) is dict and document.keys() == MEMBERS


def payload_of(envelope: dict[str, Any]) -> Any:
    """The payload, with the decimals and dates that only its schema explains."""
    return _convert(envelope["payload"], envelope["schema"])


def _convert(value: Any, schema: Any) -> Any:
    if type(schema) is not dict:
        return value
    if type(value) is list:
        return [_convert(item, schema.get("items")) for item in value]
    if type(value) is dict:
        members = _members_of(schema)
        default = schema.get("values")  # of a map
        return {key: _convert(item, members.get(key, default)) for key, item in value.items()}
    name = schema.get("name")
    try:
        if name == _DECIMAL and type(value) is str:
            return _decimal(b64decode(value, validate=True), int(schema["parameters"]["scale"]))
        if name in _DATES and type(value) is int:
            return date(1970, 1, 1) + timedelta(days=value)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return f"invalid {value!r:.40}"  # no time and no number, and no fault unless it is read
    return value


def _members_of(struct: dict[str, Any]) -> dict[str, Any]:
    """The schema of each field by its name, worked out once for all the items of an array."""
    if type(fields := struct.get("fields", {})) is list:
        fields = struct["fields"] = {field["field"]: field for field in fields}
    return fields


def _decimal(unscaled: bytes, scale: int) -> Decimal:
    if len(unscaled) > MAX_DECIMAL_BYTES:
        raise OverflowError
    return Decimal(int.from_bytes(unscaled, signed=True)).scaleb(-scale)
