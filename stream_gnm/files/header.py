"""Where the table starts, below any titles, comments and rows of units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median_high

from stream_gnm.core.errors import UserError
from stream_gnm.files.kinds import EPOCH, TIME_NAME, TIME_WORD, kind_of, kind_of_column

Row = Sequence[str]
_KIND_SAMPLE = 40  # rows


@dataclass(frozen=True)
class TableStart:
    """The names of the columns, and the index of the first row of data."""

    names: list[str]
    first_row: int


def find_table(rows: Sequence[Row], header_row: int | None = None) -> TableStart:
    """Find the data among the first rows of a file, then the header above it."""
    filled = [row for row in rows if any(row) and not row[0].startswith("# ")]
    if not filled:
        raise UserError("it is empty")
    body = filled[len(filled) // 2 :][-_KIND_SAMPLE:]
    width = median_high(map(_width_used, body))
    if header_row is None:
        first_row = _first_data_row(rows, body)
        names = _best_header(rows[:first_row], width)
    else:
        first_row, names = header_row, list(rows[header_row - 1]) if header_row else []
    if not names:
        names = [""] * max(map(len, body))
    return TableStart(names, first_row)


def _width_used(row: Row) -> int:
    return max(column for column, text in enumerate(row) if text) + 1


def _first_data_row(rows: Sequence[Row], body: Sequence[Row]) -> int:
    kinds = [kind_of_column(column) for column in zip_longest(*body)]
    numbers = [column for column, kind in enumerate(kinds) if kind == "number"]
    dated = kinds.index("date") if "date" in kinds else None
    for index, row in enumerate(rows):
        found = [*map(kind_of, row), *["blank"] * len(kinds)]
        numbers_found = sum(found[column] == "number" for column in numbers)
        if dated is not None:
            is_data = _has_date_at(row, dated) and (numbers_found > 0 or not numbers)
        else:
            is_data = 2 * numbers_found > len(numbers) and not _names_time(row)
        if is_data:  # and so is any dated row just above, whose numbers are missing or odd
            while dated is not None and index and _has_date_at(rows[index - 1], dated):
                index -= 1
            return index
    raise UserError(
        "no row holds both a time and a number; if its fields run together, give --separator"
    )


def _has_date_at(row: Row, column: int) -> bool:
    return any(kind_of(text) == "date" or EPOCH.fullmatch(text) for text in row[column:][:1])


def _names_time(row: Row) -> int:
    """2 for a plain word for time, 1 for a short one such as `ts`, or 0."""
    names = [text for text in row if not text.endswith(":")]
    return any(map(TIME_WORD.search, names)) + any(map(TIME_NAME.search, names))


def _best_header(above: Sequence[Row], width: int) -> list[str]:
    """Of the rows as wide as the data, the one that names a time, is fullest, and is lowest."""
    candidates = []
    for index, row in enumerate(above):
        if row and row[0].startswith("#"):  # a comment, unless it has just a name a column
            first = row[0].lstrip("# ")
            row = [first, *row[1:]] if first or len(row) <= width else row[1:]
            is_remark = any(text.endswith(":") for text in row) or not _names_time(row)
            if is_remark or _width_used(row) != width:
                continue
        names = {text for text in row if text}
        if len(row) >= width - 1 and 2 * len(names) >= width and not _is_dated(row):
            candidates.append((len(row) >= width, _names_time(row), len(names), index, list(row)))
    if not candidates:
        return []
    is_wide_enough, names_time, _, _, header = max(candidates)
    return header if is_wide_enough or (names_time and len(header) > 1) else []


def _is_dated(row: Row) -> bool:
    return any(kind_of(text) == "date" for text in row[:3])
