"""What a worker is doing, for metrics and health checks. Another thread may read it at any time."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0)
UNREADY_SECONDS = 10.0
STALL_SECONDS = 120.0

Phase = Literal["starting", "joining", "restoring", "running", "disconnected", "stopped"]


@dataclass
class Tally:
    """Work done. A transaction keeps its own, which counts only once it is committed."""

    records: int = 0  # read from the input topics
    readings: int = 0  # given to the models
    forecasts: int = 0
    alerts: int = 0
    checkpoints: int = 0
    evictions: int = 0
    output_bytes: int = 0  # before compression
    checkpoint_bytes: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)  # by reason
    set_aside: Counter[str] = field(default_factory=Counter)  # by reason
    # Seconds from an input record's timestamp to the commit of its forecasts: a count for each
    # of LATENCY_BUCKETS and one for beyond, not cumulative.
    latency_counts: np.ndarray = field(
        default_factory=lambda: np.zeros(len(LATENCY_BUCKETS) + 1, np.int64)
    )
    latency_sum: float = 0.0
    # Of each forecast's RMSE over the last value's, as logarithms.
    log_relative_rmse_sum: float = 0.0
    scored: int = 0

    @property
    def did_work(self) -> bool:
        """Whether its commit shows that work gets through, unlike one that only ends a restore."""
        return bool(self.readings or self.checkpoints)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})


@dataclass
class WorkerStatus:
    """Fields are replaced whole and never changed in place, so a reader needs no lock."""

    phase: Phase = "starting"
    heartbeat: float = field(default_factory=time.monotonic)  # when the loop last came round
    total: Tally = field(default_factory=Tally)
    failing_since: float | None = None  # from when even the smallest commits have all failed
    commits: int = 0
    aborts: int = 0
    restores: int = 0  # of partitions
    restore_seconds: float = 0.0
    partitions: int = 0
    restoring: int = 0  # how many of the partitions
    routing: bool = False  # whether this worker is the group's router
    other_settings: int = 0  # partitions of other workers that last ran under other settings
    series: int = 0
    unseen_warmed: int = 0  # series taught by `warm` that the feed has not named
    lag: dict[str, int] = field(default_factory=dict)  # offsets still to read, by topic
    last_reading_at: float | None = None  # seconds since 1970
    relative_rmse: float | None = None  # recent geometric mean; below 1 beats the last value

    @property
    def stalled(self) -> bool:
        """Whether a restart might help. An outage of the broker is no stall."""
        if self.phase == "starting":  # the first compile can take minutes
            return False
        since = min(self.heartbeat, self.failing_since or self.heartbeat)
        return self.phase == "stopped" or time.monotonic() - since > STALL_SECONDS

    @property
    def state(self) -> str:
        """The phase, unless the loop has not come round to confirm it."""
        waiting = time.monotonic() - self.heartbeat > UNREADY_SECONDS
        stuck = self.failing_since or (self.phase == "running" and waiting)
        return "stalled" if stuck else self.phase

    @property
    def ready(self) -> bool:
        return self.state == "running"
