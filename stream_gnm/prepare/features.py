"""Scale-free features of each row, which the regression and the recurrent cells share.

The context says where the series stands: its last values and moving levels, and the present of
its seasons and of its echo. The terms belong to the time being forecast. The hints are of no use
to a linear model, but tell a network what kind of series it is watching.
"""

import numpy as np

from stream_gnm.core.rows import CONTEXT, ECHO, FAST, HINTS, LEVELS, LONG_MEDIAN, SEASONAL, SWING
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel
from stream_gnm.jit.maths import clip, f32, inverse

LIMIT = 1e3  # on a feature, so that sums of squares stay well within float32
LEAST_SWING = 0.3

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
    hints[3] = min((row.value - row.low) * inverse(row.spread) / 4, 3.0)
    hints[4] = row.scale * inverse(row.spread)
    hints[5] = 4 / np.sqrt(row.seen + 4)
    hints[6] = 3 / np.sqrt(np.sqrt(row.lag)) if row.lag else 0.0
    hints[7] = outlook[SWING, 0] - 1


@helper
def _context(tracks: Record, row: Record, seasonal: float, echo: float, context: Array) -> None:
    tracks.seasonal_mean += (seasonal - tracks.seasonal_mean) / 30
    tracks.echo_recent += (echo - tracks.echo_recent) / 2
    tracks.echo_level += (echo - tracks.echo_level) / 100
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
def _terms(tracks: Record, row: Record, outlook: Array, terms: Array) -> None:
    seasonal, swing, echo = outlook[SEASONAL], outlook[SWING], outlook[ECHO]
    per_spread, rate = inverse(row.spread), 1 / max(row.lag, 12.0)
    anomaly = clip(row.adjusted - row.levels[LONG_MEDIAN], 12 * row.spread)
    tracks.covariance += rate * (anomaly * seasonal[0] - tracks.covariance)
    tracks.variance += rate * (seasonal[0] ** 2 - tracks.variance)
    gain = clip(tracks.covariance * inverse(tracks.variance), 1.0)
    unrest = (row.levels[FAST] - row.levels[LONG_MEDIAN]) * per_spread
    per_swing, of_echo = 1 / (abs(swing[0]) + LEAST_SWING), per_spread if row.lag else 0.0
    for h in range(1, len(seasonal)):
        term = terms[h - 1]
        term[0] = clip(seasonal[h] * per_spread, LIMIT)
        term[1] = clip((echo[h] - seasonal[h] - tracks.echo_level) * of_echo, LIMIT)
        # An anomaly grows and shrinks with the season, as a cloud matters more at noon.
        term[2] = clip(unrest * ((swing[h] + LEAST_SWING) * per_swing - 1), LIMIT)
        term[3] = gain * term[0]


@lean_kernel
def describe(rows: Array, outlook: Array, all_tracks: Array, context: Array, terms: Array) -> None:
    for i in range(len(rows)):
        row, tracks, seasonal = rows[i], all_tracks[rows[i].series], outlook[i, SEASONAL, 0]
        echo = outlook[i, ECHO, 0] - seasonal if row.lag else 0.0
        if row.seen == 1 or row.advance > 2:
            tracks.adjusted = row.adjusted
        if abs(row.lag - tracks.lag) > 0.5:
            tracks.echo = tracks.echo_level = tracks.echo_recent = echo
        _hints(tracks, row, outlook[i], echo, context[i, CONTEXT:])
        _context(tracks, row, seasonal, echo, context[i])
        _terms(tracks, row, outlook[i], terms[i])
        for j in range(CONTEXT + HINTS):
            context[i, j] = clip(context[i, j], f32(LIMIT))
        tracks.adjusted, tracks.seasonal, tracks.echo, tracks.lag = (
            row.adjusted,
            seasonal,
            echo,
            row.lag,
        )
