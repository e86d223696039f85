"""InfluxDB line protocol: `measurement,tag=a field=1.5,other=2i 1798884000000000000`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from stream_gnm.core.limits import MAX_NAME_LENGTH
from stream_gnm.formats.contract import Format, Sample, Unreadable, quote
from stream_gnm.formats.line_grammar import FIELD, POINT, PointJoiner
from stream_gnm.formats.naming import (
    MAX_LABELS,
    REMEMBERED,
    Labels,
    labels_of,
)
from stream_gnm.formats.scraped import namer_of
from stream_gnm.formats.values import is_reading

_COMMA, _EQUALS = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)=")
_ESCAPE = re.compile(r"\\([ ,=])")
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], 1.0)
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], 0.0)


class Reader(Format):
    """Any number of lines. Each field that holds a number is a series."""

    @staticmethod
    def resembles(message: bytes) -> bool:
        return re.match(rb"(#.*\n)*+\s*+[\w/-](\\ |[^ \n])*+ [^ =\n]++=[^ \n]", message) is not None

    def read(self, message: bytes, key: bytes | None) -> Iterator[Sample | Unreadable]:
        lines = message.rstrip().split(b"\n")
        if len(lines) > 1:
            joiner = PointJoiner(len(message))
            lines = joiner.join(lines) + joiner.flush()
        for raw in lines:
            line = raw.strip()
            if not line or line.startswith(b"#"):
                continue
            try:
                head, fields, stamp = split_line(line)
                measurement, tags = _parse_head(head)
                pairs = FIELD.findall(fields)
                series_of_field = namer_of(dict(pairs))
                for field, text in pairs:
                    if text[0] != '"':
                        value = _BOOLEANS.get(
                            text, text[:-1] if text[-1] in "iu" and len(text) > 1 else text
                        )
                    elif not is_reading(value := text[1:-1]):
                        self.set_aside["text field"] += 1
                        continue
                    yield series_of_field(measurement, tags, unescape(field)), stamp, value
            except Unreadable as fault:
                yield fault


def split_line(line: bytes) -> tuple[str, str, int | None]:
    """A line's measurement with its tags, its fields, and its time."""
    try:
        match = POINT.fullmatch(line.decode())
    except UnicodeDecodeError:
        raise Unreadable("malformed", f"not UTF-8: {quote(line[:60])}") from None
    if not match:
        raise Unreadable("malformed", f"not line protocol: {quote(line.decode())}")
    head, fields, stamp = match.groups()
    return head, fields, int(stamp) if stamp else None


def split_head(head: str) -> tuple[str, list[tuple[str, str]]]:
    """A measurement and its tags, without their escapes."""
    measurement, *tags = _COMMA.split(head, MAX_LABELS + 2)
    pairs = [_EQUALS.split(tag, 1) for tag in tags]
    if not measurement or any(len(pair) < 2 or not pair[0] for pair in pairs):
        raise Unreadable("malformed", f"not a measurement with tags: {quote(head)}")
    return unescape(measurement), [(unescape(key), unescape(value)) for key, value in pairs]


def unescape(text: str) -> str:
    """A name or a tag as it was meant."""
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


@lru_cache(REMEMBERED)
def _parse_head(head: str) -> tuple[str, Labels]:
    if len(head) > 2 * MAX_NAME_LENGTH:
        raise Unreadable("name too long", f"{quote(head)} runs past {MAX_NAME_LENGTH} characters")
    measurement, pairs = split_head(head)
    return measurement, labels_of(tuple(pairs))
