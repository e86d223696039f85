"""What every network is trained to forecast."""

from typing import Any

import numpy as np

from stream_gnm.core.types import Array

Table = Any  # an array of examples, or a tensor of those in one batch


def values_ahead(rows: Array, horizons: Array) -> Array:
    """What came at each horizon after a series' rows; NaN for a gap, a fault or a restart."""
    position = rows["position"]
    wanted = position[:, None] + horizons
    found = np.searchsorted(position, wanted).clip(max=len(rows) - 1)
    is_believed = rows["value"] == rows["reading"]
    is_same_life = (
        rows["seen"][found] - rows["seen"][:, None] == found - np.arange(len(rows))[:, None]
    )
    is_known = (position[found] == wanted) & is_believed[found] & is_same_life
    return np.where(is_known, rows["value"][found], np.nan)
