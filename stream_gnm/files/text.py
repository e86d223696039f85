"""Delimited text, of any dialect, into the table `source`."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from stream_gnm.core.errors import UserError
from stream_gnm.files import limits
from stream_gnm.files.header import find_table
from stream_gnm.files.limits import check_expansion, check_width
from stream_gnm.files.scratch import Header, Scratch, literal, sql_list
from stream_gnm.files.settings import FileSettings

HEAD_LINES = 1200  # in which the table must start
_SNIFFED_LINES = 100
_TRIM = "lambda text: if(text ^@ ' ' OR suffix(text, ' '), nullif(trim(text), ''), text)"
_MARKS = ",;\t|"
_QUOTED_FIELD = re.compile(rf'(?<![^{_MARKS}\n])"(?:[^"]++|"")*+"(?![^{_MARKS}\n])')
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def open_binary(path: Path, magic: bytes) -> io.BufferedReader:
    """A file's bytes, decompressed."""
    opener = next((opener for mark, opener in _OPENERS.items() if magic.startswith(mark)), open)
    return opener(path, "rb")


def as_text(binary: io.BufferedReader, encoding: str | None) -> TextIO:
    """A file's text, with every kind of line end made a newline."""
    return io.TextIOWrapper(binary, encoding or json.detect_encoding(binary.peek(4)[:4]))


def blocks_of(text: TextIO, stored_bytes: int, longest_line: int) -> Iterator[str]:
    """The text in blocks of whole lines."""
    characters = 0
    while block := text.read(limits.MAX_LINE):
        last_line = block.rfind("\n") + 1
        block += text.readline(longest_line + 1)
        if len(block) - last_line > longest_line + 1:
            raise UserError(f"a line is longer than the limit of {longest_line:,} characters")
        characters += len(block)
        check_expansion(characters, stored_bytes)
        yield block


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """The lines, without their ends."""
    return chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)


def load_delimited(scratch: Scratch, blocks: Iterator[str], settings: FileSettings) -> Header:
    """Find the dialect and the header in the first block, then load every row below it."""
    head = next(blocks, "").removeprefix("\ufeff").replace("\0", "")
    separator = settings.separator or _sniff_separator(scratch, head)
    spaced = head.split("\n") if separator == " " else []
    if spaced:
        head, blocks = _squeeze(head), map(_squeeze, blocks)
    lines = io.StringIO(head).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in islice(reader, HEAD_LINES):
        rows.append([text.strip() for text in row])
        starts.append(reader.line_num)
    check_width(max(map(len, rows), default=0))
    if (settings.header_row or 0) > len(rows):
        raise UserError(f"it has no line {settings.header_row}, which --header-row names")
    table = find_table(rows, settings.header_row, spaced)
    names = table.names

    body = scratch.folder / "body.csv"
    with body.open("w", encoding="utf-8", newline="") as out:
        out.writelines(chain(lines[starts[table.first_row] :], blocks))
    load_body(scratch, body, separator, len(names))
    return Header(names, separator)


def load_body(scratch: Scratch, body: Path, separator: str, width: int) -> None:
    """Load a scratch file of rows. One spare cell shows the rows that are wider than `width`."""
    scratch.make_room(width)
    names = [f"c{column}" for column in range(width + 1)]
    scratch.run(f"""
        CREATE TABLE source AS
        SELECT list_transform({sql_list(names)}, {_TRIM}) AS cells
        FROM read_csv({literal(body)}, auto_detect = false, header = false,
            columns = {dict.fromkeys(names, "VARCHAR")}, delim = {literal(separator)},
            quote = '"', escape = '"', new_line = '\\n', null_padding = true, strict_mode = false,
            parallel = false, max_line_size = {4 * limits.MAX_LINE}, buffer_size = {2**23})
    """)
    body.unlink()
    swallowed_rows = rf"(\n[^\n]*{re.escape(separator)}[^\n]*\d[^\n]*){{2}}"
    for (text,) in scratch.rows(
        """SELECT text FROM (SELECT unnest(cells) AS text FROM source)
           WHERE contains(text, chr(10)) AND regexp_matches(text, ?) LIMIT 1""",
        swallowed_rows,
    ):
        raise UserError(f"the quote that opens before {text[:40]!r} is not closed on its line")


def _sniff_separator(scratch: Scratch, head: str) -> str:
    """Ask DuckDB, which one odd line can mislead, about only the marks that most lines have."""
    head = _QUOTED_FIELD.sub("x", head)  # which may hold line ends
    lines = [line for line in head.split("\n", HEAD_LINES)[:HEAD_LINES] if line.strip()]
    lines = [re.sub('"[^"]*"?', "x", line) for line in lines if not line.startswith("# ")]
    body = lines[len(lines) // 2 :][-_SNIFFED_LINES:]
    marks = [mark for mark in _MARKS if 2 * sum(mark in line for line in body) >= len(body)]
    if "," in marks and len(marks) > 1 and not re.search(r"\D,|,\D", " ".join(body)):
        marks.remove(",")  # they are decimal commas
    if len(marks) < 2 or not body:
        return marks[0] if marks else " "
    check_width(max(line.count(mark) for line in body for mark in marks) // 2)
    others = re.compile(f"[^{''.join(marks)}\n]+")
    sample = scratch.folder / "sample.csv"
    sample.write_text(others.sub("x", "\n".join([*lines[:1], *body, ""])))
    sniffed = f"sniff_csv({literal(sample)}, null_padding = true, strict_mode = false)"
    return scratch.row(f"SELECT Delimiter FROM {sniffed}")[0]


def _squeeze(block: str) -> str:
    """Columns aligned with blanks, as columns separated by one."""
    return "\n".join(" ".join(line.split()) for line in block.split("\n"))
