"""The part of a series' state that outlives any model, from which the rest can be learned again.

It has two rings. One holds the newest steps as the grid gave them, outliers included. The other
reaches further back with means of the believed values, and is restated with the history.
"""

import numpy as np

from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper

RECENT = 2048
BINS = 1024
BIN_SECONDS = 1800  # so the bins span three weeks, where the step allows
NARROWEST_BIN, WIDEST_BIN = 2, 360  # steps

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
def add_to_bin(archive: Record, value: float) -> None:
    if archive.bin_width == 0:
        if archive.step_seconds == 0:
            return
        width = int(BIN_SECONDS / archive.step_seconds + 0.5)
        archive.bin_width = min(max(width, NARROWEST_BIN), WIDEST_BIN)
        archive.bin_origin = value
        archive.bins[0] = np.nan
    number = (archive.steps - 1 + archive.clock_shift) // archive.bin_width
    if number > archive.bin_number:
        for skipped in range(max(archive.bin_number + 1, number - BINS), number):
            archive.bins[skipped % BINS] = np.nan
        archive.bin_number, archive.bin_count = number, 0
    archive.bin_count += 1
    place = archive.bin_number % BINS
    before = archive.bins[place] if archive.bin_count > 1 else 0.0
    archive.bins[place] = before + (value - archive.bin_origin - before) / archive.bin_count


def recent_values(archive: Record) -> Array:
    """The ring of steps, oldest first."""
    steps = int(archive["steps"])
    return archive["recent"][np.arange(max(steps - RECENT, 0), steps) % RECENT]


def finished_bins(archive: Record, anchor: float, unit: float) -> Array:
    """The bins before the one being filled, oldest first, in a given unit and with gaps bridged."""
    number = int(archive["bin_number"])
    bins = archive["bins"][np.arange(max(number - BINS + 1, 0), number) % BINS].astype(np.float64)
    present = np.flatnonzero(np.isfinite(bins))
    if len(present) < 2:
        return np.empty(0, np.float32)
    bins = np.interp(np.arange(present[0], len(bins)), present, bins[present])
    return ((bins + (archive["bin_origin"] - anchor)) / unit).astype(np.float32)


def restate_bins(archive: Record, steps_since: int, factor: float, shift: float) -> None:
    """Move the bins to a new unit or level, and empty those that mix the old with the new."""
    archive["bins"] *= factor
    archive["bin_origin"] = archive["bin_origin"] * factor + shift
    mixed = np.arange(steps_since // max(archive["bin_width"], 1) + 2)
    archive["bins"][(archive["bin_number"] - mixed) % BINS] = np.nan
    archive["bin_count"] = 0
