"""Which columns of a long table tell its series apart."""

import re
from collections.abc import Sequence

from stream_gnm.files.columns import VALUE_NAMES, Column
from stream_gnm.files.kinds import SOURCE_NAME
from stream_gnm.files.scratch import Scratch

_SERIES_NAMES = ("series", "uniqueid", "seriesid", "itemid")  # each holds a whole name
_METRIC_NAMES = (*_SERIES_NAMES, "metric", "measurement", "field")
_SAYS_NOTHING = (*VALUE_NAMES, "state", "reading", "val", "values", "mean", "wert")  # of its series
_NOT_LABELS = ("unit", "units", "result", "status", "quality", "note", "notes", "comment")


def metric_columns(keys: Sequence[Column], values: Sequence[Column]) -> list[Column]:
    """Those of the series columns that form the metric. The others are labels."""
    by_word = {key.word: key for key in reversed(keys)}
    if {"measurement", "field"} <= by_word.keys():  # as in InfluxDB
        return [by_word["measurement"], by_word["field"]]
    names = [*_METRIC_NAMES, *["name"] * any(column.word in VALUE_NAMES for column in values)]
    return [by_word[word] for word in names if word in by_word][:1]


def names_a_source(column: Column) -> bool:
    """Whether its name is a usual one for what tells series apart."""
    return bool(column.word and SOURCE_NAME.fullmatch(column.word))


def find_series_columns(
    scratch: Scratch, free: Sequence[Column], given_values: Sequence[Column]
) -> list[Column]:
    """The columns of `stamped` that name series: by their own names, or by the rows they part."""
    numbers = [column for column in free if column.kind == "number"]
    usual_value = next((column for column in numbers if column.word in VALUE_NAMES), None)
    values = given_values or numbers
    is_unnamed = usual_value or (len(values) == 1 and values[0].word in _SAYS_NOTHING)
    texts = [column for column in free if column.kind == "text"]
    codes = [
        column
        for column in numbers
        if column != (usual_value or numbers[-1])
        and not any(re.search(r"[.,]\d*[1-9]", text) for text in column.sample)
    ]
    could_name = [column for column in free if column.sample] if usual_value else texts + codes
    keys = metric_columns(could_name, values)
    if all(column in keys for column in texts + codes):
        return keys

    (rows,) = scratch.row("SELECT count(*) FROM stamped")
    for column in texts + codes:
        if column not in keys and names_a_source(column):
            # Whole numbers under `meter` may as well be its readings.
            is_sure = column in texts or column.word.endswith("id")
            series = count_distinct(scratch, [*keys, column])
            if series <= rows / (2 if is_sure else 20) and (
                series > count_distinct(scratch, keys) or (is_unnamed and not keys)
            ):
                keys.append(column)
    texts = [c for c in texts if c not in keys and count_distinct(scratch, [c]) <= rows / 2]
    keys += _needed(scratch, keys, texts, [c for c in codes[:8] if c not in keys], rows)
    if keys and is_unnamed and (metric := metric_columns(keys, values)):
        keys += _other_labels(scratch, keys, texts) if metric[0].word not in _SERIES_NAMES else []
    return keys or [column for column in texts if _takes_turns(scratch, column)][:1]


def _other_labels(scratch: Scratch, keys: list[Column], texts: list[Column]) -> list[Column]:
    """Beside a metric, text that is fixed for each series is a label, as it is in the feed."""
    series = count_distinct(scratch, keys)
    others = [column for column in texts if column not in keys and column.word not in _NOT_LABELS]
    return [column for column in others if count_distinct(scratch, [*keys, column]) == series]


def count_distinct(scratch: Scratch, columns: Sequence[Column], also: str = "0") -> int:
    """How many different rows `stamped` has in these columns."""
    key = ", ".join([also, *(column.sql for column in columns)])
    return scratch.row(f"SELECT count(*) FROM (SELECT DISTINCT hash({key}) FROM stamped)")[0]


def _needed(
    scratch: Scratch, keys: list[Column], texts: list[Column], codes: list[Column], rows: int
) -> list[Column]:
    """The fewest further columns that tell apart the rows which share a time."""

    def told_apart(further: list[Column]) -> int:
        return count_distinct(scratch, keys + further, "micros")

    further = texts.copy()
    if told_apart([]) < 0.9 * rows:
        # A code takes no more values than there are rows at one time; a measurement does.
        (crowd,) = scratch.row(
            "SELECT max(n) FROM (SELECT count(*) n FROM stamped GROUP BY micros)"
        )
        codes = [column for column in codes if count_distinct(scratch, [column]) <= 1.5 * crowd]
        if told_apart(further + codes) >= 0.95 * rows:
            further += codes
    enough = 0.995 * told_apart(further) if further else 0
    for column in further[::-1]:
        if told_apart([other for other in further if other != column]) >= enough:
            further.remove(column)
    return further


def _takes_turns(scratch: Scratch, column: Column) -> bool:
    """Whether a few names take turns, as devices that share a log do and a status does not."""
    changes, rows_a_name, usual_gap, spread_of_gaps = scratch.row(f"""
        SELECT coalesce(avg(changed::INT), 0), count(*) / count(DISTINCT name),
               median(gap), mad(gap)
        FROM (SELECT {column.sql} AS name, name != lag(name) OVER earlier AS changed,
                     (micros - lag(micros) OVER earlier) / 1e6 AS gap
              FROM (FROM stamped ORDER BY micros LIMIT 10000) WINDOW earlier AS (ORDER BY micros))
    """)
    if not changes or rows_a_name < 10 or usual_gap > 12 * 3600:  # such as the day of the week
        return False
    return changes > (0.3 if spread_of_gaps > usual_gap / 4 else 0.9)
