"""What the grid keeps for each series, and what it hands on. Stored series open by field name."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.grid.angles import ANGLE
from stream_gnm.grid.calendar import CALENDAR, GAP_LOG
from stream_gnm.grid.counters import COUNTER
from stream_gnm.jit import helper

JUMP_STEPS = 2000  # a stamp further off than this needs the next reading to confirm it
RECENT_SLOTS = 2048
LANDMARKS, LANDMARK_SPACING = 256, 128
INTERVALS = 32
MANY_READINGS = 3  # in one slot: too many for jitter to explain


class Combine(IntEnum):
    MEAN = 0
    SUM = 1
    LAST = 2
    MAX = 3
    MIN = 4
    RATE = 5


class Reason(IntEnum):
    """Why a reading was set aside."""

    NOT_FINITE = 0
    MISSING = 1
    BAD_TIMESTAMP = 2
    STRAY_TIMESTAMP = 3
    DUPLICATE = 4
    LATE = 5
    OVERLAP = 6
    COUNTER_START = 7


GRID = np.dtype(
    [
        ("calendar", CALENDAR),
        # Settings.
        ("combine", np.uint8),
        ("step_given", np.bool_),
        ("held", np.bool_),
        ("sent_as_rate", np.bool_),
        ("floor", np.float64),
        ("ceiling", np.float64),
        # The kind of value.
        ("kind", np.uint8),  # as given, or else as far as the readings have borne out the name
        ("plain_kind", np.uint8),  # what it is while they have not
        ("counter", COUNTER),
        ("angle", ANGLE),
        # The newest reading and its slot. Fields of bits have the newest in the lowest.
        ("latest", np.int64),
        ("latest_value", np.float64),
        ("latest_start", np.int64),  # when its running total was zero; 0 if not known
        ("slot", np.int64),  # counts from 1, closed ones too; 0 before any reading
        ("total", np.float64),
        ("weight", np.float64),
        ("count", np.int64),
        ("crowded", np.uint8),  # bits: slots that had several readings
        ("combining", np.bool_),  # a slot is sampled when it closes, and not when it opens
        ("shares_stamps", np.bool_),  # different values have come under one stamp
        ("repeats_values", np.bool_),  # one value has come under two stamps in a row
        ("sealed", np.bool_),  # history was loaded up to `latest`, and the feed may repeat it
        # What the models have been told.
        ("sampled", np.bool_),
        ("restart", np.bool_),
        ("owed", np.int64),  # open steps from the newest sample to the newest slot
        ("utc_offset", np.int64),  # at the newest sample
        # Where in the step readings fall: a running mean of points on the unit circle.
        ("phase_x", np.float64),
        ("phase_y", np.float64),
        ("since_anchor", np.int64),  # slots filled since the grid was laid
        # A reading that jumped, until the next one confirms it.
        ("waiting", np.bool_),
        ("waiting_time", np.int64),
        ("waiting_value", np.float64),
        # Where the series stood before its last long gap or change of clock.
        ("former_time", np.int64),
        ("former_slot", np.int64),
        ("since_former", np.int64),  # slots filled
        ("clock_changed", np.bool_),
        # An unbroken run of late readings, each later than the one before.
        ("replaying", np.bool_),
        ("run_length", np.int64),
        ("run_slot", np.int64),
        ("run_conflict", np.int64),
        # Step inference.
        ("interval_count", np.int64),
        ("misfits", np.uint32),  # bits: intervals that were not exactly one step
        ("step_changes", np.int8),
        ("doubt", np.int64),  # intervals for which another step has fitted better
        ("doubt_since", np.int64),
        ("intervals", np.int64, INTERVALS),
        ("gap_log", GAP_LOG),
        # A one-byte digest of each slot's first value, 0 if it had none; sparser further back.
        ("recent", np.uint8, RECENT_SLOTS),
        ("landmarks", np.uint8, LANDMARKS),
    ],
    align=True,
)

# One for each sample that gives a forecast row.
STEP = np.dtype(
    [
        ("row", np.int64),
        ("source", np.int64),  # the reading that caused it
        ("heard", np.int64),  # that reading's stamp
        ("timestamp", np.int64),
        ("value", np.float64),
        ("step_seconds", np.float64),
        ("is_rate", np.bool_),
        ("doubted_total", np.float64),  # its first reading while it may be a counter, or -inf
        ("held", np.bool_),
        ("advance", np.int64),  # 0 where the series starts, or starts again
        ("calendar", CALENDAR),
    ],
    align=True,
)

CURSOR = np.dtype(
    [
        ("row", np.int64),  # these four are of the reading in hand
        ("source", np.int64),
        ("heard", np.int64),
        ("start", np.int64),
        ("paused", np.bool_),  # for a review of the calendar, before this stamp is taken
        ("paused_at", np.int64),
        ("samples", np.int64),  # written so far
        ("steps", np.int64),
        ("set_aside", np.int64, len(Reason)),
    ],
    align=True,
)


class Batch(NamedTuple):
    """What every helper needs besides the series' own record.

    Kernels are passed a plain tuple, which numba dispatches on a microsecond sooner.
    """

    cursor: Record
    samples: np.ndarray
    steps: np.ndarray
    zone: np.ndarray


@helper
def set_aside(batch: Batch, reason: Reason) -> None:
    batch.cursor.set_aside[reason.value] += 1


@helper
def count_bits(bits: int) -> int:
    count, rest = 0, np.int64(bits)
    while rest:
        count, rest = count + 1, rest & (rest - 1)
    return count
