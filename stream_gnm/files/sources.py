"""Any kind of file, told by its first bytes, or a data frame, into the scratch database."""

import glob
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import to_json

from stream_gnm.core.errors import UserError
from stream_gnm.files import limits
from stream_gnm.files.limits import check_expansion, check_width
from stream_gnm.files.messages import Feed, load_messages
from stream_gnm.files.nested import flat_records
from stream_gnm.files.records import documents_in_lines, is_in_lines, load_records, whole_documents
from stream_gnm.files.scratch import Header, Scratch, identifier, literal, sql_list
from stream_gnm.files.settings import FileSettings
from stream_gnm.files.text import as_text, blocks_of, lines_of, load_delimited, open_binary
from stream_gnm.formats import influx
from stream_gnm.formats.decoder import guess_format
from stream_gnm.formats.framing import split_stream

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r"""\s*\[\s*[{\[\]]|\s*((//|#|```).*\s+)*\{\s*["}]""")
_OPENING = 2**14  # characters, by which text is judged
_FIRST_LINES = 10
_CHUNK = 2**20  # bytes


def load_file(scratch: Scratch, path: Path, settings: FileSettings) -> Header | Feed:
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
    size = path.stat().st_size
    with open_binary(path, magic) as binary:
        if feed := load_messages(scratch, _binary_messages(binary, size), name, settings):
            return feed
        binary.seek(0)
        with as_text(binary, settings.encoding) as text:
            return _load_text(scratch, text, size, name, settings)


def _binary_messages(binary: BufferedReader, size: int) -> Iterator[bytes]:
    """Messages that each follow their length, as `pipe` takes them."""
    if not binary.peek(1).startswith(b"\0"):
        return
    has_begun = False
    try:
        for messages in split_stream(iter(partial(binary.read, _CHUNK), b""), limits.MAX_LINE):
            check_expansion(binary.tell(), size)
            has_begun = has_begun or any(map(guess_format, messages[:_FIRST_LINES]))
            yield from messages
    except UserError:
        if has_begun:  # or else it is text in UTF-16, which may start with a zero too
            raise


def _load_text(
    scratch: Scratch, text: TextIO, size: int, name: str, settings: FileSettings
) -> Header | Feed:
    opening = text.read(_OPENING)
    is_json = _JSON.match(opening)

    def blocks() -> Iterator[str]:
        text.seek(0)
        return blocks_of(text, size, limits.MAX_JSON_ARRAY if is_json else limits.MAX_LINE)

    messages: Iterator[bytes]
    first_pass = blocks()
    head = next(first_pass) if is_json else ""
    if is_json and not is_in_lines(head):
        whole = whole_documents(chain([head], first_pass))
        items = chain.from_iterable(one if type(one) is list else [one] for one in whole)
        messages, documents = map(to_json, items), iter(whole)
    elif is_json or any(map(influx.Reader.resembles, opening.encode().splitlines()[:_FIRST_LINES])):
        messages = (line.removesuffix(",").encode() for line in lines_of(blocks()))
        documents = None
    else:
        return load_delimited(scratch, blocks(), settings)
    if feed := load_messages(scratch, messages, name, settings):
        return feed
    if not is_json:
        return load_delimited(scratch, blocks(), settings)
    documents = documents or documents_in_lines(lines_of(blocks()), name)
    return load_records(scratch, flat_records(documents, name, settings.sheet))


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
