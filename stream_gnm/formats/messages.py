"""The messages that are published. pydantic makes their JSON schemas from these classes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, with_config

_DOCUMENTED = ConfigDict(use_attribute_docstrings=True)


@with_config(_DOCUMENTED)
@dataclass(slots=True, kw_only=True)
class ForecastMessage:
    """A forecast of one series. A figure that does not exist yet is null. Fields may be added."""

    series: str
    """The series' name, which is also the record's key."""
    timestamp: datetime
    """The forecast's origin: the slot of the newest reading, in UTC."""
    value: float | None
    """That reading as it was learned: combined with others in its slot, or a rate."""
    step_seconds: float | None
    """The time between steps, or the mean length of so many months."""
    times: list[datetime] | None = None
    """The time of each step ahead, if months or closed hours make them uneven. Otherwise null."""
    mean: list[float | None]
    """The expected value 1, 2, ... steps after the origin."""
    median: list[float | None] = field(default_factory=list)
    """The value that each is as likely to be above as below. Release 0.1.0 has none."""
    lower: dict[str, list[float | None]]
    """The lower bound at each step, by the interval's coverage in percent."""
    upper: dict[str, list[float | None]]
    """The upper bound, likewise."""
    weights: dict[str, float | None]
    """Each cell's weight one step ahead."""
    rmse: float | None
    """Of the published one-step forecasts, over the last `rmse_window` steps."""
    cell_rmse: dict[str, float | None]
    """The same for each cell."""
    horizon_rmse: dict[str, float | None]
    """The same for 1, 2, 4, ... steps ahead."""
    seasons: list[float]
    """The periods found, in steps, shortest first. A whole one is written as an integer."""
    labels: dict[str, str]
    """The series' labels."""
    metric: str | None = None
    """The name without its labels, where the two differ."""
    kind: str = ""
    """The kind of value: gauge, counter, meter, count, angle or state. Release 0.1.0 has none."""
    is_rate: bool = False
    """Whether a counter was turned into a rate a second."""
    naive_rmse: float | None = None
    """The RMSE that repeating the last value would have had."""
    anomaly_score: float | None = None
    """How far the reading was above (+) or below (-) its forecast, in standard deviations."""
    seconds_to_breach: float | None = None
    """Until the nearest forecast breach of an alert rule's threshold."""


@with_config(_DOCUMENTED)
@dataclass(slots=True)
class AlertMessage:
    """The start or the end of an episode, which rule, series and started identify."""

    rule: str
    """The rule's name."""
    kind: Literal["breach", "anomaly", "worse_than_naive", "silent"]
    """What the rule watches for."""
    series: str
    """The series' name, which is also the record's key."""
    state: Literal["firing", "resolved"]
    """Each episode is published once in each state."""
    started: datetime
    """When the episode began, by the series' own time."""
    timestamp: datetime
    """When it came into this state."""
    summary: str
    """A sentence for a person."""
    labels: dict[str, str] = field(default_factory=dict)
    """The series' labels, and the rule's."""
    value: float | None = None
    """The newest reading."""
    threshold: float | None = None
    """The rule's threshold."""
    expected_at: datetime | None = None
    """When the breach is expected."""
    probability: float | None = None
    """The chance of the breach."""
    score: float | None = None
    """The figure that set off an anomaly or worse_than_naive rule."""


def json_schema(message: type) -> dict[str, Any]:
    """The JSON schema of one of the messages."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | TypeAdapter(message).json_schema()
