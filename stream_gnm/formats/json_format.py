"""What the formats that are written in JSON share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, TypeVar

import msgspec
from pydantic_core import from_json

from stream_gnm.formats.confluent import json_after_prefix
from stream_gnm.formats.contract import Format, Sample, Unreadable

Shape = TypeVar("Shape")


class JsonFormat(Format):
    """One JSON document, or one on each line. NaN and Infinity, which many write, are accepted."""

    @abstractmethod
    def read_document(self, document: Any, key: bytes | None) -> Iterable[Sample | Unreadable]:
        """The readings of a parsed document."""

    def read(self, message: bytes, key: bytes | None) -> Iterable[Sample | Unreadable]:
        try:
            document = from_json(message)
        except ValueError as error:
            if body := json_after_prefix(message):
                return self.read(body, key)
            if b"}\n{" in message or b"}\r\n{" in message:
                return self._read_lines(message, key)
            raise _not_json(error) from None
        return self.read_document(document, key)

    def _read_lines(self, message: bytes, key: bytes | None) -> Iterator[Sample | Unreadable]:
        for line in filter(bytes.strip, BytesIO(message)):
            try:
                yield from self.read(line, key)
            except Unreadable as fault:
                yield fault


def items_of(document: Any) -> list[Any]:
    """The items of an array, or the one thing that is not an array."""
    return document if type(document) is list else [document]


def as_shape(document: Any, shape: type[Shape]) -> Shape:
    """Check a parsed document against the struct that describes it."""
    try:
        return msgspec.convert(document, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Unreadable("malformed", str(error)[:200]) from None


def _not_json(error: ValueError) -> Unreadable:
    if str(error).startswith("recursion limit"):
        return Unreadable("too deep", "JSON nested more than 200 levels deep")
    return Unreadable("malformed", f"not JSON: {error}")
