"""What a series' name suggests of its kind. Its readings must then bear that out."""

import re

from stream_gnm.core.kinds import Hint

# A histogram's count follows its unit.
_COUNTER = re.compile(r"(_total|_sum|_bucket|(seconds|bytes)_count)$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COMPASS = re.compile(r"\b(wind ?dir(ection)?|wdir|heading|azimuth)\b")
_MAY_TURN = re.compile(
    r"\b(direction|angle|yaw|wd|vane|compass)\b"
    r"|\b(dir|bearing|course|cog|hdg|phase|orientation|rotation|longitude|lon|hue|deg|degrees)"
    r"( avg| mean| true| m)*$"
)
_NOT_DEGREES = re.compile(r"\b(percent|pct|ratio|rate|speed|count|rad|radians|sd|std|stddev)\b")


def counter_hint(metric: str) -> Hint:
    if _COUNTER.search(metric):
        return Hint.STRONG
    return Hint.WEAK if metric.endswith("_count") else Hint.NONE


def angle_hint(metric: str) -> Hint:
    words = " ".join(_WORD.findall(metric)).lower()
    if "%" in metric or _NOT_DEGREES.search(words):
        return Hint.NONE
    if _COMPASS.search(words):
        return Hint.STRONG
    return Hint.WEAK if _MAY_TURN.search(words) else Hint.NONE
