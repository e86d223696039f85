"""What a cell or a column's name looks like. Only a guess at layout: parsing is stricter."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Kind = Literal["blank", "date", "clock", "number", "text"]

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""([a-z]{{3,9}},?\ )?(
        \d{{1,4}}(?P<mark>[-/.])\d\d?(?P=mark)\d{{1,4}}(?![.\d])
      | (\d{{1,4}}[-/\ ]?)?{_MONTH}[-/\ ]?\d
      | \d{{4}}[-\ ]{_MONTH}$ | \d{{4}}[-/m]\d\d?$ | \d\d?/\d{{4}}$
      | \d{{8}}[t\ ]\d\d | \d{{4}}-w\d\d$
    )""",
    re.I | re.X,
)
_TIME_OF_DAY = r"\d\d?(:\d\d(:\d\d([.,]\d+)?)?|\.\d\d\.\d\d) ?([ap]m|z|[+-][\d:]+)?"
_CLOCK = re.compile(rf"{_TIME_OF_DAY}( ?(-|\u2013|to|bis) ?{_TIME_OF_DAY})?", re.I)
_QUARTER_WORD = r"(?:quarter|quartal|qtr\.?|q)"
_QUARTER = rf"(?:(?:{_QUARTER_WORD} ?|[tk])NUMBER|NUMBER(?:st|nd|rd|th|\.)? ?{_QUARTER_WORD})"
# With NUMBER for the quarter's, and the year as the only group.
QUARTER_SPELLINGS = (
    rf"(?i)^([12]\d{{3}})[-/.:_ ]{{0,3}}{_QUARTER}$",
    rf"(?i)^{_QUARTER}[-/.,_ ]{{0,3}}([12]\d{{3}})$",
    r"(?i)^(?:qNUMBER[-/ ']{1,2}|NUMBERq[-/ ']{0,2})(\d\d)$",
)
_QUARTERS = [re.compile(spelling.replace("NUMBER", "[1-4]")) for spelling in QUARTER_SPELLINGS]
_DOTTED_DATE = re.compile(r"(0?[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.\d\d")  # like a clock, too
_NUMBER = re.compile(
    r"[-+(\u2212]?([$€£¥] ?-?)?[.,]?\d[\d.,'\u2019\s]*(e[+-]?\d+)?[-)]?( ?[^\d\s]{1,7}\d?)?"
    r"|true|false|on|off",
    re.I,
)
# Nothing, a mark such as a dash, a word for nothing, or a spreadsheet's error.
_BLANK = re.compile(r"\W*|n/?a|[+-]?(nan|inf|infinity)|nat|null|none|missing|#[A-Z/0]+[!?]?", re.I)

_ADDRESS = re.compile(r"\d+(\.\d+)*\.\d\d?\.\d+|\d+(\.\d+)+\.\d\d?")  # such as 10.0.0.1

EPOCH = re.compile(r"[1-3]\d{9}(\d{3}){0,3}(\.\d+)?")
TIME_WORD = re.compile(r"time|date|stamp|epoch|datum|zeit|fecha", re.I)
TIME_NAME = re.compile(
    rf"{TIME_WORD.pattern}|^(yy|mtu)|(^|[\W_])(ts|ds|dt|t|at|day|month|monat|year|jahr|period)$",
    re.I,
)
SOURCE_NAME = re.compile(
    r"(sensor|device|host|instance|station|site|location|machine|meter|entity|asset|node|channel"
    r"|tag|topic|ticker|symbol|store|item|product|series|metric|variable|parameter|statistic|)"
    r"(id|name)?"
)


def kind_of(text: str | None) -> Kind:
    """The look of one cell."""
    text = (text or "").strip()[:64]
    if _BLANK.fullmatch(text):
        return "blank"
    if _CLOCK.fullmatch(text) and not _DOTTED_DATE.fullmatch(text):
        return "clock"
    if _DATE.match(text) or any(quarter.match(text) for quarter in _QUARTERS):
        return "date"
    return "number" if _NUMBER.fullmatch(text) and not _ADDRESS.fullmatch(text) else "text"


def kind_of_column(cells: Iterable[str | None]) -> Kind:
    """The commonest look among the cells that are not blank."""
    kinds = Counter(map(kind_of, cells))
    del kinds["blank"]
    # A logger may write a word such as OFFLINE for longer than it writes numbers.
    return max(kinds, key=lambda k: kinds[k] / (4 if k == "text" else 1), default="blank")


def last_word(name: str) -> str:
    """The word that ends a name, before any unit: `id` for `sensorID` and for `Meter Id (new)`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", re.sub(r"[(\[].*", "", name))
    return words[-1].lower() if words else ""


def plain_name(name: str) -> str:
    """A column's name without case, units or punctuation, as in `sensorid`."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())
