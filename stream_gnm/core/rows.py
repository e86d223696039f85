"""What passes down the pipeline: samples from the grid, then blocks of rows for the models."""

from dataclasses import dataclass

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.types import Array

# The value of one slot of a series' grid.
SAMPLE = np.dtype(
    [
        ("row", np.int64),  # the series' place in the state arrays
        ("time", np.int64),  # of its slot, in microseconds since 1970 UTC
        # Steps since the series' newest slot. A positive one gives a forecast row; 0 or less
        # repairs the history that many steps back and gives none. A series' first sample has 1.
        ("advance", np.int64),
        ("value", np.float64),  # finite
        ("step_seconds", np.float64),  # 0 while unknown; the mean length, closed time included
        ("steps_a_day", np.int64),  # on a usual open day, if the grid skips closed time; else 0
        ("clock_shift", np.int64),  # steps by which local time jumped since the previous sample
        ("floor", np.float64),  # bounds on the forecast; infinite where there are none
        ("ceiling", np.float64),
        ("restart", np.bool_),  # the step changed, so all that was learned is void
        ("held", np.bool_),  # the value stood still through the gap before this sample
        ("kind", np.uint8),  # a `Kind`, as far as the grid knows it
    ],
    align=True,
)

UNPUBLISHED = -1  # as the place in the result of a row that is only learned from

# Moving levels of the seasonally adjusted series, in `ROW["levels"]`.
FAST, BRISK, SLOW, GLACIAL, RECENT_MEDIAN, LONG_MEDIAN = range(6)
LEVELS = 6

# Paths in `Block.outlook`.
SEASONAL = 0  # all seasons together, each as far as it has earned trust
SWING = 1  # how unsettled the series is at that time of its season; 1 on average
ECHO = 2  # the series itself, `lag` steps earlier, with the edges and kind of the coming day
PATHS = 3

# Sizes of the ready-made features of a block, which `prepare/features.py` describes.
CONTEXT, HINTS, TERMS = 12, 8, 4

ROW = np.dtype(
    [
        ("series", np.int64),  # index into the state arrays
        ("position", np.int64),  # steps since the series began, gaps included
        ("clock", np.int64),  # position, moved along by changes of local time
        ("advance", np.int64),  # steps since the series' previous row
        ("number", np.int64),  # readings so far, this one included
        ("seen", np.int64),  # the same, counted from when the cells last started afresh
        ("seed", np.int64),  # drawn from the first readings; spreads refits over a fleet
        ("end", np.int64),  # past[series, end - known : end] is the history up to this row
        ("known", np.int64),
        ("revision", np.int64),  # changes whenever earlier history is rewritten
        ("anchor", np.float64),  # a value is anchor + unit * past
        ("unit", np.float64),
        ("reading", np.float64),  # as it came
        ("value", np.float64),  # with an outlier replaced by the expected value
        ("adjusted", np.float64),  # value less the seasons
        ("scale", np.float64),  # typical change of `adjusted` in a step; 0 while constant
        ("spread", np.float64),  # typical distance of `adjusted` from its slow level
        ("low", np.float64),  # about the lowest and highest values seen lately
        ("high", np.float64),
        ("floor", np.float64),
        ("ceiling", np.float64),
        ("levels", np.float64, (LEVELS,)),
        ("periods", np.float64, (MAX_SEASONS,)),  # ascending, padded with zeros
        ("seasons", np.float64, (MAX_SEASONS,)),  # those of them that are clear enough to publish
        ("main", np.int64),  # which of the periods is the strongest
        ("lag", np.float64),  # the main period, or a shorter one if that is out of reach, or 0
        # Of its slot, in microseconds since 1970 UTC; 0 under `Forecaster`. Held and relearned
        # rows count back from a later one, by the mean length of a step.
        ("time", np.int64),
        ("kind", np.int64),  # its sample's. The values of an angle are unwrapped
    ],
    align=True,
)


@dataclass(slots=True)
class Block:
    """A run of readings of any mix of series, each series' own in time order."""

    rows: Array  # (n,) of ROW
    outlook: Array  # (n, PATHS, 1 + horizon): at the reading, then at each step ahead
    # In spreads, for explaining y(t + h) - levels[FAST] - outlook[SEASONAL, h]:
    context: Array  # (n, CONTEXT + HINTS) float32, the same for every horizon
    terms: Array  # (n, horizon, TERMS) float32
    past: Array  # (series, steps) float32: the history, with gaps filled and outliers replaced
    knots: Array  # the horizons that are scored: 1, 2, 4, ..., horizon
    # A delay line of `sum(knots)` places holds what was issued until its target arrives.
    places: Array  # (n, knots): this row's place in the line
    matured: Array  # (n, knots): whether that place holds what was issued for this row

    def history(self, index: int) -> Array:
        """Up to MEMORY values of one row's series, ending with that row."""
        row = self.rows[index]
        recent = self.past[row["series"], row["end"] - row["known"] : row["end"]]
        return row["anchor"] + row["unit"] * recent.astype(np.float64)
