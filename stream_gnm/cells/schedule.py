"""When a cell that fits now and then should next do so, or start again."""

from stream_gnm.cells.contract import Record
from stream_gnm.jit import helper
from stream_gnm.jit.maths import scramble

SHORTEST_SHARE = 0.75  # of a wait, to which chance adds up to a half
PERIOD_TOLERANCE = 0.02


@helper
def next_refit(row: Record, growth: float, longest_wait: int) -> int:
    """The count of readings at which to refit: soon while young, and apart from other series."""
    wait = min(growth * row.seen, longest_wait)
    return row.seen + 1 + int(wait * (SHORTEST_SHARE + scramble(row.seed + row.seen) / 2**32))


@helper
def has_changed(before: float, period: float) -> bool:
    """Whether a period is another one, and not the same one measured again."""
    return abs(period - before) > PERIOD_TOLERANCE * period
