"""Which forecasts must state their times, since the origin and the step do not give them."""

import numpy as np

from stream_gnm.core.types import Forecasts
from stream_gnm.core.units import SECOND

_LAST_WRITABLE = np.datetime64("9999-12-31")


def is_evenly_spaced(forecasts: Forecasts, times: np.ndarray) -> np.ndarray:
    """For each row, whether its times are 1, 2, ... steps after its origin.

    Months, closed days or hours, and a change of the clocks under a step of days make them uneven.
    """
    micros_ahead = times.view(np.int64) - forecasts.timestamp.view(np.int64)[:, None]
    step = np.rint(forecasts.step_seconds * SECOND)
    return (micros_ahead == step[:, None] * np.arange(1, times.shape[1] + 1)).all(axis=1)


def times_to_state(forecasts: Forecasts, times: np.ndarray) -> np.ndarray:
    """The times, with NaT throughout each row that needs none, has none, or runs past 9999."""
    is_stated = ~is_evenly_spaced(forecasts, times) & (times[:, -1] <= _LAST_WRITABLE)
    return np.where(is_stated[:, None], times, np.datetime64("NaT"))
