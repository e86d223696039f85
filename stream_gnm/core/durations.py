"""Lengths of time as people type them: "60s", "5m", "1h30m", and steps such as "1mo"."""

import math
import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, TypeAdapter

from stream_gnm.core.units import MONTH_SECONDS, WEEKDAYS_A_WEEK

_UNITS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
    "us": timedelta(microseconds=1),
}
_SPELLINGS = {"": "s", "sec": "s", "min": "m", "H": "h", "D": "d", "W": "w"}
# As numpy prints a timedelta64.
_SPELLINGS |= {"weeks": "w", "days": "d", "hours": "h", "minutes": "m", "seconds": "s"}
_SPELLINGS |= {"milliseconds": "ms", "microseconds": "us"}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?([a-zA-Z]*) ?")

CalendarStep = Literal["weekday", "1mo", "3mo", "6mo", "1y"]
MONTHS_IN = {"1mo": 1, "3mo": 3, "6mo": 6, "1y": 12}


def parse_duration(given: Any) -> timedelta:
    """A timedelta from one, from seconds, or from text such as "1h30m" or "PT90M".

    >>> parse_duration("1h30m").total_seconds()
    5400.0
    >>> parse_duration("90 seconds").total_seconds()
    90.0
    """
    if isinstance(given, timedelta):
        return given
    if isinstance(given, str) and given.startswith("P"):
        return TypeAdapter(timedelta).validate_python(given)
    text = str(given).strip()
    parts = [(float(count), _SPELLINGS.get(unit, unit)) for count, unit in _PART.findall(text)]
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f"{text!r} is not a duration; write one like 500ms, 60s, 5m, 4h, 1d or 1w")
    try:
        return sum((count * _UNITS[unit] for count, unit in parts), timedelta())
    except OverflowError:
        raise ValueError(f"{text!r} is too long") from None


def format_duration(duration: timedelta) -> str:
    """The text that `parse_duration` reads back.

    >>> format_duration(timedelta(minutes=90))
    '1h30m'
    """
    text = ""
    for name in ("d", "h", "m", "s", "ms", "us"):
        count, duration = divmod(duration, _UNITS[name])
        text += f"{count}{name}" if count else ""
    return text or "0s"


def parse_step(given: Any) -> timedelta | str:
    """A duration above zero, or the name of a step that follows the calendar."""
    if isinstance(given, str) and (given == "weekday" or given in MONTHS_IN):
        return given
    step = parse_duration(given)
    if not timedelta() < step <= timedelta(days=3660):
        raise ValueError("a step must be above zero and at most ten years")
    return step


def format_step(step: timedelta | str) -> str:
    return step if isinstance(step, str) else format_duration(step)


def step_length(step: timedelta | str) -> timedelta:
    """How long a step is; on average, for months and weekdays."""
    if isinstance(step, timedelta):
        return step
    if step == "weekday":
        return _UNITS["w"] / WEEKDAYS_A_WEEK
    return timedelta(seconds=MONTH_SECONDS * MONTHS_IN[step])


def steps_in(span: timedelta, step: timedelta | str) -> int:
    """How many steps it takes to cover a span, wherever it starts.

    >>> [steps_in(timedelta(days), "weekday") for days in (3, 7, 10)]
    [3, 5, 8]
    """
    if step != "weekday":
        return math.ceil(span / step_length(step))
    weeks, rest = divmod(span, _UNITS["w"])
    return weeks * WEEKDAYS_A_WEEK + min(math.ceil(rest / _UNITS["d"]), WEEKDAYS_A_WEEK)


Duration = Annotated[
    timedelta,
    Field(ge=timedelta()),
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
]
Step = Annotated[
    timedelta | CalendarStep,
    BeforeValidator(parse_step),
    PlainSerializer(format_step, when_used="json"),
]
