"""The stored form of a series and of a whole engine: versioned, checksummed, free of pickle.

A series is a mark, a version, and one zstd frame. That holds a JSON header, a schema, and the
arrays of each stage. The schema gives their dtypes, their fingerprints and the settings that shaped
them. It is the same for all of an engine's series, so it is packed and read only once.

A file is a mark, a version, and sized parts: a JSON header, then each series.
"""

import ast
import json
import os
import shutil
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import zstandard
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stream_gnm.core.errors import UserError
from stream_gnm.core.setup import Setup
from stream_gnm.core.types import Array, Record

VERSION = 2
_SERIES_MARK, _FILE_MARK = b"GNMs", b"GNMe"
_PREFIX = struct.Struct("<4sH")
_SIZE = struct.Struct("<I")
_SCHEMA_LEVEL = 15  # of compression


class NewerState(UserError):
    """State written by a later release."""


class CorruptState(UserError):
    """State that is damaged, or is not state at all."""


@dataclass(frozen=True, eq=False)
class Schema:
    """What the bytes of a stored series mean."""

    setup: Setup
    fingerprints: Mapping[str, str]  # by stage
    dtype: np.dtype  # a field for each stage, with a field for each of its arrays

    @cached_property
    def packed(self) -> bytes:
        parts = asdict(self.setup), dict(self.fingerprints), dtype_to_descr(self.dtype)
        return zstandard.compress(repr(parts).encode(), _SCHEMA_LEVEL)


@lru_cache(maxsize=64)
def _read_schema(packed: bytes) -> Schema:
    setup, fingerprints, description = ast.literal_eval(zstandard.decompress(packed).decode())
    return Schema(Setup(**setup), fingerprints, descr_to_dtype(description))


@dataclass(frozen=True)
class StoredSeries:
    """One series, unpacked."""

    facts: dict[str, Any]
    schema: Schema
    body: Array  # bytes

    @cached_property
    def arrays(self) -> Record:
        return np.ndarray((), self.schema.dtype, self.body)


OpenFormat1 = Callable[[dict[str, Any], Array], StoredSeries]


def _check_prefix(prefix: bytes, mark: bytes) -> None:
    if len(prefix) < _PREFIX.size or not prefix.startswith(mark):
        raise CorruptState("this is not state that stream-gnm saved")
    _, version = _PREFIX.unpack_from(prefix)
    if version > VERSION:
        raise NewerState(
            f"this state has format {version} and this release reads up to {VERSION}; "
            "upgrade stream-gnm"
        )


def _pack(mark: bytes, header: Mapping[str, Any], records: Iterable[Any] = ()) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    body = b"".join([_SIZE.pack(len(text)), text, *records])
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return _PREFIX.pack(mark, VERSION) + compressor.compress(body)


def _unpack(mark: bytes, blob: bytes) -> tuple[dict[str, Any], np.ndarray]:
    _check_prefix(blob, mark)
    try:
        # As a stream, so that a damaged length cannot ask for vast memory.
        stream = zstandard.ZstdDecompressor().decompressobj()
        body = stream.decompress(blob[_PREFIX.size :])
    except zstandard.ZstdError as error:
        raise CorruptState(f"the saved state is damaged ({error})") from None
    if not stream.eof:
        raise CorruptState("the saved state is cut short")
    end = _SIZE.size + _SIZE.unpack_from(body)[0]
    return json.loads(body[_SIZE.size : end]), np.frombuffer(body, np.uint8, offset=end)


def pack_series(facts: Mapping[str, Any], schema: Schema, arrays: Iterable[Any]) -> bytes:
    """A series as bytes. `facts` go in the header, and `arrays` are buffers in schema order."""
    header = {"facts": facts, "schema": len(schema.packed)}
    return _pack(_SERIES_MARK, header, [schema.packed, *arrays])


def unpack_series(blob: bytes, open_format_1: OpenFormat1) -> StoredSeries:
    header, rest = _unpack(_SERIES_MARK, blob)
    if "schema" not in header:  # the version is outside the checksum, and the header within it
        return open_format_1(header, rest)
    size = header["schema"]
    return StoredSeries(header["facts"], _read_schema(rest[:size].tobytes()), rest[size:])


def write_file(path: Path, header: Mapping[str, Any], series: Iterable[bytes]) -> None:
    """Replace `path` with a whole new file, or leave it as it was."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as directory:
        draft = Path(directory, path.name)
        with draft.open("wb") as file:
            file.write(_PREFIX.pack(_FILE_MARK, VERSION))
            for part in chain([_pack(_FILE_MARK, header)], series, [b""]):
                file.write(_SIZE.pack(len(part)) + part)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def read_file(path: Path) -> Iterator[tuple[dict[str, Any], Iterator[bytes]]]:
    """A file's header, and its series one at a time."""
    with path.open("rb") as file:
        _check_prefix(file.read(_PREFIX.size), _FILE_MARK)
        parts = _read_parts(file, path.stat().st_size)
        yield _unpack(_FILE_MARK, next(parts, b""))[0], parts


def _read_parts(file: BinaryIO, file_size: int) -> Iterator[bytes]:
    def read(size: int) -> bytes:
        if file.tell() + size > file_size:
            raise CorruptState("the saved state is cut short")
        return file.read(size)

    while size := _SIZE.unpack(read(_SIZE.size))[0]:  # an empty part ends the file
        yield read(size)
    if file.tell() != file_size:
        raise CorruptState("the saved state is damaged")
