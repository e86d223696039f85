import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine
from stream_gnm.seasons import jumps, timetable
from tests.engine.runs import START, noise, rms, run
from tests.seasons.shapes import clock, errors_by_day, office

pytestmark = pytest.mark.slow


def errors(truth, step_seconds):
    values = truth + 2 * noise(len(truth))
    return errors_by_day(values, truth, step_seconds, cells=["level"])


@pytest.mark.parametrize("step_seconds", [10, 60, 300])
def test_a_working_week_is_right_to_the_step_from_its_second_round(step_seconds):
    assert np.abs(errors(office(15, step_seconds), step_seconds)[8:]).max() < 10


@pytest.mark.parametrize("step_seconds", [15, 60])
def test_a_short_nightly_job_on_a_smooth_day_is_forecast(step_seconds):
    _, minute = clock(7, step_seconds)
    truth = 10 * np.sin(minute * np.pi / 720) - 40 * ((minute >= 127) & (minute < 131))
    assert np.abs(errors(truth, step_seconds)[4:]).max() < 10


def test_a_weekly_job_is_forecast_after_two_runs():
    day, minute = clock(21, 60)
    truth = 10 + 40.0 * ((minute >= 127) & (minute < 139) & (day % 7 == 2))
    assert np.abs(errors(truth, 60)[14:]).max() < 10


def test_a_saturday_may_close_early():
    day, minute = clock(22, 60)
    truth = office(22, 60, off=[6]) - 60 * ((day % 7 == 5) & (minute > 780) & (minute < 1080))
    assert np.abs(errors(truth, 60)[15:]).max() < 10


def test_a_job_that_moves_leaves_nothing_at_its_old_time():
    day, minute = clock(30, 60)
    truth = 10 + 40.0 * (np.abs(minute - np.where(day < 12, 130, 400)) < 10)
    assert np.abs(errors(truth, 60)[17:]).max() < 10


@pytest.mark.parametrize("step_seconds", [30, 60])
def test_the_echo_expects_the_edges_of_the_day_that_comes(step_seconds):
    truth = office(15, step_seconds)
    by_day = errors_by_day(truth + 2 * noise(len(truth)), truth, step_seconds, cells=["echo"])
    assert np.abs(by_day[8:]).max() < 15


def test_edges_follow_the_local_clock():
    times = pd.date_range("2027-03-08", "2027-04-02", freq="min", tz="Europe/Amsterdam")
    truth = 20 + 60.0 * ((times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 17))
    engine = Engine(timezone="Europe/Amsterdam", cells=["level"])
    mean = engine.update("s", times, truth + 2 * noise(len(truth))).mean[:-20, -1]
    assert np.abs(mean - truth[20:])[-6 * 1440 :].max() < 10


def test_edges_do_not_depend_on_the_batching():
    values = office(9, 60) + noise(9 * 1440)
    times, engine = START + 60 * np.arange(len(values)), Engine(cells=["level"], step="1m")
    parts = [engine.update("s", times[i : i + 97], values[i : i + 97]) for i in range(0, 12960, 97)]
    whole = Engine(cells=["level"], step="1m").update("s", times, values)
    assert np.array_equal(np.concatenate([part.mean for part in parts]), whole.mean)


def test_a_holiday_keeps_no_edges_and_spoils_none():
    truth = office(25, 60, holidays=[16])
    by_day = errors(truth, 60)
    assert rms(by_day[16, 660:]) < 2
    assert np.abs(by_day[17:]).max() < 10


def test_jumps_at_random_times_seldom_make_an_edge():
    with_edges = 0
    for seed in range(50):
        log, random = np.zeros(1, jumps.JUMPS)[0], np.random.default_rng(seed)
        log["last"], log["widths"] = 30_000, 1
        log["ages"] = random.integers(1, 30_000, jumps.LOGGED)
        log["sizes"] = random.choice([-1, 1], jumps.LOGGED)
        with_edges += bool(timetable.draw_up(log, 1440, True, 31_000).edges)
    assert with_edges <= 2


def test_bursts_within_one_day_make_no_day():
    values = noise(4000) + 50 * np.isin(np.arange(4000), [1000, 1030, 1060, 1090])
    assert 86400 not in run(values, 1, cells=["level"]).seasons
