"""The names of a file's series, formed as they would be from the same fields in a message."""

import unicodedata
from collections.abc import Sequence

from stream_gnm.core.labels import label_text
from stream_gnm.core.types import SeriesInfo
from stream_gnm.files.columns import Column
from stream_gnm.files.keys import METRIC_NAMES


def tidy_name(text: str) -> str:
    """A typed name without the differences that its author cannot see."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\0", "").strip(" ")


def name_series(
    keys: Sequence[Column], texts: Sequence[str], field: str, is_only_field: bool
) -> tuple[str, SeriesInfo | None]:
    """The series of one value column in the rows whose series columns hold `texts`."""
    if len(keys) == 1 and is_only_field:
        return texts[0], None
    metric, labels = field, {}
    for key, text in zip(keys, texts, strict=True):
        if key is keys[0] and key.word in METRIC_NAMES:
            metric = text if is_only_field else f"{text}_{field}"
        elif text:
            labels[key.label.removeprefix("labels.").removeprefix("tags.")] = text
    return metric + label_text(labels), SeriesInfo(labels, metric) if labels else None
