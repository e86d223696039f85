"""Settings that apply to some series only: `[[series]]` blocks and `[[alerts]]` rules."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, FiniteFloat, PositiveFloat, model_validator

from stream_gnm.core.durations import Duration, Step
from stream_gnm.core.settings import StrictModel
from stream_gnm.core.types import AlertKind, SeriesInfo

Aggregate = Literal["mean", "sum", "last", "max", "min", "rate"]
Fill = Literal["gap", "hold"]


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


class SeriesRule(Selector):
    """Settings for the series it matches. For each key, the first block that sets it wins."""

    step: Step | None = None
    """The step of these series."""
    aggregate: Aggregate | None = None
    """How their readings in one step are combined."""
    fill: Fill | None = None
    """What a step without a reading means."""
    bounds: tuple[float, float] | None = None
    """The least and the most that may be forecast, such as `[0, 100]` or `[0, inf]`."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.bounds and not self.bounds[0] < self.bounds[1]:
            raise ValueError("bounds must be [least, most], in that order")
        return self


class AlertRule(Selector):
    """When to raise an alert on the series it matches."""

    name: str = Field(min_length=1, max_length=200)
    """Names the rule in its alerts; unique."""
    kind: AlertKind = "breach"
    """What the rule watches for."""
    above: FiniteFloat | None = None
    """`breach`: fire when the forecast rises above this."""
    below: FiniteFloat | None = None
    """`breach`: fire when the forecast falls below this."""
    within: Duration | None = None
    """`breach`: how far ahead to look; the whole horizon by default."""
    for_: Duration = Field(timedelta(), alias="for")
    """How long the condition must last before the rule fires; for `silent`, 10 steps by default."""
    score: PositiveFloat = 5.0
    """`anomaly`: fire when a reading misses its forecast by this many standard deviations."""
    ratio: float = Field(1.25, ge=1)
    """`worse_than_naive`: fire when the RMSE is this many times that of the last value."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Added to each alert, such as `{ severity = "page" }`."""

    @model_validator(mode="after")
    def _check_keys_suit_kind(self) -> Self:
        owners = dict.fromkeys(("above", "below", "within"), "breach")
        for key, kind in (owners | {"score": "anomaly", "ratio": "worse_than_naive"}).items():
            if self.kind != kind and getattr(self, key) != AlertRule.model_fields[key].default:
                raise ValueError(f'alert {self.name!r} sets {key}, which needs kind = "{kind}"')
        if self.kind == "breach" and self.above is None and self.below is None:
            raise ValueError(f"alert {self.name!r} needs `above` or `below`, or another `kind`")
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise ValueError(f"alert {self.name!r} would always fire: `below` is not under `above`")
        return self
