"""Settings of the time grid, for all series and for those that a `[[series]]` block matches."""

from typing import Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator, model_validator

from stream_gnm.core.durations import Step
from stream_gnm.core.kinds import KindName
from stream_gnm.core.selector import Selector
from stream_gnm.core.settings import StrictModel, did_you_mean

Aggregate = Literal["mean", "sum", "last", "max", "min", "rate"]
Fill = Literal["gap", "hold"]


def _check_kind(kind: KindName | None, aggregate: Aggregate | None) -> None:
    if kind and aggregate and (kind == "counter") != (aggregate == "rate"):
        raise ValueError(
            f"kind {kind!r} cannot have aggregate {aggregate!r}: counters alone are rates"
        )


class GridRule(Selector):
    """The grid's keys of a `[[series]]` block."""

    step: Step | None = None
    """The step of these series."""
    kind: KindName | None = None
    """Their kind of value."""
    aggregate: Aggregate | None = None
    """How their readings in one step are combined."""
    fill: Fill | None = None
    """What a step without a reading means."""
    bounds: tuple[float, float] | None = None
    """The least and the most that may be forecast, such as `[0, 100]` or `[0, inf]`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_kind(self.kind, self.aggregate)
        if self.bounds and not self.bounds[0] < self.bounds[1]:
            raise ValueError("bounds must be [least, most], in that order")
        return self


class GridSettings(StrictModel):
    """How readings find their steps."""

    step: Step | None = None
    """A duration such as `60s`, or `weekday`, `1mo`, `3mo`, `6mo`, `1y`; inferred by default."""
    kind: KindName | None = None
    """The [kind of value](kinds.md) of every series; inferred for each by default."""
    aggregate: Aggregate | None = None
    """How readings in one step are combined: by default `mean`, and `rate` for counters."""
    fill: Fill = "gap"
    """What a step without a reading means: `gap` is unknown, `hold` is unchanged."""
    timezone: str = "UTC"
    """The zone, such as `Europe/Berlin`, whose clock daily seasons and dates follow."""
    missing: tuple[float, ...] = ()
    """Values that stand for no reading, such as `[-9999]`."""
    series: tuple[GridRule, ...] = ()
    """Settings for the series that each block matches."""

    @model_validator(mode="after")
    def _check_kind_and_aggregate(self) -> Self:
        _check_kind(self.kind, self.aggregate)
        return self

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            hint = did_you_mean(name, sorted(available_timezones()))
            raise ValueError(f"unknown timezone {name!r}{hint}") from None
        return name
