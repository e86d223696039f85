"""Choosing some of a set of readings, with all that goes with each."""

from itertools import compress

import numpy as np

from stream_gnm.core.types import Readings


def rows_of(readings: Readings, rows: slice | np.ndarray) -> Readings:
    """Those in a slice, or under a mask."""
    series = readings.series
    names = series[rows] if isinstance(rows, slice) else list(compress(series, rows.tolist()))
    starts = None if readings.starts is None else readings.starts[rows]
    return Readings(names, readings.micros[rows], readings.values[rows], readings.info, starts)
