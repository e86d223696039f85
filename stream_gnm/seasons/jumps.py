"""A log of a series' largest jumps, each to the very step. It reaches as far back as the bins."""

import numpy as np

from stream_gnm.core.limits import MEMORY
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import mean

LOGGED = 160
LEAST_JUMP = 6  # typical changes, both of the whole history and of the steps around it
AROUND = 16  # steps on each side
WIDEST, PAUSE = 32, 3  # steps that a jump may take, and may stand still for

JUMP = np.dtype([("start", np.int64), ("width", np.int64), ("size", np.float64)])
JUMPS = np.dtype(
    [
        ("first", np.int64),  # the clock at which the log begins
        ("last", np.int64),  # and ends
        ("ages", np.int32, (LOGGED,)),  # steps from the one before each jump until `last`
        ("sizes", np.float32, (LOGGED,)),  # the empty places, which come last, have 0
        ("widths", np.uint8, (LOGGED,)),
    ],
    align=True,
)


def logged(log: Record) -> Array:
    """The jumps in the log. Each starts at the clock of the step before it."""
    used = np.flatnonzero(log["sizes"])
    jumps = np.empty(len(used), JUMP)
    jumps["start"], jumps["width"] = log["last"] - log["ages"][used], log["widths"][used]
    jumps["size"] = log["sizes"][used]
    return jumps


def note(log: Record, values: Array, now: Record, span: float) -> None:
    """Log the jumps since the last call. A full log keeps the large and the new."""
    oldest, last = now["clock"] + 1 - len(values), now["clock"]
    if log["last"] == 0:
        log["first"] = oldest
    if last <= log["last"]:
        return
    new = np.empty(MEMORY, JUMP)
    new = new[: _find(values, new)]
    if not len(new) and not log["sizes"][0]:
        log["last"] = last
        return
    new["start"] += oldest
    new["size"] *= now["unit"]
    old, settled = logged(log), log["last"] - WIDEST - AROUND  # the newest were seen only in part
    jumps = np.append(old[old["start"] < settled], new[new["start"] >= settled])
    worth = np.abs(jumps["size"]) * (1 - (last - jumps["start"]) / span)
    jumps = jumps[np.argsort(-worth, kind="stable")[: min(np.sum(worth > 0), LOGGED)]]
    used = slice(len(jumps))
    log["last"], log["sizes"] = last, 0
    log["ages"][used], log["widths"][used] = last - jumps["start"], jumps["width"]
    log["sizes"][used] = jumps["size"].clip(np.finfo(np.float32).min, np.finfo(np.float32).max)


def staircase(jumps: Array, ends: Array, width: int) -> Array:
    """The jumps so far, added up, as means over the `width` steps that end at each clock."""
    total = np.zeros(len(ends))
    _add_up(jumps, ends, width, total)
    return total


@lean_kernel
def _add_up(jumps: Array, ends: Array, width: int, total: Array) -> None:
    """`ends` lie `width` apart. Each jump adds to the changes, which are then summed."""
    for j in range(len(jumps)):
        before, rise = 0.0, jumps[j].width
        for i in range(max((jumps[j].start - ends[0]) // width, 0), len(ends)):
            since = ends[i] - jumps[j].start
            risen = (_area(since, rise) - _area(since - width, rise)) / width
            total[i] += jumps[j].size * (risen - before)
            before = risen
            if since - width >= rise:
                break
    for i in range(1, len(total)):
        total[i] += total[i - 1]


@helper
def _area(steps: int, rise: int) -> float:
    """The sum of a jump of 1 over its first steps."""
    rising = min(max(steps, 0), rise)
    return rising * (rising + 1) / (2 * rise) + max(steps - rise, 0)


@helper
def _climb(values: Array, start: int, typical: float) -> tuple[int, float]:
    """Where a run of changes in one direction has outpaced typical ones the most, and by what."""
    sign, end, best = np.sign(values[start + 1] - values[start]), start + 1, 0.0
    for i in range(start + 1, min(start + 2 * WIDEST, len(values))):
        gain = sign * (values[i] - values[start]) - (i - start - 1) * typical
        if gain > best:
            end, best = i, gain
        if gain <= typical or i - end > PAUSE:
            break
    return end, best


@helper
def _trim(values: Array, start: int, end: int) -> tuple[int, int]:
    """Leave out the steps at either end that rise less than half as fast as the whole."""
    while end - start > 1:
        pace = (values[end] - values[start]) / (end - start)
        first, last = values[start + 1] - values[start], values[end] - values[end - 1]
        if 2 * min(first / pace, last / pace) >= 1:
            break
        start, end = (start + 1, end) if first / pace < last / pace else (start, end - 1)
    return start, end


@helper
def _stands_out(values: Array, start: int, end: int) -> bool:
    """Whether most changes on either side are far smaller than a jump, and slower."""
    size, smaller, count = abs(values[end] - values[start]), 0, 0
    for side in (values[max(start - AROUND, 0) : start + 1], values[end : end + AROUND + 1]):
        for i in range(len(side) - 1):
            smaller += (LEAST_JUMP + end - start) * abs(side[i + 1] - side[i]) < size
            count += 1
    return 2 * smaller > count


@lean_kernel
def _find(values: Array, jumps: Array) -> int:
    """Fill in the jumps of a run of values, by a cumulative sum test. Returns their count."""
    typical, count, i = 0.0, 0, 0
    for j in range(len(values) - 1):
        typical += abs(values[j + 1] - values[j]) / len(values)
    while i < len(values) - 1:
        start, (end, gain) = i, _climb(values, i, typical)
        i += 1
        if gain > LEAST_JUMP * typical:
            i, (start, end) = end, _trim(values, start, end)
            if end - start <= WIDEST and _stands_out(values, start, end):
                jumps[count].start, jumps[count].width = start, end - start
                count += 1
    for j in range(count):  # the size is that between the plateaus, which the neighbours end
        start, end = jumps[j].start, jumps[j].start + jumps[j].width
        earliest = jumps[j - 1].start + jumps[j - 1].width if j else 0
        latest = jumps[j + 1].start if j + 1 < count else len(values)
        before = values[max(earliest, start - AROUND // 2) : start + 1]
        jumps[j].size = mean(values[end : min(latest, end + AROUND // 2) + 1]) - mean(before)
    return count
