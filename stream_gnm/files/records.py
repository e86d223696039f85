"""JSON, in lines or as a whole, into the table `source`, a column for each field."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from stream_gnm.core.errors import UserError
from stream_gnm.files import limits
from stream_gnm.files.limits import check_width
from stream_gnm.files.scratch import Header, Scratch
from stream_gnm.files.text import load_body

log = logging.getLogger(__name__)

_FIRST_MARK = re.compile(r"^[ \t]*+[{\[]", re.M)
_BETWEEN_DOCUMENTS = re.compile(r"\n(?<=\n\}\n)(?=\s*+\{)")  # as jq prints several


def is_in_lines(head: str) -> bool:
    """Whether JSON that starts so has a whole document on each line."""
    match = _FIRST_MARK.search(head)
    first, _, rest = head[match.start() if match else 0 :].lstrip().partition("\n")
    first, next_mark = first.rstrip(), rest.lstrip()[:1]
    if first.startswith("["):
        return first.endswith("]") and next_mark == "["
    is_cut_short = len(first) > 1 and "[" not in first and next_mark == "{"
    return is_cut_short or (first.count("{") == first.count("}") and first.endswith(("}", "},")))


def whole_documents(blocks: Iterable[str]) -> list[Any]:
    """The one document of a file, or the several that follow each other in it."""
    parts, size = [], 0
    for block in blocks:
        parts.append(block)
        if (size := size + len(block)) > limits.MAX_JSON_ARRAY:
            raise UserError(
                f"a JSON document may be {limits.MAX_JSON_ARRAY >> 20} MiB at most; "
                "save it as JSON lines, which have no limit"
            )
    try:
        return [from_json(text) for text in _BETWEEN_DOCUMENTS.split("".join(parts))]
    except ValueError as error:
        raise UserError(f"it is not valid JSON: {error}") from None


def documents_in_lines(lines: Iterable[str], name: str) -> Iterator[Any]:
    """The documents of a file with one on each line."""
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


def load_records(scratch: Scratch, records: Iterable[dict[str, Any]]) -> Header:
    """Load flat objects."""
    columns: dict[str, None] = {}
    body = scratch.folder / "body.csv"
    with body.open("w", encoding="utf-8", newline="") as out:
        write = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow
        for fields in records:
            if not fields.keys() <= columns.keys():
                columns |= dict.fromkeys(fields)
                check_width(len(columns))
            write(map(fields.get, columns))
    if not columns:
        raise UserError("it holds no JSON objects")
    load_body(scratch, body, ",", len(columns))
    return Header(list(columns))
