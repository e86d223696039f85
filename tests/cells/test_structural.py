"""The cell for weekly to yearly series."""

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from statsmodels.tsa.api import ARIMA, ArmaProcess

from stream_gnm import Engine
from stream_gnm.cells.structural_bank import levinson
from tests.engine.runs import ahead, noise, rms, run

MONTHS = np.arange("1990-01", "2027-01", dtype="datetime64[M]")


def sales(count, seed=0):
    """Growth and a season that multiply."""
    season = np.resize(0.15 * noise(12, seed + 100), count)
    walk = np.cumsum(0.008 + 0.01 * noise(count, seed))
    return 100 * np.exp(walk + season + 0.02 * noise(count, seed + 200))


def forecasts(values, times=MONTHS):
    engine = Engine(cells=["structural"], horizon=12, keep_cells=True)
    return engine.update("s", times[: len(values)], values).cell_mean[:, 0]


def test_levinson_solves_the_normal_equations_at_every_order():
    process = ArmaProcess.from_coeffs([0.6, -0.2], [0.7])
    gamma, coefficients, variances = process.acovf(40), np.zeros((40, 40, 1)), np.zeros((40, 1))
    levinson(gamma[:, None], coefficients, variances)
    for order in (1, 5, 39):
        phi = solve_toeplitz(gamma[:order], gamma[1 : order + 1])
        np.testing.assert_allclose(coefficients[order, :order, 0], phi, atol=1e-9)
    assert variances[-1, 0] == pytest.approx(1.0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_it_comes_near_the_airline_model_on_series_that_suit_that_model():
    ratios = []
    for seed in range(8):
        values = sales(120, seed)
        airline = ARIMA(np.log(values[:60]), order=(0, 1, 1), seasonal_order=(0, 1, 1, 12))
        fitted = airline.fit().apply(np.log(values))
        theirs = np.exp([fitted.predict(t + 1, t + 12, dynamic=0) for t in range(60, 108)])
        future = ahead(values, 12)[60:108]
        ratios.append(rms(forecasts(values)[60:108] - future) / rms(theirs - future))
    assert np.mean(ratios) < 1.1


@pytest.mark.parametrize(
    ("times", "period"),
    [(MONTHS[::3], 4), (np.datetime64("2020-01-06") + 7 * np.arange(260), 365.25 / 7)],
)
def test_it_finds_the_year_at_other_slow_steps(times, period):
    year = 50 + 10 * np.sin(2 * np.pi * np.arange(len(times)) / period)
    errors = forecasts(year + noise(len(times)), times) - ahead(year, 12)
    assert rms(errors[-50:]) < 1.2


def test_an_outlier_is_not_followed_and_a_shift_is():
    values = 100 + noise(100)
    spiked, shifted = values.copy(), values.copy()
    spiked[70] += 25
    shifted[70:] += 25
    assert abs(forecasts(spiked)[70:] - 100).max() < 4
    assert abs(forecasts(shifted)[72:] - 125).max() < 5


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_it_follows_a_change_of_unit(factor):
    values = sales(80)
    np.testing.assert_allclose(forecasts(values * factor) / factor, forecasts(values), rtol=1e-3)


@pytest.mark.parametrize("values", [sales(80) - 150, np.r_[np.zeros(30), sales(50)], np.ones(80)])
def test_it_needs_neither_a_logarithm_nor_a_change(values):
    future = ahead(values, 12)[60:]
    assert rms(forecasts(values)[60:] - future) <= 0.6 * rms(values[60:, None] - future)


def test_batches_gaps_and_a_restore_give_the_same_bits(tmp_path):
    present = np.setdiff1d(np.arange(90), [40, 41, 66])
    times, values = MONTHS[present], sales(90)[present]
    engine, pieces = Engine(cells=["structural"], horizon=12, keep_cells=True), []
    for part in np.array_split(np.arange(len(present)), 7):
        pieces.append(engine.update("s", times[part], values[part]).cell_mean[:, 0])
        engine.save(tmp_path / "saved")
        engine = Engine.load(tmp_path / "saved")
    np.testing.assert_array_equal(np.concatenate(pieces), forecasts(values, times))


def test_at_a_fast_step_it_forecasts_the_last_value():
    values = noise(100).cumsum() + 50
    out = run(values, cells=["structural"], horizon=3)
    np.testing.assert_array_equal(out.cell_mean[:, 0], np.tile(values, (3, 1)).T)


def test_a_season_may_multiply_a_value_a_hundredfold():
    months = np.arange("2015-01", "2027-01", dtype="datetime64[M]")
    truth = 50 * np.tile(np.geomspace(1, 150, 12), 12)
    values = truth * np.exp(0.03 * np.random.default_rng(0).normal(size=144))
    out = Engine(cells=["structural"], horizon=11).update("s", months[:133], values[:133])
    np.testing.assert_allclose(out.mean[-1], truth[133:], rtol=0.15)
