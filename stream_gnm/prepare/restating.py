"""Restating the past, when later readings show it in another light.

A sensor that is moved has a level shift, and one that is reconfigured changes its unit. In both
cases the old history, moved to match, still says what comes next. And garbage among the first
readings shows only once there are enough to compare it with.
"""

import numpy as np

from stream_gnm.core.sentinels import SENTINELS
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import lean_kernel
from stream_gnm.jit.maths import STORABLE
from stream_gnm.prepare import levels
from stream_gnm.prepare.archive import recent_values, restate_bins, revise_bins
from stream_gnm.prepare.course import FOLLOWED_FROM
from stream_gnm.prepare.disturbances import (
    DROP,
    FAR_MARGIN,
    LASTED,
    LASTING_MOVES,
    NONE,
    OUTAGE_SHARE,
    RECORD_MARGIN,
    RECURRED,
    YOUTH,
)
from stream_gnm.prepare.history import known_part, known_values
from stream_gnm.prepare.levels import LARGEST_CHANGE, SCALE_RATE
from stream_gnm.prepare.rows import Series
from stream_gnm.seasons import profiles

LEAST_POWER = 2  # of ten, for a change of unit
MOVES_AGREE = 4  # the factor within which moves must grow as the values did, or stay as they were
SEAM_SHARE = 0.03  # the leeway at the seam, in which a kibibyte is near enough

_SCALE_SPAN = round(1 / SCALE_RATE)


def restate(series: Series) -> bool:
    """Do what a disturbance has made due. Says whether the old history had to be moved for it."""
    now, screen, archive = series.now, series.screen, series.archive
    due, screen["due"] = screen["due"], 0
    if not due:
        return False
    values = known_values(series.history, now)
    steps = archive["steps"] + 1 - screen["believed_from"]
    steps = min(steps, series.tracker["unbroken"], len(values))
    old, readings = values[:-steps], recent_values(archive)[-steps:]
    if due == RECURRED:
        is_doubted = ~np.isfinite(readings) | np.isin(readings, SENTINELS)
        is_doubted |= np.abs(readings - now["value"]) > FAR_MARGIN * (now["high"] - now["low"])
        _believe(series, np.where(is_doubted, values[-steps:], readings))
        return False
    new, factor, shift = _bridged(readings), 1.0, 0.0
    if len(old) >= FOLLOWED_FROM:
        factor = _change_of_unit(old[-_SCALE_SPAN:], new) if steps >= LASTING_MOVES else 1.0
        shift = _change_of_level(screen, old, new) if (factor, due) == (1, LASTED) else 0.0
    is_moved = (factor, shift) != (1, 0)
    if is_moved:
        _move_history(series, steps, factor, shift, np.append(old * factor + shift, new))
    elif due == LASTED:
        _believe(series, new)
        screen["largest_jump"] = max(screen["largest_jump"], abs(screen["offset"]))
        _shift_levels(now, series.seasons, new[-1] - now["value"])
    else:
        return False
    now["value"], screen["kind"] = new[-1], NONE
    screen["longest_still"] = max(screen["longest_still"], screen["still"])
    archive["been_negative"] |= new[-1] < 0
    return is_moved


@lean_kernel
def _shift_levels(now: Record, seasons: Array, size: float) -> None:
    levels.shift(now, size)
    profiles.shift(seasons, size)


def _write(series: Series, newest: Array) -> None:
    now, screen = series.now, series.screen
    offsets = (newest - now["anchor"]) / now["unit"]
    known_part(series.history, now)[-len(newest) :] = offsets.clip(-STORABLE, STORABLE)
    now["revision"] += 1
    screen["low"], screen["high"] = (
        min(screen["low"], newest.min()),
        max(screen["high"], newest.max()),
    )


def _believe(series: Series, newest: Array) -> None:
    """Put readings into the newest steps, in place of what was expected there."""
    revise_bins(series.archive, newest - known_values(series.history, series.now)[-len(newest) :])
    _write(series, newest)


def _bridged(values: Array) -> Array:
    present = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), present, values[present])


def _move_history(series: Series, steps: int, factor: float, shift: float, values: Array) -> None:
    now, tracker, screen = series.now, series.tracker, series.screen
    restate_bins(series.archive, steps, factor, shift)
    now["anchor"], now["unit"] = values[-1], now["unit"] * factor  # which carries the profiles
    screen["low"] = screen["high"] = values[-1]
    screen["largest_jump"] *= factor
    tracker["trend"] *= factor
    _write(series, values)
    moves = np.abs(np.diff(values))[-_SCALE_SPAN:]
    tracker["move"] = moves[moves > 0].mean() if moves.any() else 0.0
    now["scale"] = now["spread"] = tracker["deviations"] = moves.mean()


def _change_of_unit(old: Array, new: Array) -> float:
    """The power of ten that makes the new readings carry on from the old ones, or 1."""
    new_size, old_size = (np.median(np.abs(part)) for part in (new, old))
    new_move, old_move = (np.median(np.abs(np.diff(part))) for part in (new, old))
    if not all((new_size, old_size, new_move, old_move)):
        return 1.0
    power = np.log10([new_size / old_size, new_move / old_move]).mean().round()
    factor = 10.0**power
    seams = np.abs(np.diff(np.append(old[-1], new / factor)))
    is_seamless = seams.max() < LARGEST_CHANGE * old_move + SEAM_SHARE * old_size
    moves_agree = 1 / MOVES_AGREE < new_move / old_move / factor < MOVES_AGREE
    return factor if abs(power) >= LEAST_POWER and moves_agree and is_seamless else 1.0


def _change_of_level(screen: Record, old: Array, new: Array) -> float:
    """The height of a jump from one plateau to another, if it is too large to learn. Else 0."""
    width, shift = np.ptp(old), float(screen["offset"])
    if screen["kind"] == DROP and len(new) > OUTAGE_SHARE * screen["believed"]:
        return 0.0  # it may be the series' first night
    is_plateau = np.ptp(new) < MOVES_AGREE * width
    return shift if is_plateau and abs(shift) > FAR_MARGIN * width else 0.0


def without_early_garbage(series: Series) -> Array | None:
    """A series' readings with gaps in place of garbage, if it began with any.

    Garbage is far from the bulk of a young series' readings, and has stopped for as long as it went
    on. Or it is a sentinel, and all that the series had read until it came to life.
    """
    screen = series.screen
    is_reborn = screen["due"] == LASTED and screen["low"] == screen["high"] in SENTINELS
    if not is_reborn and not FOLLOWED_FROM < series.now["number"] <= 2 * YOUTH:
        return None
    readings = recent_values(series.archive)
    present = np.flatnonzero(np.isfinite(readings))
    values = readings[present]
    is_garbage = values == screen["low"] if is_reborn else _is_far_from_bulk(values)
    if not is_garbage.any() or (is_garbage[len(values) // 2 :].any() and not is_reborn):
        return None
    readings[present[is_garbage]] = np.nan
    return readings


def _is_far_from_bulk(values: Array) -> Array:
    """Take values in from the median outwards, until the next is far from over half of them."""
    order = np.argsort(np.abs(values - np.median(values)), kind="stable")
    inwards, taken = values[order], np.arange(1, len(values))
    low, high = np.minimum.accumulate(inwards)[:-1], np.maximum.accumulate(inwards)[:-1]
    excess = np.maximum(inwards[1:] - high, low - inwards[1:])
    # One that is next to nothing need only stand out as a drop would, once a week could have shown.
    is_lost = (FAR_MARGIN * np.abs(inwards[1:]) < excess) & (len(values) > YOUTH)
    margin = np.where(is_lost, RECORD_MARGIN, FAR_MARGIN) * (1 + YOUTH / taken)
    margin[np.isin(inwards[1:], SENTINELS)] = 1
    width = np.where((high > low) | is_lost, high - low, np.abs(high))  # a constant may yet step
    is_far = np.zeros(len(values), np.bool_)
    is_far[order[1:]] = np.logical_or.accumulate(
        (excess > margin * width) & (2 * taken > len(values))
    )
    return is_far
