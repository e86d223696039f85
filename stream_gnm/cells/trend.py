"""A straight line through the adjusted series, which is never damped."""

import numpy as np

from stream_gnm.cells.contract import SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import clip

SPANS = (20, 80, 320, 2000)  # readings that each line is fitted to
LEAST_READINGS = 8
SPAN_TOLERANCE = 1.4  # how much worse than the next shorter line a longer one may fit
SPANS_AHEAD = 3  # the furthest that a line is extended, if there is a longer one

# These count a line's mean absolute errors.
ERROR_SPAN = 10  # readings in that mean
SHIFT_SIZE = 20  # the part of an error beyond this shifts a line without tilting it
RESET_SIZE = 8  # a move this large, against the slope, is a reset
HALF_TRUSTED_RISE = 6  # a line that rises this far over its span keeps half its slope

RESET_LINE = 1  # the line that resets are measured from
OVERSHOOT = 0.1  # of a reset's fall; a line this far past the peak no longer expects it

LINE = np.dtype([("level", np.float64), ("slope", np.float64), ("miss", np.float64)])
RESET = np.dtype([("peak", np.float64), ("fall", np.float64), ("position", np.int64)])


class Trend(VersionedCell):
    """An α-β filter with the gains of a least-squares line through n readings.

        e = y - (l + b)
        l ← l + b + α e        α = 2 (2n - 1) / (n (n + 1))
        b ← b + β e            β = 6 / (n (n + 1))
        ŷ(h) = l + h b

    It is the cell that sees a disk fill hours ahead. n grows up to a span, after which old readings
    fade. Lines of four spans run side by side, and the longest that still fits is extended. A
    reset, such as the disk being emptied, is expected again when the line gets back to that height.

    Examples
    --------
    A disk that has twice been emptied at 99 is expected to be again, at about that height:

    >>> from stream_gnm import Forecaster
    >>> model = Forecaster(cells=[Trend()], seasons=[])
    >>> for y in [*range(100), *range(100), *range(88)]:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(20)][4::5]
    [92, 0, 5, 10]

    References
    ----------
    Labbe. Kalman and Bayesian Filters in Python, "The g-h filter", which is this one's other name.
    """

    name = "trend"
    for_any_horizon = ("lines", "reset")

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"lines": np.dtype((LINE, (len(SPANS),))), "reset": RESET}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, state["lines"], state["reset"], out)


@lean_kernel
def _step(rows: Array, outlook: Array, all_lines: Array, resets: Array, out: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        lines, reset = all_lines[row.series], resets[row.series]
        if row.seen > LEAST_READINGS:
            _watch_for_reset(reset, lines[RESET_LINE], row)
        for number, span in enumerate(SPANS):
            _update(lines[number], row, min(row.seen, span))

        chosen = _longest_that_fits(lines, out.shape[1])
        level = lines[chosen].level if row.seen >= LEAST_READINGS else np.nan
        slope = _trusted_slope(lines[chosen], min(row.seen, SPANS[chosen]))
        _forecast(level, slope, reset, outlook[i, SEASONAL, 1:], out[i])


@helper
def _watch_for_reset(reset: Record, line: Record, row: Record) -> None:
    fall = line.level + line.slope * row.advance - row.adjusted
    if fall * line.slope > 0 and abs(fall) > RESET_SIZE * max(line.miss, abs(line.slope)):
        if row.position > reset.position + 1:  # else one fall is spread over two steps
            reset.peak, reset.fall = line.level, 0.0
        reset.fall, reset.position = reset.fall + fall, row.position
    elif (line.level - reset.peak) * reset.fall > OVERSHOOT * reset.fall**2:
        reset.fall = 0.0


@helper
def _update(line: Record, row: Record, n: int) -> None:
    line.level += line.slope * row.advance
    error = row.adjusted - line.level
    usual = clip(error, SHIFT_SIZE * max(line.miss, row.scale))
    line.level += error - usual + usual * 2 * (2 * n - 1) / (n * (n + 1))
    line.slope += usual * 6 / (n * (n + 1)) / row.advance if n > 1 else 0.0
    line.miss += (abs(usual) - line.miss) / min(n, ERROR_SPAN)


@helper
def _longest_that_fits(lines: Array, horizon: int) -> int:
    for shorter in range(len(SPANS) - 1):
        is_too_short = SPANS_AHEAD * SPANS[shorter] < horizon
        if not (is_too_short or lines[shorter + 1].miss <= SPAN_TOLERANCE * lines[shorter].miss):
            return shorter
    return len(SPANS) - 1


@helper
def _trusted_slope(line: Record, n: int) -> float:
    """Noise tilts a line too, so a slope counts only once its rise dwarfs the scatter."""
    rise, doubt = line.slope * n, HALF_TRUSTED_RISE * line.miss
    return line.slope * (rise**4 / (rise**4 + doubt**4) if rise else 0.0)


@helper
def _forecast(level: float, slope: float, reset: Record, profile: Array, path: Array) -> None:
    for h in range(len(path)):
        level += slope
        if slope * reset.fall > 0 and (level - reset.peak) * reset.fall > 0:
            level -= reset.fall
        path[h] = level + profile[h]
