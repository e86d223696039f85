"""A one-step error in standard deviations."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.gates import error_profiles
from stream_gnm.gates.conformal import NORMAL_MEAN_ERROR
from stream_gnm.gates.error_profiles import MAIN, SHORT
from stream_gnm.gates.errors import LASTING
from stream_gnm.jit import helper
from stream_gnm.jit.maths import clip

PROFILE_NOISE = 0.3  # by which a time of the season may seem harder by chance
LEAST_ERRORS, GREATEST_SCORE = 20, 1e6


@helper
def anomaly_score(errors: Record, profiles: Array, error: float) -> float:
    """Judged before the error is learned. A time of the season that is often missed counts less."""
    if error != error or errors.count < LEAST_ERRORS:
        return np.nan
    hardness = max(error_profiles.at(profiles[MAIN], 0), error_profiles.at(profiles[SHORT], 0))
    usual = (errors.unit + errors.sizes[LASTING]) / 2
    noise = usual * max(hardness - PROFILE_NOISE, 1.0) / NORMAL_MEAN_ERROR
    return clip(error / noise, GREATEST_SCORE) if noise > 0 else np.sign(error) * GREATEST_SCORE
