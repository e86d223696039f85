"""Avro as Confluent's serialisers write it: a schema's id, then the record."""

from collections.abc import Iterable
from typing import Any

from stream_gnm.formats import plain_json
from stream_gnm.formats.confluent import split_prefix
from stream_gnm.formats.contract import Sample, Unreadable, quote
from stream_gnm.formats.settings import FormatSettings


class Reader(plain_json.Reader):
    """A decoded record is read through the `[json]` paths, as a JSON object would be."""

    def __init__(self, settings: FormatSettings) -> None:
        # Imported here, since a guess at an unreadable message's format loads this module.
        from stream_gnm.formats.registry import Registry

        super().__init__(settings)
        self._registry = Registry(settings)

    @staticmethod
    def resembles(message: bytes) -> bool:
        return split_prefix(message)[0] is not None

    def read(self, message: bytes, key: bytes | None) -> Iterable[Sample | Unreadable]:
        schema_id, body = split_prefix(message)
        if schema_id is None:
            raise Unreadable("malformed", f"not Avro with a schema id: {quote(message)}")
        return self.read_record(self._registry.schema(schema_id).read(body), key)

    def read_key(self, key: bytes) -> Any:
        schema_id, body = split_prefix(key)
        if schema_id is None:
            return super().read_key(key)
        return self._registry.schema(schema_id).read(body)
