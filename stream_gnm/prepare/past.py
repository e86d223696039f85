"""The cleaned history that cells read.

It is a buffer that slides rather than a ring, so any window of it is one slice. Values are kept as
float32 offsets from an anchor, which follows the series so that they stay precise.
"""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import fill, storable

SLACK = 192  # steps that a series can take within one block
PAST = np.dtype((np.float32, (MEMORY + SLACK,)))


@helper
def append(past: Array, now: Record, value: float) -> None:
    if now.end == len(past):
        kept = past[SLACK:]
        for i in range(MEMORY):
            past[i] = kept[i]
        now.end = MEMORY
    past[now.end] = storable((value - now.anchor) / now.unit)
    now.end += 1
    now.known = min(now.known + 1, MEMORY)


@helper
def rewrite(past: Array, now: Record, steps_back: int, value: float) -> None:
    if steps_back < now.known:
        past[now.end - 1 - steps_back] = storable((value - now.anchor) / now.unit)
        now.revision += 1


@helper
def is_adrift(now: Record) -> bool:
    """Whether the series has moved too far from its anchor and unit for float32."""
    if now.scale == 0:
        return False
    size = now.scale / now.unit
    return not 1e-4 < size < 1e4 or abs(now.value - now.anchor) > 3e4 * now.scale


@helper
def re_anchor(past: Array, now: Record, anchor: float, unit: float) -> None:
    for i in range(now.end):
        past[i] = storable((now.anchor - anchor + now.unit * past[i]) / unit)
    now.anchor, now.unit = anchor, unit
    now.revision += 1


@helper
def echo(past: Array, now: Record, path: Array) -> None:
    """Fill a path with what the series did a lag earlier, repeated if the lag is short."""
    if now.lag == 0:
        fill(path, now.value)
        return
    whole = int(now.lag)
    share = np.float32(now.lag - whole)
    earlier, later = past[now.end - 2 - whole :], past[now.end - 1 - whole :]
    for h in range(min(len(path), whole + 1)):
        path[h] = now.anchor + now.unit * (later[h] + share * (earlier[h] - later[h]))
    for h in range(whole + 1, len(path)):
        path[h] = path[h - whole] + share * (path[h - whole - 1] - path[h - whole])
