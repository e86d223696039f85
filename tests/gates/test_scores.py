"""RMSE and intervals."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.runs import START, ahead, noise, run, sine


def test_every_rmse_equals_one_recomputed_from_what_was_published():
    values = 100 + sine(900) + noise(900)
    values[[200, 500]] = 1e7, -9999
    values[np.random.default_rng(1).random(900) < 0.05] = np.nan
    out = run(values, horizon=6, rmse_window=50)
    slots = (out.timestamp - START) // np.timedelta64(1, "h")

    def recomputed(forecasts, horizon):
        due = pd.Series(forecasts, slots + horizon).reindex(slots).to_numpy()
        squares = pd.Series((out.value - due) ** 2)
        return np.sqrt([squares[max(i - 49, 0) : i + 1].mean() for i in range(len(squares))])

    np.testing.assert_allclose(out.rmse, recomputed(out.mean[:, 0], 1), rtol=1e-12)
    np.testing.assert_allclose(out.naive_rmse, recomputed(out.value, 1), rtol=1e-12)
    for k, h in enumerate(out.scored_horizons):
        expected = recomputed(out.mean[:, h - 1], h)
        np.testing.assert_allclose(out.horizon_rmse[:, k], expected, rtol=1e-12)
    for c in range(len(out.cells)):
        expected = recomputed(out.cell_mean[:, c, 0], 1)
        np.testing.assert_allclose(out.cell_rmse[:, c], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        sine(6000) + noise(6000),
        noise(6000).cumsum(),
        np.random.default_rng(2).standard_t(2.5, 6000),
        np.exp(noise(6000, 3)),
    ],
    ids=["cycle", "walk", "heavy tails", "skewed"],
)
def test_intervals_are_nested_and_cover_what_they_promise(values):
    out = run(values, levels=[95, 50, 80], horizon=12)
    assert (np.diff(out.lower[:, [1, 2, 0]], axis=1) <= 0).all()
    assert (np.diff(out.upper[:, [1, 2, 0]], axis=1) >= 0).all()
    assert ((out.lower[:, 1] <= out.mean) & (out.mean <= out.upper[:, 1])).all()
    actual = ahead(values, 12)[:, None]
    coverage = ((out.lower <= actual) & (actual <= out.upper))[1000:-12].mean(axis=0)
    assert abs(coverage - np.array([[0.95], [0.5], [0.8]])).max() < 0.04


def test_intervals_widen_when_a_series_turns_volatile():
    out = run(noise(1200) * np.repeat([1, 6], [1100, 100]), seasons=[])
    width = (out.upper - out.lower)[:, 0, 0]
    assert width[1130:].mean() > 3.5 * width[1000:1100].mean()


def test_intervals_are_wide_only_at_the_noisy_time_of_day():
    is_day = np.arange(2400) % 24 < 12
    out = run(sine(2400) + noise(2400) * np.where(is_day, 3, 0.3))
    width = (out.upper - out.lower)[1200:-12, 0, 11]
    assert width[is_day[1212:]].mean() > 3 * width[~is_day[1212:]].mean()
