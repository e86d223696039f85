"""The seasons as a stage: their profiles, and when they are next reviewed."""

import numpy as np

from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.seasons.profiles import SEASON

SCHEDULE = np.dtype([("review_at", np.int64)])  # a position


class Seasons(Stage):
    """Under another `seasons` setting they are kept and reviewed, so no shared period is lost."""

    name = "seasons"

    def layout(self, setup: Setup) -> Layout:
        return {"profiles": np.dtype((SEASON, (MAX_SEASONS,))), "schedule": SCHEDULE}
