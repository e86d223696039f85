import numpy as np
import pytest
from scipy.signal import lfilter

from tests.engine.runs import ahead, noise, rms, run, sine


def seasons(values, step_seconds=3600, **settings):
    found = run(values, step_seconds, cells=["level"], horizon=1, **settings).seasons[-1]
    return found[found > 0].tolist()


def working_week(weeks, day):
    steps = np.arange(int(weeks * 7 * day))
    return sine(len(steps), day) - 8 * (steps // day % 7 > 4) + 2 * noise(len(steps))


@pytest.mark.parametrize("step_seconds", [10, 60, 300, 900, 3600])
def test_a_day_and_a_week_are_found_at_any_step(step_seconds):
    day = 86400 // step_seconds
    assert seasons(working_week(3, day), step_seconds) == [day, 7 * day]


@pytest.mark.parametrize(("days", "year"), [(1, 365.25), (7, 365.25 / 7)])
def test_a_year_is_found_in_daily_and_weekly_data(days, year):
    count = int(4 * year)
    assert seasons(sine(count, year) + 2 * noise(count), days * 86400) == pytest.approx([year])


@pytest.mark.parametrize("period", [7, 12.42, 37.3, 60, 250])
def test_a_period_that_no_calendar_suggests_is_found(period):
    assert seasons(sine(3000, period) + noise(3000), 1) == pytest.approx([period], rel=0.005)


def test_a_job_on_a_schedule_is_found_beside_the_day():
    values = sine(3000, 288) + 6 * (np.arange(3000) % 12 == 0) + noise(3000)
    assert seasons(values, 300) == [12, 288]


@pytest.mark.parametrize("memory", [0.0, 0.9, 1.0])
def test_noise_seldom_has_a_season(memory):
    found = [seasons(lfilter([1], [1, -memory], noise(1500, seed))) for seed in range(20)]
    assert sum(map(bool, found)) <= 2


def test_a_season_appears_and_dies():
    values = noise(6000) + sine(6000) * np.repeat([0, 1, 0], 2000)
    found = run(values, cells=["level"]).seasons[[1999, 3400, 5999], 0]
    assert found.tolist() == [0, 24, 0]


def test_the_setting_fixes_the_seasons():
    values = sine(500) + noise(500)
    assert seasons(values, seasons=[]) == []
    assert seasons(values, seasons=[50, 7.5]) == [7.5, 50]


@pytest.mark.parametrize("period", [24, 96])
@pytest.mark.parametrize("cycles", [2, 3, 5])
def test_a_short_history_is_no_worse_than_the_seasonal_naive_forecast(period, cycles):
    ours, naive = [], []
    for seed in range(20):
        count = (cycles + 1) * period
        values = 50 + np.roll(sine(count, period) + sine(count, period / 3) / 2, seed)
        values += noise(count, seed)
        forecast = run(values[:-period], 86400 // period, horizon=period).mean[-1]
        ours.append(forecast - values[-period:])
        naive.append(values[-2 * period : -period] - values[-period:])
    assert rms(ours) < rms(naive)


def test_a_season_longer_than_the_recent_history_is_forecast():
    truth = sine(30_000, 8640)
    out = run(truth + noise(30_000), 10, horizon=200, cells=["level"])
    assert rms((out.mean - ahead(truth, 200))[26_000:, -1]) < 0.5
