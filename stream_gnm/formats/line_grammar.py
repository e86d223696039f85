"""The grammar of InfluxDB's line protocol, in which a string field may hold raw line breaks."""

import re
from collections.abc import Iterator

# As in InfluxDB, a backslash escapes a delimiter right after it and is itself anywhere else.
# The quantifiers are possessive, so a match never backtracks and takes linear time.
_HEAD = r"(?:[^ \\]++|\\ ?+)++"
_KEY = r"(?:[^ ,=\\]++|\\[ ,=]?+)++"
_TEXT = r'(?:[^"\\]++|\\(?s:.)?+)*+'
_VALUE = rf'"{_TEXT}"|[^ ,"]++'
_FIELD = rf"{_KEY}=(?:{_VALUE})"
_STAMP = r"-?[0-9]{1,21}+"  # nanoseconds to the year 9999, as a forecast may need

FIELD = re.compile(f"({_KEY})=({_VALUE})")
POINT = re.compile(rf"({_HEAD}) ++((?:{_FIELD}(?:,(?! |$)|(?= |$)))++)(?: ++({_STAMP}))?+")

_ENDS_IN_TEXT = rf'(?:{_FIELD},)*+{_KEY}="{_TEXT}'
_OPENS = re.compile(rf"\s*+(?![#{{[]){_HEAD} ++{_ENDS_IN_TEXT}".encode())  # no comment, nor JSON
_CONTINUES = re.compile(rf'{_TEXT}(?:",{_ENDS_IN_TEXT})?+'.encode())
_CLOSES = re.compile(rf'{_TEXT}"(?:,{_FIELD})*+(?: ++{_STAMP})?+\s*+'.encode())


class PointJoiner:
    """Joins the lines of each point that spans several, and passes other lines on as they are.

    Lines wait only while they could be one point of up to `limit` bytes, so a line that was cut
    short inside a string costs no other. Empty lines pad a joined point, to keep line numbers.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._waiting: list[bytes] = []
        self._size = 0

    def join(self, lines: list[bytes]) -> list[bytes]:
        """Whatever these lines complete."""
        if not self._waiting and not any(b'="' in line for line in lines):
            return lines
        return list(self._join(lines))

    def _join(self, lines: list[bytes]) -> Iterator[bytes]:
        for line in lines:
            if self._waiting and _CLOSES.fullmatch(line):
                earlier = self.flush()
                yield b"\n".join([*earlier, line])
                yield from [b""] * len(earlier)
            elif self._waiting and self._has_room(line) and _CONTINUES.fullmatch(line):
                self._hold(line)
            else:
                yield from self.flush()
                if b'="' in line and self._has_room(line) and _OPENS.fullmatch(line):
                    self._hold(line)
                else:
                    yield line

    def flush(self) -> list[bytes]:
        """The lines that wait, each on its own."""
        lines, self._waiting, self._size = self._waiting, [], 0
        return lines

    def _has_room(self, line: bytes) -> bool:
        return self._size + len(line) < self._limit

    def _hold(self, line: bytes) -> None:
        self._waiting.append(line)
        self._size += len(line) + 1
