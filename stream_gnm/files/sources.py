"""Any kind of file, told by its first bytes, or a data frame, into the table `source`."""

import glob
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from stream_gnm.core.errors import UserError
from stream_gnm.files.limits import check_expansion, check_width
from stream_gnm.files.records import load_records, records_in_array, records_in_lines
from stream_gnm.files.scratch import Header, Scratch, identifier, literal, sql_list
from stream_gnm.files.settings import FileSettings
from stream_gnm.files.text import blocks_of, load_delimited, open_text

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_JSON_LINES = re.compile(r"""\s*((//|#|```).*\s+)*\{\s*["}]""")


def load_file(scratch: Scratch, path: Path, settings: FileSettings) -> Header:
    """Load a file; `-` is standard input."""
    name = path.name
    if str(path) == "-" or not path.is_file():  # a pipe can be read only once
        spooled = scratch.folder / "piped"
        with (
            sys.stdin.buffer if name == "-" else path.open("rb") as pipe,
            spooled.open("wb") as out,
        ):
            shutil.copyfileobj(pipe, out)
        path = spooled
    with path.open("rb") as file:
        magic = file.read(8)
    if magic.startswith(_PARQUET):
        exact_path = literal(glob.escape(str(path.absolute())))
        (cells,) = scratch.row(f"SELECT sum(num_values) FROM parquet_metadata({exact_path})")
        check_expansion(cells or 0, path.stat().st_size)
        return _load_typed(scratch, f"read_parquet({exact_path}, hive_partitioning = false)")
    if magic.startswith(_WORKBOOKS):
        from stream_gnm.files.workbook import load_workbook

        return load_workbook(scratch, path, name, settings)
    with open_text(path, magic, settings.encoding) as text:
        opening = text.read(1024)
        text.seek(0)
        if _JSON_ARRAY.match(opening):
            return load_records(scratch, records_in_array(text))
        blocks = blocks_of(text, path.stat().st_size)
        if _JSON_LINES.match(opening):
            return load_records(scratch, records_in_lines(blocks, name))
        return load_delimited(scratch, blocks, settings)


def load_frame(scratch: Scratch, frame: Any) -> Header:
    """Load a pandas frame or series, with its index, or a Polars or Arrow table."""
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if isinstance(frame, pd.DataFrame):
        is_row_number = frame.index.names == [None] and frame.index.dtype.kind in "iu"
        is_repeated = all(name in frame.columns for name in frame.index.names)
        frame = frame.reset_index(drop=is_row_number or is_repeated)
        names = [
            "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
            for name in frame.columns
        ]
        frame.columns = [f"c{index}" for index in range(len(names))]  # SQL would merge `A` and `a`
        for name, dtype in frame.dtypes.items():
            if isinstance(dtype, pd.PeriodDtype):
                frame[name] = frame[name].dt.to_timestamp()
    elif not hasattr(frame, "__arrow_c_stream__"):
        raise UserError(f"a {type(frame).__name__} cannot be read; give a data frame or a path")
    scratch.db.register("frame", frame)
    header = _load_typed(scratch, "frame")
    scratch.db.unregister("frame")
    return replace(header, names=names) if isinstance(frame, pd.DataFrame) else header


def _load_typed(scratch: Scratch, relation: str) -> Header:
    """Typed columns become text too, which loses nothing and leaves one way to read cells."""
    types = {name: kind for name, kind, *_ in scratch.rows(f"DESCRIBE FROM {relation}")}
    check_width(len(types))
    scratch.make_room(len(types))
    texts = (
        f"{identifier(name)}{'::DOUBLE' if kind == 'FLOAT' else ''}::VARCHAR"
        for name, kind in types.items()
    )
    scratch.run(f"CREATE TABLE source AS SELECT {sql_list(texts)} AS cells FROM {relation}")
    names = ["" if name.startswith("__index_level_") else name for name in types]
    return Header(names, typed_by_hand=False)
