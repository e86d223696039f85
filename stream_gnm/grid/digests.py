"""A digest of what each slot held, which tells a replay from a backfill or a clock set back."""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.grid.records import LANDMARK_SPACING, LANDMARKS, RECENT_SLOTS
from stream_gnm.jit import helper

EMPTY, BETWEEN_LANDMARKS, FORGOTTEN = 0, -1, -2
DIGESTS = 255  # all that a byte holds, besides EMPTY
GOLDEN_MULTIPLIER = 0x9E3779B1  # a prime near 2³² over the golden ratio


@helper
def digest(value: float) -> int:
    """1 to 255, by Fibonacci hashing. Single precision, since a stored copy may have no more."""
    bits = int(np.float32(value).view(np.int32))
    return 1 + ((bits * GOLDEN_MULTIPLIER >> 24) & 0xFFFF) % DIGESTS


@helper
def note_digest(grid: Record, slot: int, digested: int) -> None:
    grid.recent[slot % RECENT_SLOTS] = digested
    if slot % LANDMARK_SPACING == 0:
        grid.landmarks[slot // LANDMARK_SPACING % LANDMARKS] = digested


@helper
def note_gap(grid: Record, advance: int) -> None:
    """Mark as empty the slots that the next `advance` steps pass over."""
    first, last = grid.slot + 1, grid.slot + advance - 1
    for slot in range(max(first, last - RECENT_SLOTS), last + 1):
        grid.recent[slot % RECENT_SLOTS] = EMPTY
    oldest, newest = grid.slot // LANDMARK_SPACING + 1, last // LANDMARK_SPACING
    for landmark in range(max(oldest, newest - LANDMARKS), newest + 1):
        grid.landmarks[landmark % LANDMARKS] = EMPTY


@helper
def digest_at(grid: Record, slot: int) -> int:
    """The digest of a slot up to the newest, or why there is none."""
    age = grid.slot - slot
    if slot < 1 or age >= LANDMARKS * LANDMARK_SPACING:
        return FORGOTTEN
    if age < RECENT_SLOTS:
        return grid.recent[slot % RECENT_SLOTS]
    if slot % LANDMARK_SPACING:
        return BETWEEN_LANDMARKS
    return grid.landmarks[slot // LANDMARK_SPACING % LANDMARKS]
