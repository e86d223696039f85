"""Time stamps as files spell them, to microseconds since 1970: the table `stamped`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from statistics import median

from stream_gnm.core.errors import UserError
from stream_gnm.files.columns import PERIOD_MARKS, Column
from stream_gnm.files.kinds import EPOCH, QUARTER_SPELLINGS, TIME_NAME
from stream_gnm.files.ranges import at_start
from stream_gnm.files.scratch import Scratch, literal, sql_list
from stream_gnm.files.settings import FileSettings

_MICROS_IN = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_EXCEL_DAYS_TO_1970 = 25569
_YEARS_AHEAD = 10  # that a year of two digits may lie
_YEARS_1000_TO_9998 = (-30610224000 * 10**6, 253370764800 * 10**6)

_NUMBER = "try_cast(replace(stamp, ',', '.') AS DOUBLE)"
_EPOCH = f"""try_cast({_NUMBER} * CASE
    WHEN abs({_NUMBER}) < 1e11 THEN 1e6 WHEN abs({_NUMBER}) < 1e14 THEN 1e3
    WHEN abs({_NUMBER}) < 1e17 THEN 1 ELSE 1e-3 END AS BIGINT)"""
_IS_EPOCH = f"regexp_full_match(stamp, '{EPOCH.pattern}')"
# A zone's abbreviation is kept from the cast, which would take BST for Bangladesh.
_ISO = r"""CASE WHEN regexp_full_match(stamp, ' *[12]\d{3}[-/][^A-SU-Z]*(Z|UTC)?')
    THEN epoch_us(try_cast(stamp AS TIMESTAMPTZ)) END"""
_ISO_OR_EPOCH = f"coalesce({_ISO}, CASE WHEN {_IS_EPOCH} THEN {_EPOCH} END)"
_OFFSET = r"[:T]\d\d.*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?( [A-Z]+)?)$"
_IS_ABSOLUTE = f"(regexp_matches(stamp, '{_OFFSET}') OR {_IS_EPOCH})"

_DAY = r"(1[89]|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_RUN_TOGETHER = {
    _DAY: "%Y%m%d",
    _DAY + r"([01]\d|2[0-3])": "%Y%m%d%H",
    _DAY + r"[012]\d[0-5]\d": "%Y%m%d%H%M",
    _DAY + r"[012]\d[0-5]\d[0-5]\d": "%Y%m%d%H%M%S",
}
_MONTHS_OR_YEARS = {
    r"(0\d|1[0-2])\.(19|20)\d\d": "%m.%Y",
    r"(1[89]|2[01])\d\d(0[1-9]|1[0-2])": "%Y%m",
    r"(1\d|2[01])\d\d": "%Y",
}

_ZONE_IN_NAME = re.compile(r"(?<![A-Z])(?:GMT|UTC)(?: ?([+-])(\d\d?)(?::?(\d\d))?)?[)\]]?$")
_SOME_STAMPS = "(FROM unusual ORDER BY hash(stamp) LIMIT 200)"

_CLOCKS = [
    "",
    *(
        f" {clock}{zone}"
        for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
        for zone in ("", "%z", " %z")
    ),
    *(" %H.%M.%S", " %H.%M", " %H%M", " %H%M%S", " %H%M%S%z", " %I:%M:%S.%f %p", " %I %p"),
]
# %y stands before %Y, which would take 24 for the year 24.
_DATES = {
    "day first": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")],
    "month first": [f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")],
    "year first": ["%y/%m/%d", "%y-%m-%d"],
    "": [
        *("%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b %d %Y", "%Y-%b-%d"),
        *("%b %Y", "%b-%y", "%b-%Y", "%Y %b", "%Y-%b", "%m/%Y", "%Y-%m", "%Y/%m", "%YM%m"),
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%G-W%V"),
    ],
}
_RESPELLINGS = [
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?", r"\1"),
    (r" - ", " "),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\d)T(\d)", r"\1 \2"),
    (r"[,\s\x{a0}\x{202f}]{2,}|[,\x{a0}\x{202f}]", " "),
    (r"([+-]\d{4}) [A-Z]+$", r"\1"),
    (r" ?(Z|UTC|GMT)$", "+00"),
    (r" [A-Z]{2,3}T$", ""),  # a zone's abbreviation is ambiguous, so --timezone decides
    *(
        (spelling.replace("NUMBER", str(quarter)), rf"{month}-\1")
        for quarter, month in enumerate(["Jan", "Apr", "Jul", "Oct"], 1)
        for spelling in QUARTER_SPELLINGS
    ),
]


@dataclass(frozen=True)
class Clock:
    """How to read the time of a row of `source`."""

    text: str  # SQL for the stamp as it is written
    micros: str  # SQL for its value, given the text as `stamp`; NULL if unreadable
    is_absolute: str  # SQL for whether it needs no time zone
    order: str = ""  # of day and month, where that had to be decided


def find_clock(scratch: Scratch, columns: Sequence[Column], settings: FileSettings) -> Clock:
    """Work out how the time columns are written."""
    columns = [at_start(column) for column in columns]
    clock = _find_spelling(scratch, columns, settings)
    offset = _ZONE_IN_NAME.search(columns[-1].name)
    has_hours = any(":" in text for column in columns for text in column.sample)
    if not offset or not has_hours:
        return clock
    sign, hours, minutes = offset.groups("0")
    ahead = int(f"{sign}1") * (60 * int(hours) + int(minutes)) * 60 * 10**6
    micros = f"{clock.micros} - if({clock.is_absolute}, 0, {ahead})" if ahead else clock.micros
    return replace(clock, micros=micros, is_absolute="true")


def _find_spelling(scratch: Scratch, columns: Sequence[Column], settings: FileSettings) -> Clock:
    spelling = settings.time_format
    if spelling and "%" in spelling:
        text = f"concat_ws(' ', {', '.join(column.sql for column in columns)})"
    else:
        text = _joined(columns)
        is_number = len(columns) == 1 and columns[0].kind == "number"
        spelling = spelling or (_numeric_spelling(columns[0], settings) if is_number else None)
    if spelling is None:
        return _written_clock(scratch, text, columns[0], settings.day_first)
    if "%" in spelling:
        stamp = "stamp" if "%f" in spelling else r"regexp_replace(stamp, '^(\d+)\.0$', '\1')"
        return Clock(text, _parse(stamp, [spelling]), str("%z" in spelling.lower()))
    if spelling == "excel":  # to the second, as a serial number is seldom saved with more digits
        return Clock(
            text, _whole(f"round(({_NUMBER} - {_EXCEL_DAYS_TO_1970}) * 86400) * 1e6"), "false"
        )
    if spelling == "epoch":
        return Clock(
            text,
            _plausible(f"coalesce({_EPOCH}, {_ISO})"),
            f"({_NUMBER} IS NOT NULL OR {_IS_ABSOLUTE})",
        )
    if spelling in _MICROS_IN:
        return Clock(text, _whole(f"{_NUMBER} * {_MICROS_IN[spelling]}"), "true")
    raise UserError(f"--time-format {spelling!r} is not a strptime format, s, ms, us, ns or excel")


def _joined(columns: Sequence[Column]) -> str:
    """SQL that writes a time kept in several columns as one stamp."""
    first, *rest = columns
    if not rest:
        return first.sql
    parts = [rf"regexp_replace({column.sql}, '^(\d+)\.0$', '\1')" for column in columns]
    if len(rest) == 1 and (mark := PERIOD_MARKS.get(rest[0].word)):
        return f"{parts[0]} || '-{mark}' || ltrim(upper({parts[1]}), '{mark}')"
    if all(re.fullmatch(r"\d{4}(\.0)?", text) for text in first.sample):
        date, clock = " || '-' || ".join([*parts[:3], "'1'"][:3]), parts[3:]
    else:
        date, clock = f"regexp_replace({parts[0]}, ' 00:00(:00)?$', '')", parts[1:]
    if len(clock) == 1 and columns[-1].is_whole:
        if max(map(float, columns[-1].sample)) <= 24:
            clock.append("'00'")
        else:  # hours and minutes run together
            clock = [rf"regexp_replace(lpad({clock[0]}, 4, '0'), '^(\d\d)', '\1:')"]
    return " || ' ' || ".join([date, " || ':' || ".join(clock)]) if clock else date


def _numeric_spelling(column: Column, settings: FileSettings) -> str:
    texts = [text.removesuffix(".0") for text in column.sample if text[:1].isdigit()]
    is_named = bool(settings.time_column or TIME_NAME.search(column.name))
    for pattern, spelling in (_RUN_TOGETHER | (_MONTHS_OR_YEARS if is_named else {})).items():
        if sum(bool(re.fullmatch(pattern, text)) for text in texts) > 0.9 * len(texts):
            return spelling
    numbers = [re.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?", text, re.I) for text in texts]
    typical = median([float(number[0].replace(",", ".")) for number in numbers if number] or [0])
    if typical >= 1e8 and (is_named or any(1 <= typical / 10**n < 4 for n in (9, 12, 15, 18))):
        return "epoch"
    if is_named and 20_000 < typical < 70_000 and re.search(r"dat|stamp|day", column.name, re.I):
        return "excel"
    example = repr(column.sample[0]) if column.sample else "nothing"
    raise UserError(
        f"no time was found: column {column.label!r} holds {example}. Name the time's column with "
        "--time-column, or list those of its year, month, day, hour and minute by name or number; "
        "if it counts seconds or spreadsheet days, give --time-format s or excel"
    )


def _whole(micros: str) -> str:
    return _plausible(f"try_cast({micros} AS BIGINT)")


def _plausible(micros: str) -> str:
    earliest, latest = _YEARS_1000_TO_9998
    return f"list_filter([{micros}], lambda t: t BETWEEN {earliest} AND {latest})[1]"


def _parse(stamp: str, formats: Sequence[str]) -> str:
    """SQL for the first format that fits, where 24:00 is the end of the day."""
    day_before = rf"regexp_replace({stamp}, ' 24([:.]00)', ' 00\1')"
    return _plausible(f"""epoch_us(coalesce(
        {_strptime(stamp, formats)}, {_strptime(day_before, formats)} + INTERVAL 1 DAY
    ))""")


def _strptime(stamp: str, formats: Sequence[str]) -> str:
    """strptime takes the year 68 for 2068, but a file of readings is about the past."""
    latest = datetime.now(UTC).year + _YEARS_AHEAD
    in_the_past = f"lambda t: if(year(t) > {latest}, t - INTERVAL 100 YEAR, t)"
    tries = []
    for is_short, group in groupby(formats, lambda one: "%y" in one):
        time = f"try_strptime({stamp}, {sql_list(map(literal, group))})"
        tries.append(f"list_transform([{time}], {in_the_past})[1]" if is_short else time)
    return f"coalesce({', '.join(tries)})"


def _written_clock(scratch: Scratch, text: str, column: Column, day_first: bool | None) -> Clock:
    """ISO 8601, or whichever of the usual spellings fit a sample."""
    scratch.run(f"""
        CREATE OR REPLACE TABLE unusual AS SELECT DISTINCT stamp
        FROM (SELECT {text} AS stamp FROM source)
        WHERE {_ISO_OR_EPOCH} IS NULL AND regexp_matches(stamp, '\\d')
    """)
    sample = scratch.rows(f"FROM {_SOME_STAMPS} LIMIT 40")
    if not sample:
        return Clock(text, _ISO_OR_EPOCH, _IS_ABSOLUTE)

    stamps, stamp = [stamp for (stamp,) in sample], "stamp"
    for pattern, replacement in _RESPELLINGS:
        respelled = f"regexp_replace(stamp, {literal(pattern)}, {literal(replacement)}, 'g')"
        after = [x for (x,) in scratch.rows(f"SELECT {respelled} FROM unnest(?) t(stamp)", stamps)]
        if after != stamps:
            stamps, stamp = after, respelled.replace("stamp", stamp, 1)
    fitting = {order: _fitting_formats(scratch, stamps, dates) for order, dates in _DATES.items()}
    plain = fitting.pop("")
    if day_first is None:
        day_first = _order_in_name(column.name)
    if day_first is not None:
        order = "day first" if day_first else "month first"
        fitting = {order: fitting[order]}
    clocks = [
        Clock(
            text,
            f"coalesce({_parse(stamp, formats + plain)}, {_ISO_OR_EPOCH})",
            _IS_ABSOLUTE,
            order,
        )
        for order, formats in fitting.items()
        if formats
    ]
    if len(clocks) > 1:
        return _settle_order(scratch, clocks, stamps[0])
    micros = f"coalesce({_parse(stamp, plain)}, {_ISO_OR_EPOCH})" if plain else _ISO_OR_EPOCH
    return clocks[0] if clocks else Clock(text, micros, _IS_ABSOLUTE)


def _fitting_formats(scratch: Scratch, stamps: list[str], dates: Sequence[str]) -> list[str]:
    """The formats of the dates that fit some stamp, with the clocks that were seen in front."""

    def fits(groups: Sequence[Sequence[str]]) -> list[bool]:
        tests = (
            f"bool_or(year(try_strptime(stamp, {sql_list(map(literal, group))})) >= 1000)"
            for group in groups
        )
        stamp = r"regexp_replace(unnest(?), ' 24([:.]00)', ' 00\1') AS stamp"
        return scratch.row(f"SELECT {sql_list(tests)} FROM (SELECT {stamp})", stamps)[0]

    groups = [[date + clock for clock in _CLOCKS] for date in dates]
    formats = [one for group, fit in zip(groups, fits(groups), strict=True) if fit for one in group]
    seen = dict(zip(formats, fits([[one] for one in formats]), strict=True)) if formats else {}
    return sorted(formats, key=lambda one: ("%y" not in one, not seen[one]))


def _order_in_name(name: str) -> bool | None:
    found = re.search(r"(dd?)[-/.]mm?[-/.]y|mm?[-/.]dd?[-/.]y", name, re.I)
    return bool(found[1]) if found else None


def _settle_order(scratch: Scratch, clocks: list[Clock], example: str) -> Clock:
    """The order that reads the most dates or, failing that, leaves by far the fewest holes."""

    def score(clock: Clock, stamps: str) -> tuple[int, float]:
        return scratch.row(f"""
            SELECT coalesce(sum(read), 0), coalesce(median(gap) / avg(gap), 0) FROM (
                SELECT count(*) AS read, hour - lag(hour) OVER (ORDER BY hour) AS gap
                FROM (SELECT {clock.micros} // 3600000000 AS hour FROM {stamps})
                WHERE hour IS NOT NULL GROUP BY hour)
        """)

    for stamps in _SOME_STAMPS, "unusual":
        scores = {clock: score(clock, stamps) for clock in clocks}
        best, second, *_ = sorted(clocks, key=scores.__getitem__, reverse=True)
        if scores[best][0] > scores[second][0]:
            return best
    if scores[best][1] > max(0.6, 3 * scores[second][1]):
        return best
    if re.match(r"\d+\.", example):  # no country writes the month first with dots
        return clocks[0]
    raise UserError(
        f"the date {example!r} could be {best.order} or {second.order}; "
        "give --day-first, --month-first or --time-format"
    )
