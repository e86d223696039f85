"""Where the table starts, and which line above it names its columns.

A line is the header only if it lines up with the data, a name to a column. No name is ever moved.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median_high

from stream_gnm.core.errors import UserError
from stream_gnm.files.kinds import (
    EPOCH,
    TIME_NAME,
    TIME_WORD,
    Kind,
    kind_of,
    kind_of_column,
    plain_name,
)

Row = Sequence[str]

HEADER_CURE = "mend the header, or give --header-row N to take line N as it is, or 0 for no names"
_KIND_SAMPLE = 40  # rows
_ONLY_A_TIME = ("time", "date", "datetime", "timestamp")
_PROSE = {"of", "the", "and", "is", "are", "for", "from", "by", "in", "on", "at", "with"}
_PADDING = re.compile(r"\S\s{2,}\S|\t")
_WORD = re.compile(r'"[^"]*"|[^\s#]\S*')


@dataclass(frozen=True)
class TableStart:
    """The names of the columns, and the index of the first row of data."""

    names: list[str]
    first_row: int


@dataclass(frozen=True)
class _Data:
    """The shape of the rows below the header."""

    first_row: int
    kinds: list[Kind]  # of each column
    filled: int  # the columns that a usual row fills
    widest: int  # the most fields in a row, empty ones included
    lines: Sequence[str]  # of the whole head, if blanks separate its columns


def find_table(
    rows: Sequence[Row], header_row: int | None = None, lines: Sequence[str] = ()
) -> TableStart:
    """Find the data among the first rows, then the header. Give `lines` if blanks part fields."""
    filled = [row for row in rows if any(row) and not _is_comment(row)]
    if not filled:
        raise UserError("it is empty")
    body = filled[len(filled) // 2 :][-_KIND_SAMPLE:]
    kinds = [kind_of_column(column) for column in zip_longest(*body)]
    width = median_high(map(_width_used, body))
    first_row = header_row or _first_data_row(rows, kinds)
    widest = max(map(len, [*rows[first_row:], *body]))
    data = _Data(first_row, kinds, width, widest, lines)
    if header_row is None:
        names = _find_header(rows[:first_row], data)
    elif header_row:
        names = _names_in(rows[header_row - 1], data)
    else:
        names = []
    return TableStart(names or [""] * len(kinds), first_row)


def _is_comment(row: Row) -> bool:
    return row[0].startswith("# ") or (row[0] == "#" and len(row) > 1)


def _width_used(row: Row) -> int:
    return max((column + 1 for column, text in enumerate(row) if text), default=0)


def _first_data_row(rows: Sequence[Row], kinds: Sequence[Kind]) -> int:
    numbers = [column for column, kind in enumerate(kinds) if kind == "number"]
    dated = kinds.index("date") if "date" in kinds else None
    for index, row in enumerate(rows):
        found = [*map(kind_of, row), *["blank"] * len(kinds)]
        numbers_found = sum(found[column] == "number" for column in numbers)
        if dated is not None:
            is_data = _has_date_at(row, dated) and (numbers_found > 0 or not numbers)
        else:
            is_data = 2 * numbers_found > len(numbers) and not _names_time(row)
        if is_data and not _is_comment(row):
            # So is any dated row just above, whose numbers are missing or odd.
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


def _find_header(above: Sequence[Row], data: _Data) -> list[str]:
    """Of the rows that line up, the one that names a time, is fullest, and is lowest."""
    candidates, misfit = [], None
    for index, row in enumerate(above):
        if not any(row) or any(kind_of(text) == "date" for text in row[:3]):
            continue
        names = _names_in(row, data)
        is_comment = row[0].startswith("#") and not _heads_row_numbers(row, data)
        if is_comment and not _is_list(names, data):
            continue
        if _lines_up(names, data) and not (is_comment and _stands_elsewhere(index, data)):
            distinct = len({*names} - {""})
            if 2 * distinct >= data.filled:
                candidates.append((_names_time(names), distinct, index, names))
        elif _is_meant_as_header(names, index, data):
            misfit = index, len(names)
    names_time, _, _, header = max(candidates, default=(0, 0, 0, []))
    if misfit and not names_time and (not header or misfit[1] >= data.filled):
        raise _misfit_error(above[misfit[0]], *misfit, data)
    return header


def _misfit_error(row: Row, index: int, names: int, data: _Data) -> UserError:
    header = f"the header in line {index + 1} ({' '.join(row)[:60]!r})"
    if names < data.filled and not data.lines:
        return UserError(
            f"its rows have more fields than {header}, so the names do not line up; "
            f"quote any value that holds the separator, {HEADER_CURE}"
        )
    return UserError(f"the names of {header} do not line up with the columns; {HEADER_CURE}")


def _names_in(row: Row, data: _Data) -> list[str]:
    """A row without its mark of a comment."""
    names = list(row)
    if names and not _heads_row_numbers(row, data):
        names[0] = re.sub("^#+ *", "", names[0])
        if not names[0] and row[0] and (data.lines or len(names) > data.widest):
            del names[0]
    if data.lines and len(names) + 1 == data.filled and "clock" in data.kinds[1:]:
        clock = data.kinds.index("clock", 1)
        if data.kinds[clock - 1] == "date" and not _names_time(names[clock:][:1]) > 1:
            names.insert(clock, "")  # the blank inside a time stamp split it in two
    return names


def _heads_row_numbers(row: Row, data: _Data) -> bool:
    """Whether the row starts with a column called `#`, and is no comment."""
    if row[0] != "#" or data.kinds[0] != "number":
        return False
    if "date" not in data.kinds:
        return not data.lines and len(row) <= data.widest
    dated = data.kinds.index("date")
    here, next_to_it = _names_time(row[dated:][:1]), _names_time(row[dated + 1 :][:1])
    return here >= next_to_it and (here > 0 or not data.lines)


def _is_list(names: Row, data: _Data) -> bool:
    """Whether a comment could be a list of names, and not a remark."""
    is_remark = any(text.endswith((":", "=")) or (data.lines and text in _PROSE) for text in names)
    return not is_remark and _names_time(names) > 0


def _lines_up(names: Row, data: _Data) -> bool:
    if len(names) < data.filled:
        return False
    is_too_wide = _width_used(names) > data.widest
    if is_too_wide and data.lines:  # with blanks between them, any name could be two
        return False
    over_times = [
        kind in ("date", "clock")
        for name, kind in zip(names, data.kinds, strict=False)
        if plain_name(name) in _ONLY_A_TIME
    ]
    if "date" not in data.kinds or all(over_times):
        return True
    # A column called `time` may hold a duration, if the one that holds the date has a name too.
    dated = data.kinds.index("date")
    return not is_too_wide and _names_time(names[dated : dated + 1]) > 0


def _is_meant_as_header(names: Row, index: int, data: _Data) -> bool:
    words = [plain_name(name) for name in names if name]
    if len(words) < 2 or not _is_list(names, data) or not {*words} & {*_ONLY_A_TIME}:
        return False
    is_title = data.lines and not _PADDING.search(data.lines[index]) and index + 1 < data.first_row
    return not is_title and (bool(data.lines) or 2 * len(words) >= data.filled)


def _stands_elsewhere(index: int, data: _Data) -> bool:
    """Whether a header set out over several lines has a word that is not above its own column."""
    if not data.lines:
        return False
    names, cells = _spans(data.lines[index]), _spans(data.lines[data.first_row])
    beside = [*data.lines[max(index - 1, 0) : index], *data.lines[index + 1 : data.first_row][:1]]
    set_out = [line for line in beside if _PADDING.search(line.lstrip("# ")) and ":" not in line]
    if all(len(_spans(line)) == len(names) for line in set_out):  # such as a line of units
        return False
    if len(cells) > len(names) and "clock" in data.kinds[1 : len(cells)]:
        clock = data.kinds.index("clock", 1)
        cells[clock - 1 : clock + 1] = [(cells[clock - 1][0], cells[clock][1])]
    pairs = zip(names, cells, strict=False)
    return any(end < left or right < start for (start, end), (left, right) in pairs)


def _spans(line: str) -> list[tuple[int, int]]:
    return [word.span() for word in _WORD.finditer(line.expandtabs())]
