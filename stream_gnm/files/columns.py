"""The columns of a table: what each holds, and which hold the time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import did_you_mean
from stream_gnm.files.kinds import EPOCH, TIME_NAME, Kind, kind_of_column, plain_name
from stream_gnm.files.scratch import Header, Scratch, cell
from stream_gnm.files.settings import FileSettings

_SAMPLE_ROWS = 300
_SAMPLE_CELLS = 60_000

TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
PERIOD_MARKS = {"week": "W", "quarter": "Q", "qtr": "Q"}  # the finest first
CALENDAR_WORDS = (*TIME_PARTS[:4], *PERIOD_MARKS)
_SHORT_PARTS = {
    "yr": "year",
    "yy": "year",
    "yyyy": "year",
    "mo": "month",
    "dy": "day",
    "hr": "hour",
    "hh": "hour",
    "min": "minute",
    "yyyymmdd": "date",
}
_PARTS_IN_TURN = ("mm", "dd", "hh", "mm", "ss")  # after the year, where only order tells them apart
STAMP_NAMES = ("timestamp", "datetime", "date", "time", "ds", "ts", "datum", "epoch", "t")
SHORT_STAMP_NAMES = ("ds", "ts", "t")
VALUE_NAMES = ("value", "y", "target")
_BARE_DATE = re.compile(r"[^:]{0,9}|[^:]*\D[^:]*?( 00:00(:00)?)?")


@dataclass(frozen=True)
class Column:
    """A column of `source`, with a sample of its cells."""

    index: int
    name: str  # empty if it has none
    label: str
    kind: Kind
    sample: list[str]
    sql: str  # for its text in a row

    @property
    def word(self) -> str:
        """Its name in the form that is compared with the usual ones."""
        word = plain_name(self.name.rpartition(".")[2] or self.name)
        return _SHORT_PARTS.get(word, word)

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers, which could be codes."""
        return self.kind == "number" and all(re.fullmatch(r"\d+(\.0)?", x) for x in self.sample)


def describe_columns(scratch: Scratch, header: Header) -> list[Column]:
    """Every column, judged by rows from all through the table."""
    (count,) = scratch.row("SELECT count(*) FROM source")
    if not count:
        raise UserError("it has no rows of data")
    wanted = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(header.names))
    rows = scratch.rows(
        f"SELECT cells FROM source WHERE hash(rowid) % {count} < {wanted} OR rowid < 3"
    )
    columns = []
    for index, name in enumerate(header.names):
        sample = [cells[index] for (cells,) in rows if cells[index]]
        kind = kind_of_column(sample)
        columns.append(Column(index, name, header.label(index), kind, sample, cell(index)))
    return columns


def pick(columns: Sequence[Column], given: Sequence[str | int], flag: str) -> list[Column]:
    """The columns that a setting names."""
    by_name = {str(column.index + 1): column for column in columns}
    by_name |= {column.label.casefold(): column for column in columns}
    by_name |= {column.label: column for column in columns}
    picked = []
    for entry in map(str, given):
        is_one_name = entry in by_name or entry.casefold() in by_name
        for name in [entry] if is_one_name else map(str.strip, entry.split(",")):
            if not (column := by_name.get(name) or by_name.get(name.casefold())):
                hint = did_you_mean(name, [column.label for column in columns])
                raise UserError(f"{flag}: no column {name!r} among {listed(columns)}{hint}")
            picked.append(column)
    return picked


def listed(columns: Sequence[Column]) -> str:
    """Columns as a message shows them."""
    return ", ".join(repr(c.label[:40]) for c in columns[:8]) + ", ..." * (len(columns) > 8)


def find_time_columns(columns: Sequence[Column], settings: FileSettings) -> list[Column]:
    """One column; or a date and a time of day; or a year and the parts that follow it."""
    if settings.time_column:
        return pick(columns, settings.time_column, "--time-column")
    if dates := [column for column in columns if column.kind == "date"]:
        date = min(dates, key=_time_rank)
        return [date, *_time_of_day(date, columns)]
    by_word = {column.word: column for column in columns}
    if year := by_word.get("year"):
        after = zip(TIME_PARTS[1:], _PARTS_IN_TURN, columns[year.index + 1 :], strict=False)
        by_word |= {part: one for part, short, one in after if plain_name(one.name) == short}
    parts = []
    for part in TIME_PARTS:
        if part not in by_word:
            break
        parts.append(by_word[part])
    if len(parts) > 1:
        return parts
    if parts and (periods := [by_word[word] for word in PERIOD_MARKS if word in by_word]):
        return [*parts, periods[0]]
    filled = [column for column in columns if column.kind not in ("blank", "clock")] or columns
    date = min(filled, key=_time_rank)
    return [date, *_time_of_day(date, columns)]


def _time_rank(column: Column) -> tuple[int, bool, bool, int]:
    usual = STAMP_NAMES.index(column.word) if column.word in STAMP_NAMES else len(STAMP_NAMES)
    is_epoch = all(map(EPOCH.fullmatch, column.sample))
    could_be_a_date = all(re.fullmatch(r"\d{4,}(\.\d+)?", text) for text in column.sample)
    is_named = column.word in STAMP_NAMES and (
        column.word not in SHORT_STAMP_NAMES or could_be_a_date
    )
    is_usual = is_named or is_epoch or column.kind == "date"
    return usual if is_usual else 99, not is_epoch, not TIME_NAME.search(column.name), column.index


def _time_of_day(date: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that complete a date which has no time of its own."""
    if not all(_BARE_DATE.fullmatch(text) for text in date.sample):
        return []
    dates_repeat = len(set(date.sample)) < len(date.sample)
    for column in columns:
        is_named = column.word in ("time", "hour", "hourending", "uhrzeit")
        is_beside = abs(column.index - date.index) == 1
        if column.kind == "clock" and (is_named or (is_beside and dates_repeat)):
            return [column]
        if is_named and column != date and column.kind == "date":  # as 18.00.00 may look
            return [column]
        if is_named and column != date and column.is_whole and dates_repeat:
            return [column, *[other for other in columns if other.word == "minute"][:1]]
    return []
