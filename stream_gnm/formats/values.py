"""Values as messages give them."""

from decimal import Decimal
from math import inf, nan
from typing import Any

MAX_DECIMAL_BYTES = 512  # of an unscaled decimal, whose digits take quadratic time to find

_WORDS = {"true": 1.0, "false": 0.0, "null": nan, "": nan}


def to_number(value: Any) -> float | None:
    """A number, a number in a string, a boolean or null (NaN). None for anything else."""
    if value is None:
        return nan
    if not isinstance(value, float | int | str | Decimal):
        return None
    try:
        return float(value)
    except OverflowError:
        return inf
    except ValueError:
        return _WORDS.get(str(value).strip().lower())


def is_reading(value: Any) -> bool:
    """Whether a field that nobody asked for by name is worth a series."""
    return value is not None and value != "" and to_number(value) is not None
