"""JSON records into the table `source`, a column for each field."""

import csv
import logging
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from pydantic_core import from_json

from stream_gnm.core.errors import UserError
from stream_gnm.files import limits
from stream_gnm.files.limits import check_width
from stream_gnm.files.scratch import Header, Scratch
from stream_gnm.files.text import load_body

log = logging.getLogger(__name__)


def records_in_array(text: TextIO) -> list[Any]:
    """The records of a file that is one JSON array."""
    document = text.read(limits.MAX_JSON_ARRAY + 1)
    if len(document) > limits.MAX_JSON_ARRAY:
        raise UserError(
            f"a JSON array may be {limits.MAX_JSON_ARRAY >> 20} MiB at most; "
            "save it as JSON lines, which have no limit"
        )
    try:
        return from_json(document)
    except ValueError as error:
        raise UserError(f"it is not valid JSON: {error}") from None


def records_in_lines(blocks: Iterable[str], name: str) -> Iterator[Any]:
    """The records of a file with one on each line."""
    lines = (line for block in blocks for line in block.removesuffix("\n").split("\n"))
    read, faults, first_fault = 0, 0, ""
    for number, line in enumerate(lines, start=1):
        try:
            if line := line.strip().removesuffix(","):
                yield from_json(line)
                read += 1
        except ValueError as error:
            faults += 1
            first_fault = first_fault or f"line {number} ({str(error).split(' at line')[0]})"
    if faults > read:
        raise UserError(f"{first_fault} is not JSON; each line must hold one whole object")
    if faults:
        log.warning("%s: skipped %d lines that are not JSON, from %s", name, faults, first_fault)


def load_records(scratch: Scratch, records: Iterable[Any]) -> Header:
    """Load objects. A nested field is named by its path, such as `tags.host`."""
    columns: dict[str, None] = {}
    body = scratch.folder / "body.csv"
    with body.open("w", encoding="utf-8", newline="") as out:
        write = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow
        for record in records:
            fields = _flatten(record) if type(record) is dict else {}
            if not fields.keys() <= columns.keys():
                columns |= dict.fromkeys(fields)
                check_width(len(columns))
            write(map(fields.get, columns))
    if not columns:
        raise UserError("it holds no JSON objects")
    load_body(scratch, body, ",", len(columns))
    return Header(list(columns))


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    if dict not in map(type, record.values()):
        return record
    fields: dict[str, Any] = {}
    for key, value in record.items():
        if type(value) is dict:
            fields |= {f"{key}.{inner}": leaf for inner, leaf in _flatten(value).items()}
        else:
            fields[key] = value
    return fields
