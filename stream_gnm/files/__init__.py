"""Readings from files as people export them.

A source becomes a DuckDB table of text, whatever its format. Its columns are then given roles,
times and numbers are parsed in SQL, and the readings are sorted in bounded memory.
"""

from collections.abc import Iterator

from stream_gnm.core.types import Readings
from stream_gnm.files.archive import Archive, Source, open_archive
from stream_gnm.files.settings import FileSettings

__all__ = ["Archive", "Source", "open_archive", "read_readings"]


def read_readings(source: Source, settings: FileSettings) -> Iterator[Readings]:
    """The finite readings of one file or several, in batches, merged in time order."""
    with open_archive(source, settings) as archive:
        yield from archive.by_time()
