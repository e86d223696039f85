"""The readings of files or a frame, sorted on disk and handed out in batches."""

import csv
import json
import lzma
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Readings
from stream_gnm.files.reader import Reader
from stream_gnm.files.scratch import Scratch
from stream_gnm.files.settings import FileSettings
from stream_gnm.files.sources import load_file, load_frame

BATCH = 65_536  # readings
_FETCHED = 500_000
_ROW = np.dtype([("series", np.int32), ("micros", np.int64), ("value", np.float64)])

Source = Any  # a path, a list of paths, or a data frame


class Dataset:
    """Finite readings. Those of one series and time keep the order they had in the file."""

    def __init__(self, reader: Reader) -> None:
        self._scratch, self._info = reader.scratch, reader.info
        self._names = np.array(list(reader.numbers), dtype=object)
        counts = dict(self._scratch.rows("SELECT series, count(*) FROM readings GROUP BY series"))
        self._ranked = sorted(counts, key=self._names.__getitem__)
        self.names: list[str] = self._names[self._ranked].tolist()
        """The series, in order of name."""
        self.counts: list[int] = [counts[number] for number in self._ranked]
        """How many readings each has."""

    def __len__(self) -> int:
        return sum(self.counts)

    def by_time(self, batch: int = BATCH) -> Iterator[Readings]:
        """All series together, as a feed would have brought them."""
        return self._batches(self._sorted("micros, rank"), 0, len(self), batch)

    def by_series(
        self, start: int = 0, stop: int | None = None, batch: int = BATCH
    ) -> Iterator[Readings]:
        """Series after series in the order of `names`; `start` and `stop` count readings.

        After its first call this reads only a plain file, so a forked process may call it.
        """
        stop = len(self) if stop is None else stop
        return self._batches(self._sorted("rank, micros"), start, stop, batch)

    def _batches(self, path: Path, start: int, stop: int, batch: int) -> Iterator[Readings]:
        for first in range(start, stop, batch):
            rows = np.fromfile(path, _ROW, min(batch, stop - first), offset=first * _ROW.itemsize)
            series = self._names[rows["series"]].tolist()
            info = {name: self._info[name] for name in set(series) if name in self._info}
            yield Readings(series, rows["micros"].copy(), rows["value"].copy(), info)

    def _sorted(self, order: str) -> Path:
        """A file of the readings in an order, which is made on first use."""
        scratch = self._scratch
        path = scratch.folder / f"by {order}"
        if path.exists():
            return path
        with _faults_in(str(scratch.folder)), path.open("wb") as out:
            scratch.run(
                f"""CREATE OR REPLACE TABLE sorted AS
                    SELECT series, micros, value FROM readings JOIN (
                        SELECT unnest(ranked) AS series, generate_subscripts(ranked, 1) AS rank
                        FROM (SELECT ?::JSON::INT[] AS ranked)) USING (series)
                    ORDER BY {order}, line""",
                json.dumps(self._ranked),
            )
            for first in range(0, len(self), _FETCHED):
                part = f"FROM sorted WHERE rowid >= {first} AND rowid < {first + _FETCHED}"
                columns = scratch.db.execute(part).fetchnumpy()
                np.rec.fromarrays(list(columns.values()), dtype=_ROW).tofile(out)
            scratch.run("DROP TABLE sorted")
        return path


@contextmanager
def open_dataset(source: Source, settings: FileSettings) -> Iterator[Dataset]:
    """Read a file, a list of files or a data frame. Every refusal comes before any reading."""
    with TemporaryDirectory(prefix="stream-gnm-") as folder:
        scratch = Scratch(Path(folder))
        with closing(scratch.db):
            reader = Reader(scratch, settings)
            paths = source if isinstance(source, list | tuple) and source else [source]
            if all(isinstance(path, str | PathLike) for path in paths):
                for path in map(Path, paths):
                    with _faults_in(str(path)):
                        reader.read(load_file(scratch, path, settings), path.name)
            else:
                with _faults_in("the frame"):
                    reader.read(load_frame(scratch, source), "frame")
            yield Dataset(reader)


@contextmanager
def _faults_in(name: str) -> Iterator[None]:
    """Word whatever stops the reading of a file as one line that names it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    except UnicodeError as error:
        raise UserError(
            f"{name}: it is not {getattr(error, 'encoding', 'Unicode')} text; give --encoding, "
            "such as cp1252 for a file from Windows in a western language"
        ) from None
    except OSError as error:
        raise UserError(f"{name}: {error.strerror or error}") from None
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{name}: it is cut short or damaged ({error})") from None
    except csv.Error as error:
        raise UserError(f"{name}: a field is too long or a quote is not closed ({error})") from None
    except duckdb.Error as error:
        if "CSV Error" in str(error):
            raise UserError(f"{name}: a field is too long or a quote is not closed") from None
        raise UserError(f"{name}: {str(error).splitlines()[0]}") from error


def read_readings(source: Source, settings: FileSettings) -> Iterator[Readings]:
    """The finite readings of one file or several, in batches, merged in time order."""
    with open_dataset(source, settings) as dataset:
        yield from dataset.by_time()
