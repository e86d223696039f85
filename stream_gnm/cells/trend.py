"""A straight line through the adjusted series, by discounted least squares, and never damped.

It is the cell that sees a disk fill hours ahead. Lines with several memories run side by side, and
the longest that still fits is extended. A sudden large move, such as the disk being emptied,
shifts a line without tilting it, and is expected again when the line gets back to that height.
"""

import numpy as np

from stream_gnm.cells.contract import SEASONAL, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import clip

MEMORIES = (20, 80, 320, 2000)
TOLERANCE = 1.4  # how much worse than the next shorter line a longer one may fit
LEAST_READINGS = 8

LINE = np.dtype([("level", np.float64), ("slope", np.float64), ("miss", np.float64)])
RESET = np.dtype([("peak", np.float64), ("fall", np.float64), ("position", np.int64)])


@helper
def _extend(line: Record, row: Record, n: int) -> None:
    line.level += line.slope * row.advance
    error = row.adjusted - line.level
    usual = clip(error, 20 * max(line.miss, row.scale))
    # With these gains the line is the least-squares fit to the last n readings.
    line.level += error - usual + usual * 2 * (2 * n - 1) / (n * (n + 1))
    line.slope += usual * 6 / (n * (n + 1)) / row.advance if n > 1 else 0.0
    line.miss += (abs(usual) - line.miss) / min(n, 10)


@helper
def _watch_for_reset(reset: Record, line: Record, row: Record) -> None:
    fall = line.level + line.slope * row.advance - row.adjusted
    if fall * line.slope > 0 and abs(fall) > 8 * max(line.miss, abs(line.slope)):
        if row.position > reset.position + 1:  # else one fall is spread over two steps
            reset.peak, reset.fall = line.level, 0.0
        reset.fall, reset.position = reset.fall + fall, row.position
    elif (line.level - reset.peak) * reset.fall > 0.1 * reset.fall**2:  # it went past the peak
        reset.fall = 0.0


@lean_kernel
def _step(rows: Array, outlook: Array, all_lines: Array, resets: Array, out: Array) -> None:
    for i in range(len(rows)):
        row, seasonal, path = rows[i], outlook[i, SEASONAL, 1:], out[i]
        lines, reset, chosen = all_lines[row.series], resets[row.series], 0
        if row.seen > LEAST_READINGS:
            _watch_for_reset(reset, lines[1], row)
        for m, memory in enumerate(MEMORIES):
            _extend(lines[m], row, min(row.seen, memory))
            is_too_short = 3 * MEMORIES[chosen] < len(path)  # to be extended so far
            fits = is_too_short or lines[m].miss <= TOLERANCE * lines[chosen].miss
            if m == chosen + 1 and fits:
                chosen = m
        level = lines[chosen].level if row.seen >= LEAST_READINGS else np.nan
        slope = lines[chosen].slope
        # Noise tilts a line too, so a slope counts only once its rise dwarfs the scatter.
        rise = slope * min(row.seen, MEMORIES[chosen])
        slope *= rise**4 / (rise**4 + (6 * lines[chosen].miss) ** 4) if rise else 0.0
        for h in range(len(path)):
            level += slope
            if slope * reset.fall > 0 and (level - reset.peak) * reset.fall > 0:
                level -= reset.fall
            path[h] = level + seasonal[h]


class Trend(VersionedCell):
    name = "trend"

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        return {"lines": np.dtype((LINE, (len(MEMORIES),))), "reset": RESET}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, state["lines"], state["reset"], out)
