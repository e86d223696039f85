"""The kernel that fills a block with rows. It runs several stages at once, for speed."""

from typing import NamedTuple

from stream_gnm.core.rows import ECHO, SAMPLE, UNPUBLISHED
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import SECOND
from stream_gnm.jit import helper, lean_kernel, prefetch, scratch
from stream_gnm.prepare import archive, delay, rows
from stream_gnm.prepare.rows import Series
from stream_gnm.seasons import profiles

LONGEST_HOLD = 2048  # steps of a held value that are learned one by one
_LINE = 16  # float32 values in a line of the processor's cache


class Fleet(NamedTuple):
    """The arrays of every series."""

    trackers: Array
    histories: Array
    archives: Array
    screens: Array
    seasons: Array
    schedules: Array
    issued: Array


class Filled(NamedTuple):
    """The arrays of a block, as `Block` describes them."""

    rows: Array
    outlook: Array
    places: Array
    matured: Array
    targets: Array  # each row's place in the result, or UNPUBLISHED
    courses: Array  # of each row's open disturbance


@helper
def _fetch_records(fleet: Fleet, index: int) -> None:
    prefetch(fleet.trackers, index)
    prefetch(fleet.screens, index)
    prefetch(fleet.schedules, index)
    prefetch(fleet.issued, index)


@helper
def _fetch_scattered(fleet: Fleet, index: int) -> None:
    """Start on the reads that a series' next sample will need, which its records locate."""
    now, rings = fleet.trackers[index].now, fleet.archives[index]
    history, seasons = fleet.histories[index], fleet.seasons[index]
    prefetch(history, now.end)
    prefetch(history, now.end - int(now.lag))
    prefetch(history, now.end - int(now.lag) + _LINE)
    prefetch(rings.recent[:], (now.position + 1) % archive.RECENT)
    prefetch(rings.bins[:], rings.bin_number % archive.BINS)
    for s in range(profiles.count(seasons)):
        season = seasons[s]
        prefetch(season.coarse.nodes[:], int(season.phase * season.coarse.size))
        prefetch(season.fine.nodes[:], int(season.phase * season.fine.size))
        prefetch(season.fine.nodes[:], int(season.phase * season.fine.size) + _LINE)


@helper
def _fetch_ahead(fleet: Fleet, samples: Array, t: int) -> None:
    last = len(samples) - 1
    soon, later = samples[min(t + 1, last)].row, samples[min(t + 2, last)].row
    if soon != samples[t].row:
        _fetch_records(fleet, later)
        _fetch_scattered(fleet, soon)


@helper
def _hold(sample: Record, reading: float) -> None:
    """Turn a sample into the first of the steps before it through which `reading` stood still."""
    steps_left = min(sample.advance, LONGEST_HOLD) - 1
    sample.advance -= steps_left
    sample.time -= round(steps_left * sample.step_seconds * SECOND)
    sample.value, sample.clock_shift = reading, 0


@helper
def _has_row(block_rows: Array, series: int) -> bool:
    for i in range(len(block_rows)):  # noqa: SIM110 (numba has no generator expressions)
        if block_rows[i].series == series:
            return True
    return False


@lean_kernel
def fill_block(
    samples: Array, targets: Array, start: int, arrays: tuple, knots: Array, filled: tuple
) -> tuple[int, int, bool]:
    """Take samples from `start` until the block must end. Held steps are taken off their sample.

    Returns the next sample, the number of rows, and whether any of their series is due a review.
    """
    fleet, block, in_hand = Fleet(*arrays), Filled(*filled), scratch(1, SAMPLE)
    t, made, is_review_due = start, 0, False
    while t < len(samples) and made < len(block.rows):
        in_hand[0] = samples[t]
        sample, index = in_hand[0], samples[t].row
        series = Series(  # numba cannot return one from a helper
            fleet.trackers[index].now, fleet.trackers[index], fleet.histories[index],
            fleet.archives[index], fleet.screens[index], fleet.seasons[index],
            fleet.schedules[index],
        )  # fmt: skip
        _fetch_ahead(fleet, samples, t)
        is_held = sample.held and sample.advance > 1
        if is_held:
            _hold(sample, series.now.reading)
        if rows.may_rewrite_history(series, sample) and _has_row(block.rows[:made], index):
            break
        if sample.advance <= 0:
            rows.repair(series, sample)
        else:
            now, issued = series.now, fleet.issued[index]
            rows.observe(series, sample, block.outlook[made])
            profiles.carry_echo(series.seasons, now.lag, now.unit, block.outlook[made, ECHO])
            delay.find_places(now, issued, knots, block.places[made], block.matured[made])
            block.rows[made], block.targets[made] = now, UNPUBLISHED if is_held else targets[t]
            block.courses[made] = series.screen.course
            is_review_due |= now.position >= series.schedule.review_at
            made += 1
        if is_held:
            samples[t].advance -= sample.advance
        else:
            t += 1
    return t, made, is_review_due
