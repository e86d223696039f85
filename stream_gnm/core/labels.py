"""Labels in a series' name: `metric{a="b",c="d"}`, as in PromQL.

A name can be read back into its metric and labels, so a series has them however it arrives. The
name itself stays as it was written: readers, partitions and stored models all go by its text.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from stream_gnm.core.types import Readings, SeriesInfo

METRIC_LABEL = "__name__"
TYPE_LABEL = "__type__"  # among the labels that only describe a series: one of TYPES
TYPES = {"counter": (True, False), "gauge": (False, False), "rate": (False, True)}

_NO_INFO = SeriesInfo()
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_ESCAPED = re.compile(r'\\([\\"n])')
_PLAIN_KEY = re.compile(r"[\w.:/-]++")
_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_PAIR = re.compile(rf"\s*+({_PLAIN_KEY.pattern}|{_QUOTED})\s*+=\s*+({_QUOTED})\s*+,?+", re.S)
_BRACES = rf"\{{(?:{_PAIR.pattern})*+\s*+\}}"
# A message's field and tags may follow a name that has labels already: `cpu{a="b"}_idle{c="d"}`.
_NAME = re.compile(
    rf"(?P<metric>[^{{]*+)(?P<labels>{_BRACES})(?P<field>_[^{{}}]*+)?+(?P<tags>{_BRACES})?+\s*+",
    re.S,
)


def label_text(labels: Mapping[str, str]) -> str:
    """What follows the metric: the labels in order and in braces, or nothing."""
    pairs = ",".join(
        f"{key if _PLAIN_KEY.fullmatch(key) else _quoted(key)}={_quoted(value)}"
        for key, value in sorted(labels.items())
    )
    return f"{{{pairs}}}" if pairs else ""


def split_name(name: str) -> tuple[str, dict[str, str]]:
    """A name's metric and labels. A name that is not written that way is all metric.

    >>> split_name('cpu { zone="b", host="a", rack="" }')
    ('cpu', {'host': 'a', 'zone': 'b'})
    """
    if not (match := _NAME.fullmatch(name)):
        return name, {}
    labels: dict[str, str] = {}
    for written in _PAIR.findall(match["labels"] + (match["tags"] or "")):
        key, value = map(_unquoted, written)
        if labels.setdefault(key, value) != value:
            return name, {}
    metric = match["metric"].rstrip() or labels.pop(METRIC_LABEL, "")
    if not metric:
        return name, {}
    metric += (match["field"] or "").rstrip()
    return metric, {key: value for key, value in sorted(labels.items()) if value}


def canonical_name(name: str) -> str:
    """A name as a format with tags would write it: labels sorted, without spaces or empty ones."""
    metric, labels = split_name(name)
    return metric + label_text(labels)


def described(name: str, info: SeriesInfo | None = None) -> SeriesInfo:
    """What is said of a series, with the metric and the labels that its name holds."""
    info = info or _NO_INFO
    if info.metric or "{" not in name:
        return info
    metric, labels = split_name(name)
    return replace(info, labels={**info.labels, **labels}, metric=metric) if labels else info


class Descriptions:
    """Lets a source say of a series what a file or a bare name could not. Its first word stands."""

    def __init__(self) -> None:
        self._known_by_name_alone: set[str] = set()

    def enter(self, name: str, info: SeriesInfo | None, is_stored: bool = False) -> SeriesInfo:
        """Note a new or restored series, and give all that is known of it."""
        if info is None or (is_stored and described(name, info) == described(name)):
            self._known_by_name_alone.add(name)
        return described(name, None if info == _NO_INFO else info)

    def leave(self, name: str) -> None:
        self._known_by_name_alone.discard(name)

    def first_words(self, readings: Readings) -> dict[str, SeriesInfo]:
        """What the readings' source says of series that were known by their names alone."""
        if not self._known_by_name_alone:
            return {}
        names = self._known_by_name_alone.intersection(readings.info)
        self._known_by_name_alone -= names
        return {name: described(name, readings.info[name]) for name in names}


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    return _ESCAPED.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], text[1:-1])
