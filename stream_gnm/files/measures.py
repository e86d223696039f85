"""Which columns hold readings, and which hold numbers that only identify, count or qualify rows."""

import re
from collections.abc import Sequence
from itertools import pairwise

from stream_gnm.core.errors import UserError
from stream_gnm.files.columns import (
    CALENDAR_WORDS,
    SHORT_STAMP_NAMES,
    STAMP_NAMES,
    VALUE_NAMES,
    Column,
    listed,
    pick,
)
from stream_gnm.files.keys import count_distinct, names_a_source
from stream_gnm.files.kinds import EPOCH, last_word
from stream_gnm.files.scratch import Scratch
from stream_gnm.files.settings import FileSettings

_ROW_NUMBER_NAME = re.compile(r"index|no|nr|row|record|scan|seq|unnamed\d+|level\d")
_NEVER_MEASURED = {"id", "uuid", "serial", "sn", "cd", "flag", "flags", "qc"}
_QUALIFIERS = {"status", "quality"}
# A sunspot number and a vehicle's latitude are readings, and so these count only if they are fixed.
_IF_FIXED = {
    *("no", "nr", "num", "number", "code", "stn", "zip", "table", "version", *_QUALIFIERS),
    *("lat", "latitude", "lon", "lng", "longitude", "elevation", "altitude"),
}
_IN_TURN = 0.9  # of a row number's steps go one way, even where files were joined


def find_value_columns(
    scratch: Scratch, free: Sequence[Column], keys: Sequence[Column], settings: FileSettings
) -> list[Column]:
    """Of the columns of `stamped` that are neither time nor series, those to forecast."""
    if settings.value_column:
        return pick(free, settings.value_column, "--value-column")
    numbers = [column for column in free if column.kind in ("number", "blank")]
    if keys and (usual := [column for column in numbers if column.word in VALUE_NAMES]):
        return usual[:1]
    if any(column.name for column in free):
        numbers = [column for column in numbers if _may_be_measured(column)]
    else:
        numbers = [column for column in numbers if column.kind == "number"]
    if not numbers:
        raise UserError(
            f"no column of numbers was found among {listed(free) or 'its columns'}; "
            "name one with --value-column, or give --separator"
        )
    measured = [column for column in numbers if not _is_a_label(scratch, column, keys)]
    return measured if any(column.sample for column in measured) else numbers


def _may_be_measured(column: Column) -> bool:
    if column.word in SHORT_STAMP_NAMES:  # `Ts` is a temperature too
        return not all(map(EPOCH.fullmatch, column.sample))
    if column.word in STAMP_NAMES or not any(map(str.isalnum, column.name)):
        return False
    if not column.is_whole:
        return True
    is_code = last_word(column.name) in _NEVER_MEASURED or _is_an_id(column)
    return not (is_code or column.word in CALENDAR_WORDS or _numbers_rows(column))


def _is_an_id(column: Column) -> bool:
    return column.word == "entryid" or (names_a_source(column) and column.word.endswith("id"))


def _numbers_rows(column: Column) -> bool:
    if not _ROW_NUMBER_NAME.fullmatch(column.word):
        return False
    steps = [float(after) - float(before) for before, after in pairwise(column.sample)]
    one_way = max(sum(step >= 0 for step in steps), sum(step <= 0 for step in steps))
    return one_way >= _IN_TURN * len(steps) or len({*column.sample}) == len(column.sample)


def _is_a_label(scratch: Scratch, column: Column, keys: Sequence[Column]) -> bool:
    word = last_word(column.name)
    if word in _QUALIFIERS and any(text.count(",") > 1 for text in column.sample):
        return True  # a list of codes
    is_padded = any(re.fullmatch(r"0\d{3,}", text) for text in column.sample)
    is_source = column.is_whole and names_a_source(column)
    if not (word in _IF_FIXED or is_padded or is_source):
        return False
    return count_distinct(scratch, [*keys, column]) == count_distinct(scratch, keys)
