from itertools import pairwise

import numpy as np

from stream_gnm.engine.settings import EngineSettings
from stream_gnm.runtime.watermark import QUORUM, Cadence, Watermark, follow

NO_LIMIT = 10**18


def test_it_does_not_depend_on_batching_and_never_falls():
    random = np.random.default_rng(0)
    for _ in range(100):
        stamps = np.cumsum(random.random(400) < 0.03) * 10 + random.choice(
            [0] * 60 + [-99, 99], 400
        )
        whole = follow(Watermark(), stamps, 10, NO_LIMIT)
        state, parts = Watermark(), []
        for low, high in pairwise([0, *sorted(random.choice(399, 9, replace=False) + 1), 400]):
            parts.append(follow(state, stamps[low:high], 10, NO_LIMIT))
            state = parts[-1].after(-1)
        assert (np.concatenate([part.states for part in parts]) == whole.states).all()
        assert (np.concatenate([part.heard for part in parts]) == whole.heard).all()
        assert (np.diff(whole.watermarks) >= 0).all()


def test_a_burst_from_one_wrong_clock_does_not_move_it():
    stamps = np.array([100, 110] + [9000] * (QUORUM - 1) + [110, 120, 130])
    assert follow(Watermark(), stamps, 10, NO_LIMIT).watermarks.max() == 120


def test_a_busy_feed_moves_it_without_waiting_for_a_later_time():
    assert follow(Watermark(), np.full(QUORUM, 500), 10, NO_LIMIT).after(-1).time == 500


def test_it_never_passes_the_wall():
    assert follow(Watermark(), np.arange(0, 999, 5), 10, latest=305).watermarks.max() == 300


def test_time_is_told_as_coarsely_as_the_settings_allow():
    def cadence(**settings):
        return [millis / 1000 for millis in Cadence.of(EngineSettings(**settings))]

    assert cadence() == [60, 86_400, 86_400]
    assert cadence(alerts=[{"name": "q", "kind": "silent", "for": "5m"}]) == [30, 30, 86_400]
    assert cadence(series=[{"evict_after": "1h"}]) == [60, 360, 360]
