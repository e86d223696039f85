"""How labels are written in a series' name: `metric{a="b",c="d"}`, as in PromQL."""

import re
from collections.abc import Mapping

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_PLAIN_KEY = re.compile(r"[\w.:/-]+")


def label_text(labels: Mapping[str, str]) -> str:
    """What follows the metric: the labels in order and in braces, or nothing."""
    pairs = ",".join(
        f"{key if _PLAIN_KEY.fullmatch(key) else _quoted(key)}={_quoted(value)}"
        for key, value in sorted(labels.items())
    )
    return f"{{{pairs}}}" if pairs else ""


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
