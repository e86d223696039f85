"""Everything that an Engine can be told."""

import json
from collections import Counter
from datetime import timedelta
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from stream_gnm.alerts.settings import AlertRule, out_of_reach
from stream_gnm.core.durations import (
    Duration,
    format_duration,
    parse_step,
    step_length,
    steps_in,
)
from stream_gnm.core.errors import UserError
from stream_gnm.engine.model_settings import ModelSettings
from stream_gnm.grid.settings import GridRule, GridSettings


class SeriesRule(GridRule):
    """Settings for the series it matches. For each key, the first block that sets it wins."""

    evict_after: Duration | None = None
    """How long these series are kept without a reading."""


class EngineSettings(GridSettings, ModelSettings):
    """The models, and how readings reach them."""

    max_series: int = Field(100_000, ge=1)
    """Past this many, a new series takes the place of one that has gone quiet, or is refused."""
    evict_after: Duration | None = None
    """How long a series is kept without a reading; by default two weeks, or more if it is slow."""
    series: tuple[SeriesRule, ...] = ()
    """Settings for the series that each block matches."""
    alerts: tuple[AlertRule, ...] = ()
    """Alert rules."""

    @property
    def forecast_size(self) -> int:
        """The numbers in one forecast's mean, median and bounds."""
        return self.horizon * (2 + 2 * len(self.levels))

    @property
    def has_own_cells(self) -> bool:
        """Whether any cell is not built in, and so may be slower by orders of magnitude."""
        return not all(isinstance(cell, str) for cell in self.cells or ())

    @model_validator(mode="before")
    @classmethod
    def _count_horizon_in_steps(cls, data: Any) -> Any:
        horizon = data.get("horizon") if isinstance(data, dict) else None
        if not isinstance(horizon, str | timedelta) or str(horizon).strip().lstrip("-").isdigit():
            return data
        reach = step_length(parse_step(horizon))
        if data.get("step") is None:
            raise ValueError(f"a horizon of {horizon} needs a step too, or give a number of steps")
        return data | {"horizon": steps_in(reach, parse_step(data["step"]))}

    @field_validator("levels")
    @classmethod
    def _check_levels(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        if min(levels) < 1:
            raise ValueError(f"they are in percent; for {min(levels):g} give {100 * min(levels):g}")
        if len(set(levels)) < len(levels):
            raise ValueError("give each level once")
        return levels

    @model_validator(mode="after")
    def _check_alerts(self) -> Self:
        for name, count in Counter(rule.name for rule in self.alerts).items():
            if count > 1:
                raise ValueError(f"{count} alerts are named {name!r}; give each its own name")
        for rule in self.alerts:
            step = self._longest_step_under(rule)
            if rule.within and step and rule.within > step * self.horizon:
                raise ValueError(out_of_reach(rule, step, self.horizon))
        return self

    def _longest_step_under(self, rule: AlertRule) -> timedelta | None:
        """The longest step that a series under this rule can have; None if it may be inferred."""
        steps = []
        for block in self.series:
            if block.step:
                steps.append(step_length(block.step))
                labels_covered = block.match_labels.items() <= rule.match_labels.items()
                if block.match in ("*", rule.match) and labels_covered:
                    return max(steps)
        return max([*steps, step_length(self.step)]) if self.step else None


def engine_settings(**given: Any) -> EngineSettings:
    """Settings from keywords, with a one-line refusal of wrong ones."""
    try:
        return EngineSettings(**given)
    except ValidationError as error:
        faults = [
            ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
            for fault in error.errors()
        ]
        raise UserError("; ".join(faults).replace("Value error, ", "")) from None


def stored_settings(settings: EngineSettings) -> dict[str, Any]:
    """The engine's settings that differ from the defaults, for JSON.

    A cell given as an object or a table becomes None, since a saved file must not name code to run.
    """
    own = set(EngineSettings.model_fields) - {"cells"}
    changed = settings.model_dump(include=own, exclude_defaults=True, by_alias=True)
    if settings.cells is not None:
        changed["cells"] = [cell if isinstance(cell, str) else None for cell in settings.cells]
    return json.loads(json.dumps(changed, default=format_duration))
