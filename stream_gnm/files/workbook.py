"""One sheet of a workbook into the table `source`."""

import csv
import logging
import re
import zipfile
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from stream_gnm.core.errors import UserError
from stream_gnm.files import limits
from stream_gnm.files.header import find_table
from stream_gnm.files.limits import check_width
from stream_gnm.files.scratch import Header, Scratch
from stream_gnm.files.settings import FileSettings
from stream_gnm.files.text import HEAD_LINES, load_body

log = logging.getLogger(__name__)

_CELL_ADDRESS = re.compile(rb""" r=["']([A-Z]{1,7})(\d{1,10})["']""")


def load_workbook(scratch: Scratch, path: Path, name: str, settings: FileSettings) -> Header:
    """Load the sheet that the settings name, or else the largest."""
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), name, settings.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"it is not a readable workbook ({error}); unzip it if it is a zip"
        ) from None
    if not sheet.height:
        raise UserError("it is empty")
    check_width(sheet.width)
    rows = ([_text(value) for value in row] for row in sheet.iter_rows())
    head = list(islice(rows, HEAD_LINES))
    table = find_table(head, settings.header_row and min(settings.header_row, len(head)))
    body = scratch.folder / "body.csv"
    with body.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(chain(head[table.first_row :], rows))
    load_body(scratch, body, ",", len(table.names))
    return Header(table.names)


def _check_size(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far cell could take all memory."""
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > limits.MAX_WORKBOOK:
            raise UserError(
                f"a workbook may be {limits.MAX_WORKBOOK >> 20} MiB at most once unzipped; "
                "save it as CSV, which has no limit"
            )
        for name in filter(re.compile(r"worksheets/[^/]+\.xml$").search, book.namelist()):
            width = height = 0
            with book.open(name) as part:
                while block := part.read(2**22):
                    cells = _CELL_ADDRESS.findall(block)
                    width = max([width, *map(_column_number, {cell[0] for cell in cells})])
                    height = max([height, *(int(cell[1]) for cell in cells)])
            if width * height > limits.MAX_SHEET_CELLS:
                raise UserError(
                    f"a sheet spans {height:,} rows and {width:,} columns, past the limit of "
                    f"{limits.MAX_SHEET_CELLS:,} cells; clear any stray cell, or save it as CSV"
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise UserError(f"it has no sheet {wanted!r}, only {', '.join(book.sheet_names)}")
        return load(wanted)
    sheets = map(load, book.sheet_names)
    sheet = max(sheets, key=lambda sheet: sheet.height * (sheet.width > 1))
    if others := [other for other in book.sheet_names if other != sheet.name]:
        log.warning("%s: read sheet %r and not %s; --sheet chooses", name, sheet.name, others)
    return sheet


def _text(value: Any) -> str:
    if type(value) is not float:
        return str(value).strip()
    # With an exponent, 1.234 cannot be taken for a thousand and more beside cells of text.
    return str(int(value)) if value.is_integer() else f"{value:.16e}"
