"""The series table: which row of the state arrays each series has."""

import math
import mmap
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat

import numpy as np

from stream_gnm.core.types import SeriesInfo

NO_INFO = SeriesInfo()
_MOVE_BYTES = 16 << 20
_HUGE_BYTES = 8 << 20


def _zero_pages(size: int) -> mmap.mmap:
    """Memory that costs nothing until it is written."""
    pages = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
    if size >= _HUGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # a kernel may be built without them
            pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def _move(old: mmap.mmap, source: int, new: mmap.mmap, target: int, size: int) -> None:
    """Copy piece by piece and hand each back, so that two whole copies never exist."""
    for done in range(0, size, _MOVE_BYTES):
        length = min(_MOVE_BYTES, size - done)
        new[target + done : target + done + length] = memoryview(old)[source + done :][:length]
        old.madvise(mmap.MADV_DONTNEED, source + done, length)


class SeriesTable:
    """Arrays with a row for each series. A row of zeros is a new series."""

    def __init__(self, layout: Mapping[Hashable, np.dtype]) -> None:
        self.layout = layout
        self.rows: dict[str, int] = {}
        self.names = np.empty(0, object)
        self.info = np.empty(0, object)
        self.state: dict[Hashable, np.ndarray] = {}  # a new dict whenever the arrays move
        self._pages = _zero_pages(0)  # one mapping for all, so small arrays get huge pages too
        self._offsets: dict[Hashable, int] = {}
        self._free: list[int] = []
        self.reserve(1)

    @property
    def extent(self) -> int:
        """The rows ever used, free ones included."""
        return len(self.rows) + len(self._free)

    def find(self, names: Sequence[str]) -> np.ndarray:
        """The row of each name, or -1."""
        return np.fromiter(map(self.rows.get, names, repeat(-1)), np.int64, len(names))

    def reserve(self, count: int) -> None:
        """Make room for `count` series in all."""
        if count <= len(self.names):
            return
        capacity = max(count, len(self.names) * 3 // 2)
        offsets, size = {}, 0
        for key, dtype in self.layout.items():
            offsets[key] = size
            size += math.ceil(capacity * dtype.itemsize / mmap.PAGESIZE) * mmap.PAGESIZE
        pages = _zero_pages(size)
        for key, source in self._offsets.items():
            _move(self._pages, source, pages, offsets[key], self.extent * self.layout[key].itemsize)
        self._pages, self._offsets = pages, offsets
        self._spans = [(offsets[key], dtype.itemsize) for key, dtype in self.layout.items()]
        self.state = {
            key: np.ndarray(capacity, dtype, pages, offsets[key])
            for key, dtype in self.layout.items()
        }
        spare = np.empty(capacity - len(self.names), object)
        self.names, self.info = np.append(self.names, spare), np.append(self.info, spare)

    def add(self, name: str, info: SeriesInfo) -> int:
        self.reserve(len(self.rows) + 1)
        row = self._free.pop() if self._free else len(self.rows)
        self.rows[name], self.names[row], self.info[row] = row, name, info
        return row

    def remove(self, name: str) -> None:
        row = self.rows.pop(name)
        for key in self.layout:
            self.record(key, row)[:] = 0
        self.names[row] = self.info[row] = None
        self._free.append(row)

    def copy(self, source: int, target: int) -> None:
        for key in self.layout:
            self.record(key, target)[:] = self.record(key, source)

    def records(self, row: int) -> list[memoryview]:
        """The bytes of one series in every array, as views."""
        pages = memoryview(self._pages)
        return [pages[start + row * size : start + (row + 1) * size] for start, size in self._spans]

    def record(self, key: Hashable, row: int) -> np.ndarray:
        """The bytes of one series in one array, as a view."""
        size = self.layout[key].itemsize
        return np.frombuffer(self._pages, np.uint8, size, self._offsets[key] + row * size)
