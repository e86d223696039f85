"""The base of settings that apply to some series only."""

from fnmatch import fnmatchcase

from pydantic import Field

from stream_gnm.core.settings import StrictModel
from stream_gnm.core.types import SeriesInfo


class Selector(StrictModel):
    """Chooses series by name and by label."""

    match: str = "*"
    """A pattern with `*` and `?` for the series' name, with or without its labels."""
    match_labels: dict[str, str] = Field(default_factory=dict)
    """A pattern for each label that the series must have."""

    def selects(self, name: str, info: SeriesInfo) -> bool:
        names = (name, info.metric or name.partition("{")[0])
        return any(text == self.match or fnmatchcase(text, self.match) for text in names) and all(
            label in info.labels and fnmatchcase(info.labels[label], pattern)
            for label, pattern in self.match_labels.items()
        )
