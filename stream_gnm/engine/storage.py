"""The stored form of a series and of a whole engine: versioned, checksummed, free of pickle.

A series is a mark, a version, and one zstd frame that holds a JSON header and then its records.
Durable records carry their dtype and open by field name. The models' records are used only under
the fingerprint that wrote them.

A file is a mark, a version, and sized parts: a JSON header, then each series.
"""

import ast
import json
import os
import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import zstandard
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stream_gnm.core.errors import UserError

VERSION = 1
_SERIES_MARK, _FILE_MARK = b"GNMs", b"GNMe"
_PREFIX = struct.Struct("<4sH")
_SIZE = struct.Struct("<I")


class NewerState(UserError):
    """State written by a later release."""


class CorruptState(UserError):
    """State that is damaged, or is not state at all."""


@dataclass(frozen=True)
class StoredSeries:
    """One series, unpacked."""

    facts: dict[str, Any]
    durable: dict[str, np.ndarray]
    fingerprint: str
    models: np.ndarray  # bytes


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


@lru_cache(maxsize=64)
def _describe(dtype: np.dtype) -> str:
    return repr(dtype_to_descr(dtype))


@lru_cache(maxsize=64)
def _read_description(text: str) -> np.dtype:
    return descr_to_dtype(ast.literal_eval(text.replace("'ticked'", "'sampled'")))


def pack_series(
    facts: Mapping[str, Any],
    durable: Mapping[str, np.ndarray],
    fingerprint: str,
    models: Iterable[np.ndarray],
) -> bytes:
    """A series as bytes. `facts` go in the header, and every array must be contiguous."""
    shapes = {key: (_describe(array.dtype), array.shape) for key, array in durable.items()}
    header = {"facts": facts, "durable": shapes, "fingerprint": fingerprint}
    records = [array.reshape(-1).view(np.uint8) for array in durable.values()]
    return _pack(_SERIES_MARK, header, [*records, *models])


def unpack_series(blob: bytes) -> StoredSeries:
    header, rest = _unpack(_SERIES_MARK, blob)
    durable = {}
    for key, (description, shape) in header["durable"].items():
        durable[key] = np.ndarray(shape, _read_description(description), rest)
        rest = rest[durable[key].nbytes :]
    return StoredSeries(header["facts"], durable, header["fingerprint"], rest)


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
