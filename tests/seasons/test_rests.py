import numpy as np
import pytest

from stream_gnm.core.rows import ROW
from stream_gnm.seasons import rests
from tests.engine.runs import ahead, noise, run
from tests.seasons.shapes import FEW_CELLS, clock


def solar(days, step_seconds=900, drift=0.0):
    """Its day lengthens by `drift` minutes at each end."""
    day, minute = clock(days, step_seconds)
    height = np.cos(np.clip((minute - 720) / (360 + drift * day), -2, 2) * np.pi / 2)
    return np.round(
        np.maximum(height, 0) * 4000 * np.random.default_rng(0).uniform(0.2, 1, days)[day]
    )


def figures(values, step_seconds, horizon):
    """The mean, median, lower and upper bound."""
    out = run(values, step_seconds, horizon=horizon, cells=FEW_CELLS)
    return np.stack([out.mean, out.median, out.lower[:, 0], out.upper[:, 0]])


def is_night(days, step_seconds, horizon):
    return np.abs(ahead(clock(days, step_seconds)[1], horizon) - 720) > 480


@pytest.mark.parametrize(
    ("step_seconds", "rest", "sign"), [(900, 0, 1), (3600, 7.5, -1), (300, 0, 1)]
)
def test_a_night_stays_at_its_value(step_seconds, rest, sign):
    day = 86400 // step_seconds
    forecasts = figures(rest + sign * solar(14, step_seconds), step_seconds, day)
    assert (forecasts[:, 10 * day :][:, is_night(14, step_seconds, day)[10 * day :]] == rest).all()


def test_a_dawn_that_drifts_is_followed():
    values = solar(50, drift=2)
    upper, truth = figures(values, 900, 96)[3, 960:], ahead(values, 96)[960:]
    assert (upper[is_night(50, 900, 96)[960:]] == 0).all()
    assert np.mean(upper[truth > 0] == 0) < 0.01


def test_a_noisy_night_keeps_to_its_noise():
    values = solar(20) - 3 + 0.3 * noise(20 * 96)
    at_night = figures(values, 900, 96)[:, 960:][:, is_night(20, 900, 96)[960:]]
    assert np.abs(at_night + 3).max() < 2


def test_a_shop_is_closed_at_night_and_on_sundays():
    day, minute = clock(35, 3600)
    is_open = (day % 7 < 6) & (minute >= 540) & (minute < 1080)
    upper = figures(np.random.default_rng(0).poisson(30 * is_open), 3600, 24)[3, 21 * 24 :]
    will_be_open = ahead(is_open, 24)[21 * 24 :]
    assert (upper[will_be_open == 0] == 0).all()
    assert (upper[will_be_open == 1] > 0).all()


def test_a_closed_weekday_of_daily_data_stays_zero():
    is_open = np.arange(280) % 7 != 3
    upper = figures(is_open * (100 + 10 * noise(280)), 86400, 7)[3, 200:]
    assert (upper[ahead(is_open, 7)[200:] == 0] == 0).all()


def test_a_reading_that_disagrees_lets_go_at_once():
    values = solar(21)
    values[20 * 96 + 4 :] = 500
    upper = figures(values, 900, 4)[3]
    assert (upper[20 * 96 + 3] == 0).all()
    assert (upper[20 * 96 + 4 :] > 0).all()


@pytest.mark.parametrize("rate", [0.005, 0.02, 0.2, 1.0])
def test_the_zeros_of_a_sparse_count_are_no_rest(rate):
    rows, path = np.zeros(20_000, ROW), np.ones((20_000, 1, 24))
    rows["reading"] = np.random.default_rng(0).poisson(rate, len(rows))
    rows["clock"], rows["high"], rows["periods"] = np.arange(len(rows)), 5, (24, 0, 0)
    rests._step(rows, np.zeros(1, rests.REST), (path,) * 4)
    assert np.mean(path == 0) < 0.001
