"""The names of a file's series, formed as they would be from the same fields in a message."""

import unicodedata
from collections.abc import Sequence

from stream_gnm.core.labels import described, label_text
from stream_gnm.core.types import SeriesInfo
from stream_gnm.files.columns import Column
from stream_gnm.files.keys import metric_columns


def tidy_name(text: str) -> str:
    """A typed name without the differences that its author cannot see."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\0", "").strip(" ")


class Namer:
    """Names the series of a table with the series columns `keys` and the value columns `values`."""

    def __init__(self, keys: Sequence[Column], values: Sequence[Column]) -> None:
        self._has_one_field = len(values) == 1
        is_whole_name = len(keys) == 1 and self._has_one_field
        metrics = keys if is_whole_name else metric_columns(keys, values)
        self._metrics = [keys.index(key) for key in metrics]
        self._labels = {
            key.label.removeprefix("labels.").removeprefix("tags."): place
            for place, key in enumerate(keys)
            if key not in metrics
        }

    def name(self, texts: Sequence[str], field: str) -> tuple[str, SeriesInfo | None]:
        """The series of one value column in the rows whose series columns hold `texts`."""
        metric = field
        if self._metrics:
            first, *fields = [texts[place] for place in self._metrics]
            fields = [text for text in fields if text not in ("", "value")]
            metric = "_".join([first, *fields, *[field] * (not self._has_one_field)])
        labels = {label: texts[place] for label, place in self._labels.items() if texts[place]}
        if "{" not in metric:
            return metric + label_text(labels), SeriesInfo(labels, metric) if labels else None
        info = described(name := metric + label_text(labels))
        return name, info if info.labels else SeriesInfo(labels, metric) if labels else None
