"""The cell that averages similar cycles."""

import numpy as np

from tests.engine.runs import ahead, noise, rms, run

HOURS = np.arange(24)
DAYLIGHT = np.maximum(np.sin((HOURS - 6) * np.pi / 12), 0)


def forecasts(values, period=24, horizon=24):
    return run(values, cells=["cycles"], seasons=[period], horizon=horizon).mean


def test_it_repeats_an_exact_cycle_from_the_second_and_past_its_own_length():
    values = np.resize([3.0, 1, 4, 1, 5, 9, 2, 6], 120)
    np.testing.assert_allclose(forecasts(values, 8, 70)[18:40], ahead(values, 70)[18:40], atol=1e-4)


def test_it_finds_the_week_among_the_days():
    week = np.outer([1, 1, 1, 1, 1, 0.3, 0.2], 100 * DAYLIGHT).ravel()
    values = np.resize(week, 168 * 6) + 10 + noise(168 * 6)
    assert rms((forecasts(values) - ahead(values, 24))[-336:]) < 0.15 * rms(
        values[24:] - values[:-24]
    )


def test_a_dull_morning_scales_the_day_and_leaves_the_night_at_zero():
    brightness = np.r_[np.random.default_rng(0).uniform(60, 100, 40), 30]
    values = np.outer(brightness, DAYLIGHT).ravel()
    at_nine = forecasts(values, horizon=14)[-15]
    assert abs(at_nine[2] - 30) < 15
    assert at_nine[-3:].max() < 3


def test_a_skewed_load_is_forecast_by_its_mean():
    values = np.resize(1 + DAYLIGHT, 3000) * np.exp(noise(3000))
    assert 0.9 < forecasts(values)[1500:].mean() / values[1500:].mean() < 1.1


def test_a_long_horizon_reads_nothing_past_the_present():
    values = np.resize(10 * DAYLIGHT, 300) + noise(300)
    changed = np.r_[values[:200], values[200:] + 5]
    np.testing.assert_array_equal(*(forecasts(v, horizon=100)[:200] for v in (values, changed)))


def test_a_leap_in_size_is_not_multiplied():
    values = np.resize(1 + DAYLIGHT, 500) + 0.1 * noise(500)
    values[300:] *= 3e5
    assert forecasts(values).max() < 2 * values.max()
