"""What a format implements, and how it fails."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from reprlib import Repr
from typing import Any

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import SeriesInfo
from stream_gnm.formats.settings import FormatSettings

_LABEL_OVERHEAD = 32  # bytes


class Unreadable(UserError):
    """A message, or a part of one, that no retry would make readable."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason  # one of a few fixed words, fit to be a metric's label


class Unavailable(UserError):
    """A service that the format needs did not answer. The messages may be good: try them again."""


class AccessDenied(UserError):
    """A service that the format needs refuses these credentials, whatever it is asked."""


# Any other exception makes the record that raised it unreadable.
NOT_THE_RECORDS_FAULT = (Unavailable, AccessDenied, ImportError)


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """A series' full name, and what else is known of it."""

    name: str
    info: SeriesInfo | None
    size: int = field(init=False)  # roughly, in bytes

    def __post_init__(self) -> None:
        labels = self.info.labels if self.info else {}
        try:
            text = "".join((self.name, *labels, *labels.values())).encode()
        except UnicodeEncodeError:  # a lone surrogate, which no output or checkpoint could hold
            detail = f"the name or a label of {quote(self.name)} is not valid Unicode"
            raise Unreadable("malformed", detail) from None
        object.__setattr__(self, "size", len(text) + _LABEL_OVERHEAD * len(labels))


# The time and the value as the message gives them. A time of None stands for the record's.
Sample = tuple[Series, Any, Any]


class Format(ABC):
    """Reads one kind of message."""

    gives_starts = False  # whether a sample's time may be a `TotalTime`

    def __init__(self, settings: FormatSettings) -> None:
        self.settings = settings
        self.set_aside: Counter[str] = Counter()  # what was passed over without being at fault

    @abstractmethod
    def read(self, message: bytes, key: bytes | None) -> Iterable[Sample | Unreadable]:
        """Yield each reading. Yield `Unreadable` for a bad part, or raise it to end the message."""

    @staticmethod
    @abstractmethod
    def resembles(message: bytes) -> bool:
        """Whether a message that another format could not read is likely to be in this one."""


class _ShortRepr(Repr):
    def repr_bytes(self, data: bytes, level: int) -> str:
        return self.repr_instance(data[: self.maxother], level)


_SHORT = _ShortRepr()
_SHORT.maxlevel, _SHORT.maxstring, _SHORT.maxother = 1, 60, 60


def quote(value: object) -> str:
    """Part of a message, made short and harmless for a log line."""
    if type(value) is int and value.bit_length() > 256:
        return "a huge number"
    return _SHORT.repr(dict(islice(value.items(), 5)) if type(value) is dict else value)
