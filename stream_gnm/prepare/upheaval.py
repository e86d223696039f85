"""Restating the past after a change that is too large to learn step by step.

A sensor that is moved jumps to a new level, and one that is reconfigured changes its unit. In both
cases the old history, moved to match, still says what comes next. A series that keeps making such
changes is left alone, since they are then its behaviour.
"""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit.maths import STORABLE
from stream_gnm.prepare.history import BINS, recent_values
from stream_gnm.prepare.screening import CONFIRMATIONS, MARGIN, ODD_RUN

YOUTH = 24  # readings before the envelope can be trusted to have kept spikes out


def restate(intake: Record, past: Array, history: Record) -> bool:
    """Rewrite the past if there has been an upheaval, and say whether there was one."""
    now, screen = intake["now"], intake["screen"]
    kept = past[now["end"] - now["known"] : now["end"]]
    if not screen["upheaval"] and now["number"] > YOUTH:
        return False
    values = now["anchor"] + now["unit"] * kept.astype(np.float64)
    run, screen["upheaval"] = int(screen["upheaval"]), 0
    if run:
        readings = recent_values(history)
        new = readings[np.isfinite(readings)][-run:]
        if len(new) < run or len(values) < run + CONFIRMATIONS or screen["upheavals"] > 1.5:
            return False
        factor = _change_of_unit(values[:-run], new)
        shift = 0.0 if factor != 1 else _change_of_level(intake, values[:-run], new)
        if (factor, shift) == (1, 0):
            return False
        values = np.append(values[:-run] * factor + shift, new)
        screen["upheavals"] += 1
        now["unit"] *= factor  # which carries the profiles along
        _restate_bins(history, run, factor, shift)
    elif not _drop_early_spikes(values):
        return False

    moves = np.abs(np.diff(values))[-64:]
    now["anchor"] = now["value"] = values[-1]
    if moves.any():
        intake["move"], now["scale"] = moves[moves > 0].mean(), moves.mean()
        now["unit"] = now["unit"] if run else now["scale"]
    else:
        intake["move"] = now["scale"] = 0.0
    kept[:] = ((values - now["anchor"]) / now["unit"]).clip(-STORABLE, STORABLE)
    now["spread"] = intake["deviations"] = now["scale"]
    now["revision"] += 1
    screen["low"], screen["high"], screen["run"] = values.min(), values.max(), 0
    screen["magnitude"], screen["odd_run"] = np.abs(values[-64:]).mean(), 0
    return True


def _change_of_unit(old: Array, new: Array) -> float:
    """The power of ten that makes the new readings carry on from the old ones, or 1."""
    sizes = [np.median(np.abs(part)) for part in (new, old[-256:])]
    moves = [np.median(np.abs(np.diff(part))) for part in (new, old[-256:])]
    if len(new) < ODD_RUN or not all(sizes + moves):
        return 1.0
    power = np.log10([sizes[0] / sizes[1], moves[0] / moves[1]]).mean().round()
    factor, leeway = 10.0**power, 8 * moves[1] + 0.03 * sizes[1]  # a kibibyte is near enough
    seams = np.abs(np.diff(np.append(old[-1], new / factor)))
    moves_agree = 1 / 4 < moves[0] / moves[1] / factor < 4
    # A solar panel's dawn and dusk look much the same, but have happened before.
    has_precedent = np.mean(np.abs(np.log10(np.abs(old[old != 0]) / sizes[0])) < 0.7) > 0.03
    is_likely = moves_agree and seams.max() < leeway and not has_precedent
    return factor if abs(power) >= 2 and is_likely else 1.0


def _change_of_level(intake: Record, old: Array, new: Array) -> float:
    """The height of a jump from one plateau to another, or 0."""
    width, shift = np.ptp(old), np.median(new) - old[-CONFIRMATIONS:].mean()
    may_be_unit = len(new) < ODD_RUN and 0 < np.ptp(new) < width / 1000
    if np.ptp(new) > width or abs(shift) <= MARGIN * width or may_be_unit:
        return 0.0
    # Coming back from an outage undoes the jump into it exactly.
    intake["shift"] = -intake["shift"] if abs(shift + intake["shift"]) < width else shift
    return float(intake["shift"])


def _drop_early_spikes(values: Array) -> bool:
    if len(values) < 6:
        return False
    ordered = np.sort(values)
    low, middle, high = ordered[[1, len(values) // 2, -2]]
    is_wild = np.abs(values - middle) > 4 * MARGIN * (high - low)
    values[is_wild] = middle
    return high > low and bool(is_wild.any())


def _restate_bins(history: Record, run: int, factor: float, shift: float) -> None:
    history["bins"] *= factor
    history["bin_origin"] = history["bin_origin"] * factor + shift
    mixed = np.arange(run // max(history["bin_width"], 1) + 2)
    history["bins"][(history["bin_number"] - mixed) % BINS] = np.nan
    history["bin_count"] = 0
