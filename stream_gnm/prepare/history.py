"""The readings of a series as they came: the part of its state that outlives any model."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper

RECENT = 2048
BINS = 1024  # three weeks of half hours

HISTORY = np.dtype(
    [
        ("steps", np.int64),  # so far, gaps included
        ("clock_shift", np.int64),  # steps by which local time has moved, in all
        ("step_seconds", np.float64),
        ("weekdays", np.bool_),
        ("been_negative", np.bool_),
        ("bin_width", np.int64),  # in steps; 0 until the step is known, negative while relearning
        ("bin_number", np.int64),  # of the bin being filled
        ("bin_count", np.int64),
        ("bin_origin", np.float64),  # bins hold differences from it, to keep their precision
        ("recent", np.float64, (RECENT,)),  # a ring by step, NaN in gaps
        ("bins", np.float32, (BINS,)),  # a ring of means, for seasons longer than `recent`
    ],
    align=True,
)


@helper
def record(history: Record, sample: Record) -> None:
    for step in range(history.steps, history.steps + min(sample.advance - 1, RECENT)):
        history.recent[step % RECENT] = np.nan
    history.steps += sample.advance
    history.recent[(history.steps - 1) % RECENT] = sample.value
    history.clock_shift += sample.clock_shift
    history.step_seconds, history.weekdays = sample.step_seconds, sample.weekdays


@helper
def add_to_bin(history: Record, value: float) -> None:
    if history.bin_width < 0:
        return
    if history.bin_width == 0:
        if history.step_seconds == 0:
            return
        history.bin_width = min(max(int(1800 / history.step_seconds + 0.5), 2), 360)
        history.bin_origin = value
        history.bins[0] = np.nan
    number = (history.steps - 1 + history.clock_shift) // history.bin_width
    if number > history.bin_number:
        for skipped in range(max(history.bin_number + 1, number - BINS), number):
            history.bins[skipped % BINS] = np.nan
        history.bin_number, history.bin_count = number, 0
    history.bin_count += 1
    place = history.bin_number % BINS
    before = history.bins[place] if history.bin_count > 1 else 0.0
    history.bins[place] = before + (value - history.bin_origin - before) / history.bin_count


def recent_values(history: Record) -> Array:
    """The ring of readings, oldest first."""
    steps = int(history["steps"])
    return history["recent"][np.arange(max(steps - RECENT, 0), steps) % RECENT]


def finished_bins(history: Record) -> Array:
    """Differences from `bin_origin` of the bins before the one being filled, oldest first."""
    number = int(history["bin_number"])
    return history["bins"][np.arange(max(number - BINS + 1, 0), number) % BINS]
