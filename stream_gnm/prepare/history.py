"""The history that cells read: the newest steps, with gaps filled and outliers replaced.

It is a buffer that slides rather than a ring, so any window of it is one slice. Values are kept as
float32 offsets from an anchor, which follows the series so that they stay precise.
"""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import fill, longest_period, storable

SLACK = 192  # steps that a series can take within one block
HISTORY = np.dtype((np.float32, (MEMORY + SLACK,)))

# Past these, float32 would lose the series' changes: its scale in units, and its distance from
# the anchor in scales.
LEAST_SCALE, GREATEST_SCALE, GREATEST_DRIFT = 1e-4, 1e4, 3e4

TREND_EVERY = 16  # steps
TREND_PAIRS, TREND_LAG = 32, 1 / 4  # values are compared about this share of the history apart


def known_part(history: Array, now: Record) -> Array:
    """A view of the steps that are known, oldest first, as offsets from the anchor."""
    return history[now["end"] - now["known"] : now["end"]]


def known_values(history: Array, now: Record) -> Array:
    return now["anchor"] + now["unit"] * known_part(history, now).astype(np.float64)


@helper
def append(history: Array, now: Record, value: float) -> None:
    if now.end == len(history):
        kept = history[SLACK:]
        for i in range(MEMORY):
            history[i] = kept[i]
        now.end = MEMORY
    history[now.end] = storable((value - now.anchor) / now.unit)
    now.end += 1
    now.known = min(now.known + 1, MEMORY)


@helper
def rewrite(history: Array, now: Record, steps_back: int, value: float) -> None:
    if steps_back < now.known:
        history[now.end - 1 - steps_back] = storable((value - now.anchor) / now.unit)
        now.revision += 1


@helper
def drop_newest(now: Record, steps: int) -> None:
    dropped = min(steps, now.known - 1)
    now.end -= dropped
    now.known -= dropped
    now.revision += 1


@helper
def is_adrift(now: Record) -> bool:
    """Whether the series has moved too far from its anchor and unit for float32."""
    if now.scale == 0:
        return False
    has_drifted = abs(now.value - now.anchor) > GREATEST_DRIFT * now.scale
    return not LEAST_SCALE < now.scale / now.unit < GREATEST_SCALE or has_drifted


@helper
def re_anchor(history: Array, now: Record, anchor: float, unit: float) -> None:
    for i in range(now.end):
        history[i] = storable((now.anchor - anchor + now.unit * history[i]) / unit)
    now.anchor, now.unit = anchor, unit
    now.revision += 1


@helper
def lag_in_reach(now: Record) -> float:
    """The main period, or else the longest shorter one that the history spans, or 0."""
    for s in range(now.main, -1, -1):
        if now.periods[s] <= now.known - 2:
            return now.periods[s]
    return 0.0


@helper
def trend(history: Array, now: Record) -> float:
    """The slope between values whole seasons apart, shrunk as far as they disagree on its sign."""
    cycle = max(longest_period(now), 1.0)
    lag = int(max(np.rint(TREND_LAG * now.known / cycle), 1) * cycle + 0.5)
    if now.known - lag < TREND_PAIRS:
        return 0.0
    rise = agreement = 0.0
    for pair in range(TREND_PAIRS):
        later = now.end - 1 - pair * (now.known - lag) // TREND_PAIRS
        change = history[later] - history[later - lag]
        rise, agreement = rise + change, agreement + np.sign(change)
    return now.unit * rise / (TREND_PAIRS * lag) * (agreement / TREND_PAIRS) ** 2


@helper
def echo(history: Array, now: Record, path: Array) -> None:
    """Fill a path with what the series did a lag earlier, repeated if the lag is short."""
    if now.lag == 0:
        fill(path, now.value)
        return
    whole = int(now.lag)
    share = np.float32(now.lag - whole)
    earlier, later = history[now.end - 2 - whole :], history[now.end - 1 - whole :]
    for h in range(min(len(path), whole + 1)):
        path[h] = now.anchor + now.unit * (later[h] + share * (earlier[h] - later[h]))
    for h in range(whole + 1, len(path)):
        path[h] = path[h - whole] + share * (path[h - whole - 1] - path[h - whole])
