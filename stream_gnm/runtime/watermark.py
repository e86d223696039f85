"""The time that silences and evictions go by: that of the input records, never of the wall.

The watermark moves in ticks, and readings are batched only within a tick. So what is decided at a
tick does not depend on how the records happened to be fetched.
"""

from typing import NamedTuple, Self

import numpy as np

from stream_gnm.core.arrays import runs
from stream_gnm.core.units import DAY_MILLIS, MINUTE_MILLIS, SECOND, SECOND_MILLIS
from stream_gnm.engine.settings import EngineSettings

MILLISECOND = SECOND // SECOND_MILLIS  # the unit of records' times, in that of readings' stamps
QUORUM = 32  # records in a row that bear a time out without waiting for a later one
_TICKS_IN_A_WAIT = 10
_UNSTATED_WAIT_SECONDS = 50  # for a rule on silence that goes by each series' step


class Cadence(NamedTuple):
    """How finely time is told. Each is as coarse as the settings allow: ticks split batches."""

    resolution: int  # of the watermark
    tick: int  # between looks for silences
    sweep: int  # between looks for series to evict

    @classmethod
    def of(cls, settings: EngineSettings) -> Self:
        silent = [rule.for_ for rule in settings.alerts if rule.kind == "silent"]
        waits = [wait.total_seconds() or _UNSTATED_WAIT_SECONDS for wait in silent]
        idle = [settings.evict_after, *(block.evict_after for block in settings.series)]
        limits = [limit.total_seconds() for limit in idle if limit]
        sweep = _tick_for(limits, DAY_MILLIS)
        tick = min(_tick_for(waits, MINUTE_MILLIS), sweep) if waits else sweep
        return cls(min(tick, MINUTE_MILLIS), tick, sweep)


def _tick_for(waits: list[float], longest: int) -> int:
    seconds = min(waits, default=np.inf) / _TICKS_IN_A_WAIT
    return SECOND_MILLIS * int(np.clip(seconds, 1, longest / SECOND_MILLIS))


class Watermark(NamedTuple):
    """The time that the feed has surely reached. No record moves it on its own word.

    A record's time is a claim. It is believed once the feed goes on from it to a later time, or
    after `QUORUM` records in a row have made it.
    """

    time: int = 0
    claim: int = 0
    support: int = 0  # records in a row that have made the claim


class Timing(NamedTuple):
    """What a watermark makes of some records, with a row for each."""

    states: np.ndarray  # of Watermark's fields, once the record has been seen
    heard: np.ndarray  # its own time, rounded up; or the feed's, if its own is long past

    @property
    def watermarks(self) -> np.ndarray:
        return self.states[:, 0]

    @property
    def claims(self) -> np.ndarray:
        return self.states[:, 1]

    def after(self, record: int) -> Watermark:
        return Watermark(*self.states[record].tolist())


def claims_of(stamps: np.ndarray, resolution: int, latest: int) -> np.ndarray:
    return np.minimum(stamps, latest) // resolution * resolution


def follow(start: Watermark, stamps: np.ndarray, resolution: int, latest: int) -> Timing:
    """Move a watermark through records' timestamps. It never goes back, nor passes `latest`.

    >>> follow(Watermark(), np.array([10, 25, 999, 27, 31]), 10, latest=500).watermarks.tolist()
    [0, 10, 20, 20, 20]
    """
    claims = claims_of(stamps, resolution, latest)
    states = np.empty((len(stamps), len(Watermark._fields)), np.int64)
    time, claim, support = start
    for run in runs(claims):
        claimed, count = int(claims[run.start]), run.stop - run.start
        if claimed < time:
            states[run], claims[run] = (time, claim, support), max(claim, time)
            continue
        if claimed != claim:
            time, claim, support = max(time, claim) if claimed > claim else time, claimed, 0
        states[run] = time, claim, support
        states[run, 2] += np.arange(1, count + 1)
        if (support := support + count) >= QUORUM:
            states[run, 0][states[run, 2] >= QUORUM] = time = claim
    return Timing(states, claims + resolution)
