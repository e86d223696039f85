"""Scale-free features of each row, which the regression and the recurrent cells share.

The context says where the series stands: its last values and moving levels, and the present of
its seasons and of its echo. The terms belong to the time being forecast. The hints are of no use
to a linear model, but tell a network what kind of series it is watching.
"""

import numpy as np

from stream_gnm.core.rows import (
    CONTEXT,
    ECHO,
    FAST,
    HINTS,
    LEVELS,
    LONG_MEDIAN,
    SEASONAL,
    SWING,
    Block,
)
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import clip, f32, inverse

LIMIT = 1e3  # on a feature, so that sums of squares stay well within float32
LEAST_SWING = 0.3
# Spans of the moving means, in steps. The recurrent cells were trained on all of these constants.
SEASONAL_SPAN, RECENT_ECHO_SPAN, ECHO_LEVEL_SPAN, LEAST_GAIN_SPAN = 30, 2, 100, 12.0
LARGEST_ANOMALY = 12  # spreads
HEIGHT_UNIT, GREATEST_HEIGHT = 4, 3.0  # spreads, and so many of those
YOUTH_ROWS, LAG_HINT = 4, 3
LONGEST_FOLLOWED_GAP = 2  # steps
SAME_LAG = 0.5  # steps

TRACKS = np.dtype(
    [
        ("adjusted", np.float64),  # these three as they were a step ago
        ("seasonal", np.float64),
        ("echo", np.float64),
        ("lag", np.float64),
        ("seasonal_mean", np.float64),
        ("echo_recent", np.float64),  # moving means of the adjusted echo
        ("echo_level", np.float64),
        ("covariance", np.float64),  # of the anomaly with the seasonal path, lately
        ("variance", np.float64),
    ]
)


@helper
def _hints(tracks: Record, row: Record, outlook: Array, echo: float, hints: Array) -> None:
    per_scale = inverse(row.scale)
    hints[0] = (row.adjusted - tracks.adjusted) * per_scale
    hints[1] = (outlook[SEASONAL, 0] - tracks.seasonal) * per_scale
    hints[2] = (echo - tracks.echo) * per_scale
    hints[3] = min((row.value - row.low) * inverse(row.spread) / HEIGHT_UNIT, GREATEST_HEIGHT)
    hints[4] = row.scale * inverse(row.spread)
    hints[5] = YOUTH_ROWS / np.sqrt(row.seen + YOUTH_ROWS)
    hints[6] = LAG_HINT / np.sqrt(np.sqrt(row.lag)) if row.lag else 0.0
    hints[7] = outlook[SWING, 0] - 1


@helper
def _context(tracks: Record, row: Record, seasonal: float, echo: float, context: Array) -> None:
    tracks.seasonal_mean += (seasonal - tracks.seasonal_mean) / SEASONAL_SPAN
    tracks.echo_recent += (echo - tracks.echo_recent) / RECENT_ECHO_SPAN
    tracks.echo_level += (echo - tracks.echo_level) / ECHO_LEVEL_SPAN
    level, per_spread = row.levels[FAST], inverse(row.spread)
    context[0] = 1.0
    context[1] = (row.adjusted - level) * per_spread
    context[2] = (tracks.adjusted - level) * per_spread
    context[3], context[4] = seasonal * per_spread, tracks.seasonal_mean * per_spread
    context[5] = (tracks.echo_recent - tracks.echo_level) * per_spread
    context[6] = (tracks.echo_level - level) * per_spread if row.lag else 0.0
    for i in range(1, LEVELS):
        context[6 + i] = (row.levels[i] - level) * per_spread


@helper
def _seasonal_gain(tracks: Record, row: Record, seasonal: float) -> float:
    """By what share the season has lately been stronger than its profile."""
    rate = 1 / max(row.lag, LEAST_GAIN_SPAN)
    anomaly = clip(row.adjusted - row.levels[LONG_MEDIAN], LARGEST_ANOMALY * row.spread)
    tracks.covariance += rate * (anomaly * seasonal - tracks.covariance)
    tracks.variance += rate * (seasonal**2 - tracks.variance)
    return clip(tracks.covariance * inverse(tracks.variance), 1.0)


@helper
def _terms(tracks: Record, row: Record, outlook: Array, terms: Array) -> None:
    seasonal, swing, echo = outlook[SEASONAL], outlook[SWING], outlook[ECHO]
    per_spread, gain = inverse(row.spread), _seasonal_gain(tracks, row, seasonal[0])
    anomaly = (row.levels[FAST] - row.levels[LONG_MEDIAN]) * per_spread
    per_swing, of_echo = 1 / (abs(swing[0]) + LEAST_SWING), per_spread if row.lag else 0.0
    for h in range(1, len(seasonal)):
        term = terms[h - 1]
        term[0] = clip(seasonal[h] * per_spread, LIMIT)
        term[1] = clip((echo[h] - seasonal[h] - tracks.echo_level) * of_echo, LIMIT)
        # An anomaly grows and shrinks with the season, as a cloud matters more at noon.
        term[2] = clip(anomaly * ((swing[h] + LEAST_SWING) * per_swing - 1), LIMIT)
        term[3] = gain * term[0]


@lean_kernel
def _describe(rows: Array, outlook: Array, all_tracks: Array, context: Array, terms: Array) -> None:
    for i in range(len(rows)):
        row, tracks, seasonal = rows[i], all_tracks[rows[i].series], outlook[i, SEASONAL, 0]
        echo = outlook[i, ECHO, 0] - seasonal if row.lag else 0.0
        if row.seen == 1 or row.advance > LONGEST_FOLLOWED_GAP:
            tracks.adjusted = row.adjusted
        if abs(row.lag - tracks.lag) > SAME_LAG:
            tracks.echo = tracks.echo_level = tracks.echo_recent = echo
        _hints(tracks, row, outlook[i], echo, context[i, CONTEXT:])
        _context(tracks, row, seasonal, echo, context[i])
        _terms(tracks, row, outlook[i], terms[i])
        for j in range(CONTEXT + HINTS):
            context[i, j] = clip(context[i, j], f32(LIMIT))
        tracks.adjusted, tracks.seasonal = row.adjusted, seasonal
        tracks.echo, tracks.lag = echo, row.lag


class Features(Stage):
    """Fills each block's `context` and `terms`."""

    name = "features"
    is_model = True

    def layout(self, setup: Setup) -> Layout:
        return {"tracks": TRACKS}

    def step(self, block: Block) -> None:
        _describe(block.rows, block.outlook, self.state["tracks"], block.context, block.terms)
