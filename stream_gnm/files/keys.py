"""Which columns of a long table tell its series apart."""

import re
from collections.abc import Sequence

from stream_gnm.files.columns import VALUE_NAMES, Column
from stream_gnm.files.scratch import Scratch

METRIC_NAMES = ("series", "uniqueid", "seriesid", "itemid", "metric", "measurement", "field")
_SOURCE_NAME = re.compile(
    r"(sensor|device|host|instance|station|site|location|machine|meter|entity|asset|node|channel"
    r"|tag|topic|ticker|symbol|store|item|product|series|metric|variable|parameter|)(id|name)?"
)


def find_series_columns(scratch: Scratch, free: Sequence[Column]) -> list[Column]:
    """The columns of `stamped` that name series: by their own names, or by the rows they part."""
    numbers = [column for column in free if column.kind == "number"]
    usual_value = next((column for column in numbers if column.word in VALUE_NAMES), None)
    texts = [column for column in free if column.kind == "text"]
    codes = [
        column
        for column in numbers
        if column != (usual_value or numbers[-1])
        and not any(re.search(r"[.,]\d*[1-9]", text) for text in column.sample)
    ]
    could_name = [column for column in free if column.sample] if usual_value else texts + codes
    keys = [column for column in could_name if column.word in METRIC_NAMES]
    keys = sorted(keys, key=lambda column: METRIC_NAMES.index(column.word))[:1]
    if all(column in keys for column in texts + codes):
        return keys

    (rows,) = scratch.row("SELECT count(*) FROM stamped")
    for column in texts + codes:
        if column not in keys and column.word and _SOURCE_NAME.fullmatch(column.word):
            # Whole numbers under `meter` may as well be its readings.
            is_sure = column in texts or column.word.endswith("id")
            series = _distinct(scratch, [*keys, column])
            if series <= rows / (2 if is_sure else 20) and (
                series > _distinct(scratch, keys) or (usual_value and not keys)
            ):
                keys.append(column)
    texts = [c for c in texts if c not in keys and _distinct(scratch, [c]) <= rows / 2]
    keys += _needed(scratch, keys, texts, [c for c in codes[:8] if c not in keys], rows)
    return keys or [column for column in texts if _takes_turns(scratch, column)][:1]


def _distinct(scratch: Scratch, columns: Sequence[Column], also: str = "0") -> int:
    key = ", ".join([also, *(column.sql for column in columns)])
    return scratch.row(f"SELECT count(*) FROM (SELECT DISTINCT hash({key}) FROM stamped)")[0]


def _needed(
    scratch: Scratch, keys: list[Column], texts: list[Column], codes: list[Column], rows: int
) -> list[Column]:
    """The fewest further columns that tell apart the rows which share a time."""

    def told_apart(further: list[Column]) -> int:
        return _distinct(scratch, keys + further, "micros")

    further = texts.copy()
    if told_apart([]) < 0.9 * rows:
        # A code takes no more values than there are rows at one time; a measurement does.
        (crowd,) = scratch.row(
            "SELECT max(n) FROM (SELECT count(*) n FROM stamped GROUP BY micros)"
        )
        codes = [column for column in codes if _distinct(scratch, [column]) <= 1.5 * crowd]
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
