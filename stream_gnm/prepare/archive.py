"""The part of a series' state that outlives any model, from which the rest can be learned again.

It has three rings. One holds the newest steps as the grid gave them, outliers included. The others
reach further back with means of the believed values, by bin and by week. They are restated with the
history, as is the log of its jumps.
"""

import numpy as np

from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAY_SECONDS, DAYS_A_WEEK
from stream_gnm.jit import helper
from stream_gnm.seasons.folding import NO_RUN, Run
from stream_gnm.seasons.jumps import JUMPS

RECENT = 2048
BINS = 1024
BIN_SECONDS = 1800  # so the bins span three weeks, where the step allows
NARROWEST_BIN, WIDEST_BIN = 2, 360  # steps
WEEKS = 160  # three years

ARCHIVE = np.dtype(
    [
        ("steps", np.int64),  # so far, gaps included
        ("clock_shift", np.int64),  # steps by which local time has moved, in all
        ("step_seconds", np.float64),
        ("steps_a_day", np.int64),
        ("been_negative", np.bool_),
        ("bin_width", np.int64),  # in steps; 0 until the step is known
        ("bin_number", np.int64),  # of the bin being filled
        ("bin_count", np.int64),
        ("bin_origin", np.float64),  # bins hold differences from it, to keep their precision
        ("recent", np.float64, (RECENT,)),  # a ring by step, NaN in gaps
        ("bins", np.float32, (BINS,)),  # a ring of means, for seasons longer than `recent`
        ("week_width", np.int64),  # in bins; 0 until one is finished
        ("week_number", np.int64),
        ("week_count", np.int64),
        ("weeks", np.float32, (WEEKS,)),  # a ring of the bins' means, for a year
        ("jumps", JUMPS),
    ],
    align=True,
)


class Archive(Stage):
    """Its record may gain fields, but its version and the sizes of its rings never change."""

    name = "archive"

    def layout(self, setup: Setup) -> Layout:
        return {"rings": ARCHIVE}


@helper
def add_sample(archive: Record, sample: Record) -> None:
    for step in range(archive.steps, archive.steps + min(sample.advance - 1, RECENT)):
        archive.recent[step % RECENT] = np.nan
    archive.steps += sample.advance
    archive.recent[(archive.steps - 1) % RECENT] = sample.value
    archive.clock_shift += sample.clock_shift
    archive.step_seconds, archive.steps_a_day = sample.step_seconds, sample.steps_a_day


@helper
def _add_to_ring(ring: Array, filling: int, count: int, number: int, value: float) -> int:
    """Add a value to the mean of that number, or to a later one being filled. Returns its count."""
    for skipped in range(max(filling + 1, number - len(ring)), number):
        ring[skipped % len(ring)] = np.nan
    count = 1 if number > filling else count + 1
    place = max(number, filling) % len(ring)
    before = ring[place] if count > 1 else 0.0
    ring[place] = before + (value - before) / count
    return count


@helper
def _add_to_week(archive: Record, mean: float) -> None:
    if archive.week_width == 0:
        bins = DAYS_A_WEEK * DAY_SECONDS / (archive.step_seconds * archive.bin_width)
        archive.week_width = max(int(bins + 0.5), 1)
        archive.weeks[0] = np.nan
    number, filling = archive.bin_number // archive.week_width, archive.week_number
    archive.week_count = _add_to_ring(archive.weeks[:], filling, archive.week_count, number, mean)
    archive.week_number = max(number, filling)


@helper
def add_to_bin(archive: Record, value: float) -> None:
    if archive.bin_width == 0:
        if archive.step_seconds == 0:
            return
        width = int(BIN_SECONDS / archive.step_seconds + 0.5)
        archive.bin_width = min(max(width, NARROWEST_BIN), WIDEST_BIN)
        archive.bin_origin = value
        archive.bins[0] = np.nan
    number = (archive.steps - 1 + archive.clock_shift) // archive.bin_width
    filling, count = archive.bin_number, archive.bin_count
    if number > filling and count and archive.step_seconds:
        _add_to_week(archive, archive.bins[filling % BINS])
    offset = value - archive.bin_origin
    archive.bin_count = _add_to_ring(archive.bins[:], filling, count, number, offset)
    archive.bin_number = max(number, filling)


def recent_values(archive: Record) -> Array:
    """The ring of steps, oldest first."""
    steps = int(archive["steps"])
    return archive["recent"][np.arange(max(steps - RECENT, 0), steps) % RECENT]


class Means:
    """A series' rings of means, for a review. They come in the unit of its newest row."""

    def __init__(self, archive: Record, now: Record) -> None:
        self._archive, self._now = archive, now
        self.bin_width = int(archive["bin_width"])
        self.week_width = self.bin_width * int(archive["week_width"])

    def bins(self) -> Run:
        return self._finished("bins", int(self._archive["bin_number"]), self.bin_width)

    def weeks(self) -> Run:
        return self._finished("weeks", int(self._archive["week_number"]), self.week_width)

    def _finished(self, name: str, filling: int, width: int) -> Run:
        """The means before the one being filled, oldest first, with gaps bridged."""
        ring, now = self._archive[name], self._now
        means = ring[np.arange(max(filling - len(ring) + 1, 0), filling) % len(ring)]
        present = np.flatnonzero(np.isfinite(means))
        if len(present) < 2:
            return NO_RUN
        means = np.interp(np.arange(present[0], len(means)), present, means[present])
        means = (means + (self._archive["bin_origin"] - now["anchor"])) / now["unit"]
        newest = len(means) - 0.5 + (now["clock"] - filling * width + 0.5) / width
        return Run(means.astype(np.float32), width, newest)


def restate_bins(archive: Record, steps_since: int, factor: float, shift: float) -> None:
    """Move the bins to a new unit or level, and empty those that mix the old with the new."""
    for sizes in (archive["bins"], archive["weeks"], archive["jumps"]["sizes"]):
        sizes *= factor
    archive["bin_origin"] = archive["bin_origin"] * factor + shift
    mixed = np.arange(steps_since // max(archive["bin_width"], 1) + 2)
    archive["bins"][(archive["bin_number"] - mixed) % BINS] = np.nan
    archive["bin_count"] = 0
    archive["weeks"][archive["week_number"] % WEEKS], archive["week_count"] = np.nan, 0


def revise_bins(archive: Record, changes: Array) -> None:
    """Follow changes to the values of the newest steps, which are oldest first."""
    if width := archive["bin_width"]:
        clocks = archive["steps"] + archive["clock_shift"] + np.arange(-len(changes), 0)
        numbers = clocks // width
        counts = np.where(numbers < archive["bin_number"], width, max(archive["bin_count"], 1))
        np.add.at(archive["bins"], numbers % BINS, changes / counts)
