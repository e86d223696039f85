"""Restating the history after a change that is too large to learn step by step.

A sensor that is moved has a level shift, and one that is reconfigured changes its unit. In both
cases the old history, moved to match, still says what comes next. A series that keeps making such
changes is left alone, since they are then its behaviour.
"""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit.maths import STORABLE
from stream_gnm.prepare.archive import recent_values, restate_bins
from stream_gnm.prepare.history import known_part, known_values
from stream_gnm.prepare.outliers import CONFIRMATIONS, MARGIN, ODD_RUN
from stream_gnm.prepare.rows import Series

HABITUAL_SHIFTS = 1.5  # the fading count past which shifts are the series' behaviour
SCALE_SPAN = 64  # steps from which a restated series' scale is taken

# Before there is an envelope, outliers get into the history.
YOUNG_ROWS = 24
LEAST_VALUES = 6
EARLY_MARGIN = 4 * MARGIN

# What marks a change of unit.
OLD_UNIT_SPAN = 256  # steps that stand for the old unit
LEAST_POWER = 2  # of ten
MOVES_AGREE = 4  # the factor within which the changes must grow as the values did
SEAM_MOVES, SEAM_SHARE = 8, 0.03  # the leeway at the seam, in which a kibibyte is near enough
PRECEDENT_DECADES, PRECEDENT_SHARE = 0.7, 0.03  # how near, and how often, the series has been
SHRUNK = 1000  # the factor by which a range must narrow to await that test


def restate(series: Series) -> bool:
    """Rewrite the history if it needs it, and say whether it did."""
    now, screen = series.now, series.screen
    run, screen["since_shift"] = int(screen["since_shift"]), 0
    if not run and now["number"] > YOUNG_ROWS:
        return False
    values = known_values(series.history, now)
    restated = _after_shift(series, values, run) if run else _without_early_outliers(values)
    if restated is None:
        return False
    _take_scale(series.tracker, restated)
    if not run and now["scale"]:
        now["unit"] = now["scale"]
    now["anchor"] = now["value"] = restated[-1]
    offsets = (restated - now["anchor"]) / now["unit"]
    known_part(series.history, now)[:] = offsets.clip(-STORABLE, STORABLE)
    now["revision"] += 1
    screen["low"], screen["high"], screen["run"] = restated.min(), restated.max(), 0
    screen["magnitude"], screen["odd_run"] = np.abs(restated[-SCALE_SPAN:]).mean(), 0
    return True


def _take_scale(tracker: Record, values: Array) -> None:
    now, moves = tracker["now"], np.abs(np.diff(values))[-SCALE_SPAN:]
    tracker["move"] = moves[moves > 0].mean() if moves.any() else 0.0
    now["scale"] = now["spread"] = tracker["deviations"] = moves.mean()


def _after_shift(series: Series, values: Array, run: int) -> Array | None:
    """The history moved to match its newest `run` readings, if one move explains them."""
    screen, readings = series.screen, recent_values(series.archive)
    old, new = values[:-run], readings[np.isfinite(readings)][-run:]
    if len(new) < run or len(old) < CONFIRMATIONS or screen["shifts"] > HABITUAL_SHIFTS:
        return None
    factor = _change_of_unit(old, new)
    shift = 0.0 if factor != 1 else _change_of_level(screen, old, new)
    if (factor, shift) == (1, 0):
        return None
    screen["shifts"] += 1
    series.now["unit"] *= factor  # which carries the profiles along
    restate_bins(series.archive, run, factor, shift)
    return np.append(old * factor + shift, new)


def _change_of_unit(old: Array, new: Array) -> float:
    """The power of ten that makes the new readings carry on from the old ones, or 1."""
    parts = new, old[-OLD_UNIT_SPAN:]
    new_size, old_size = (np.median(np.abs(part)) for part in parts)
    new_move, old_move = (np.median(np.abs(np.diff(part))) for part in parts)
    if len(new) < ODD_RUN or not all((new_size, old_size, new_move, old_move)):
        return 1.0
    power = np.log10([new_size / old_size, new_move / old_move]).mean().round()
    factor = 10.0**power
    seams = np.abs(np.diff(np.append(old[-1], new / factor)))
    is_seamless = seams.max() < SEAM_MOVES * old_move + SEAM_SHARE * old_size
    moves_agree = 1 / MOVES_AGREE < new_move / old_move / factor < MOVES_AGREE
    is_likely = moves_agree and is_seamless and not _has_precedent(old, new_size)
    return factor if abs(power) >= LEAST_POWER and is_likely else 1.0


def _has_precedent(old: Array, size: float) -> bool:
    """A solar panel's dawn and dusk look much like a change of unit, but have happened before."""
    decades_away = np.abs(np.log10(np.abs(old[old != 0]) / size))
    return bool(np.mean(decades_away < PRECEDENT_DECADES) > PRECEDENT_SHARE)


def _change_of_level(screen: Record, old: Array, new: Array) -> float:
    """The height of a jump from one plateau to another, or 0."""
    width, shift = np.ptp(old), np.median(new) - old[-CONFIRMATIONS:].mean()
    may_be_unit = len(new) < ODD_RUN and 0 < np.ptp(new) < width / SHRUNK
    if np.ptp(new) > width or abs(shift) <= MARGIN * width or may_be_unit:
        return 0.0
    # Coming back from an outage undoes the jump into it exactly.
    is_return = abs(shift + screen["last_shift"]) < width
    screen["last_shift"] = -screen["last_shift"] if is_return else shift
    return float(screen["last_shift"])


def _without_early_outliers(values: Array) -> Array | None:
    if len(values) < LEAST_VALUES:
        return None
    low, middle, high = np.sort(values)[[1, len(values) // 2, -2]]
    is_outlier = np.abs(values - middle) > EARLY_MARGIN * (high - low)
    return np.where(is_outlier, middle, values) if high > low and is_outlier.any() else None
