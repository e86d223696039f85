"""The `[[alerts]]` rules."""

import math
from datetime import timedelta
from typing import Self

from pydantic import Field, FiniteFloat, PositiveFloat, model_validator

from stream_gnm.core.durations import Duration, format_duration, parse_duration
from stream_gnm.core.limits import MAX_HORIZON
from stream_gnm.core.selector import Selector
from stream_gnm.core.types import AlertKind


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


def out_of_reach(rule: AlertRule, step: timedelta, horizon: int) -> str:
    """Why a rule cannot see as far as it asks, and what would let it."""
    within = parse_duration(rule.within)
    step_needed = timedelta(seconds=math.ceil(within.total_seconds() / horizon))
    horizon_needed = math.ceil(within / step)
    return (
        f"alert {rule.name!r} looks {format_duration(within)} ahead, but {horizon} steps of "
        f"{format_duration(step)} reach only {format_duration(step * horizon)}; "
        f'set step = "{format_duration(step_needed)}" for its series'
        + (f", or horizon = {horizon_needed}" if horizon_needed <= MAX_HORIZON else "")
    )
