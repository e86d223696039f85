"""Times written as ranges, such as `00:00 - 01:00`. A reading is taken at its range's start."""

import re
from dataclasses import replace

from stream_gnm.files.columns import Column
from stream_gnm.files.scratch import literal

_ZONE = r"(?: ?\([A-Z]+\))?"  # which ENTSO-E adds on the night of a clock change
_WITH_A_MARK = re.compile(
    rf"^(.*?\d\d.*?){_ZONE}(?: (?:-|to|bis) | ?[–—] ?|/\d{{4}}-\d\d-|/P)\w.*$"
)
_WITH_A_HYPHEN = re.compile(r"^(.*\d:\d\d)-(\d\d?:\d\d)$")  # just like an offset from UTC
_MOST_OFFSETS = 3
_LONGEST = 100  # characters
_A_DATE_ALONE = re.compile(r"[^:]* - \d\d?:\d\d.*")  # `02.01.2027 - 10:00` is one time


def at_start(column: Column) -> Column:
    """The column cut down to the starts of its ranges, if it holds ranges."""
    sample = [text[:_LONGEST] for text in column.sample]
    ends = {match[2] for match in map(_WITH_A_HYPHEN.match, sample) if match}
    pattern = _WITH_A_HYPHEN if len(ends) > _MOST_OFFSETS else _WITH_A_MARK
    ranges = [text for text in sample if pattern.match(text)]
    if 2 * len(ranges) <= len(column.sample) or any(map(_A_DATE_ALONE.fullmatch, ranges)):
        return column
    return replace(
        column,
        sql=rf"regexp_replace({column.sql}, {literal(pattern.pattern)}, '\1')",
        sample=[pattern.sub(r"\1", text) for text in sample],
    )
