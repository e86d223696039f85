"""The cells against statsmodels, scikit-learn and torch."""

import numpy as np
import pytest
from sklearn.svm import SVR
from statsmodels.tsa.api import ARIMA, ArmaProcess, ExponentialSmoothing

from stream_gnm.cells.arima import Arima
from stream_gnm.cells.contract import PATHS, ROW, Block
from stream_gnm.cells.holt_winters import HoltWinters
from stream_gnm.cells.recurrent import Lstm, Rnn
from stream_gnm.core.weights import read_weights
from stream_gnm.training.recurrent_examples import Recorder
from tests.engine.runs import noise, rms, run, sine

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def arima_series(ar, d, ma, count, seed=0):
    process = ArmaProcess.from_coeffs(ar, ma)
    values = process.generate_sample(count, distrvs=lambda size: noise(size, seed))
    return values.cumsum() if d else values - values[0]


@pytest.mark.parametrize(
    ("ar", "d", "ma"), [([0.6, -0.2], 0, [0.4]), ([0.5], 1, [-0.3, 0.2]), ([0.3, 0.2, 0.1], 1, [])]
)
def test_arima_with_fixed_coefficients_agrees_with_statsmodels(ar, d, ma):
    values = arima_series(ar, d, ma, 300)
    ours = run(values, cells=[Arima(ar, ma, d)], seasons=[], horizon=10).cell_mean[-1, 0]
    theirs = ARIMA(values, order=(len(ar), d, len(ma)), trend="n").filter([*ar, *ma, 1.0])
    np.testing.assert_allclose(ours, theirs.forecast(10), atol=1e-6)


@pytest.mark.parametrize(
    ("ar", "d", "ma"), [([0.7, -0.3], 0, [0.5]), ([], 1, [-0.7]), ([0.6], 1, [0.4])]
)
def test_arima_fits_itself_about_as_well_as_statsmodels(ar, d, ma):
    values, half = arima_series(ar, d, ma, 3000, seed=1), 1500
    ours = run(values, cells=["arima"], seasons=[], horizon=1).mean[half - 1 : -1, 0]
    fitted = ARIMA(values[:half], order=(len(ar), d, len(ma))).fit()
    theirs = fitted.apply(values).predict(half)
    assert rms(ours - values[half:]) < 1.05 * rms(theirs - values[half:])


def test_arima_differences_a_random_walk_and_not_a_level():
    def pull_to_mean(values):
        forecast = run(values, cells=["arima"], seasons=[], horizon=30).mean[1000:, -1]
        return np.polyfit(values[1000:], forecast, 1)[0]

    assert pull_to_mean(noise(2000).cumsum()) > 0.9
    assert abs(pull_to_mean(arima_series([0.8], 0, [], 2000))) < 0.2


def test_holt_winters_with_fixed_constants_agrees_with_statsmodels():
    alpha, beta, gamma, phi, period, horizon = 0.4, 0.1, 0.2, 0.9, 12, 11
    values = sine(200, period) + 0.1 * np.arange(200) + noise(200)
    # The cell alone, with no profile from the engine under its season.
    rows = np.zeros(len(values), ROW)
    rows["value"], rows["advance"], rows["periods"][:, 0] = values, 1, period
    rows["clock"], rows["seen"] = np.arange(200), np.arange(200) + 1
    block = Block(rows, np.zeros((200, PATHS, 1 + horizon)), *[None] * 6)
    cell, ours = HoltWinters((alpha, alpha * beta, phi), gamma), np.empty((200, horizon))
    cell.step(block, {name: np.zeros(1, kind) for name, kind in cell.layout(None).items()}, ours)

    theirs = ExponentialSmoothing(
        values,
        trend="add",
        damped_trend=True,
        seasonal="add",
        seasonal_periods=period,
        initialization_method="known",
        initial_level=0,
        initial_trend=0,
        initial_seasonal=np.zeros(period),
    ).fit(alpha, beta, gamma, phi, optimized=False)
    np.testing.assert_allclose(ours[:-1, 0], theirs.fittedvalues[1:], atol=1e-4)
    np.testing.assert_allclose(ours[-1], theirs.forecast(horizon), atol=1e-4)


@pytest.mark.parametrize("seed", [0, 1])
def test_svr_comes_near_scikit_learn_on_a_nonlinear_map(seed):
    values, shocks, half = np.zeros(4000), noise(4000, seed), 2500
    for t in range(2, len(values)):
        values[t] = 2 * np.cos(1.2 * values[t - 1]) - 0.3 * values[t - 2] + 0.5 * shocks[t]
    lags = np.lib.stride_tricks.sliding_window_view(values[:-1], 6)
    theirs = SVR().fit(lags[: half - 6], values[6:half]).predict(lags[half - 6 :])
    ours = run(values, cells=["svr", "arima"], seasons=[], horizon=1).cell_mean[half - 1 : -1, :, 0]
    assert rms(ours[:, 0] - values[half:]) < 1.1 * rms(theirs - values[half:])
    assert rms(ours[:, 0] - values[half:]) < 0.8 * rms(ours[:, 1] - values[half:])


@pytest.mark.parametrize("kind", [Rnn, Lstm])
def test_recurrent_kernels_agree_with_torch(kind):
    import torch

    from stream_gnm.training.recurrent_networks import RecurrentNetwork

    knots = np.array([1, 2, 4, 8, 16, 20])
    recorder, values = Recorder(knots), sine(400) + noise(400).cumsum()
    ours = run(values, cells=[kind(readout_rate=0.0), recorder]).cell_mean[:, 0, knots - 1]
    recorded = recorder.take()
    fresh_start = np.flatnonzero(recorded[0]["seen"] == 1)[-1]
    rows, context, terms, baseline, ours = (part[fresh_start:] for part in (*recorded, ours))
    network = RecurrentNetwork(kind.name)
    network.start_from(read_weights(None))
    with torch.no_grad():
        added = network(torch.from_numpy(context)[None], torch.from_numpy(terms)[None], knots)[0]
    theirs = baseline + rows["spread"][:, None] * added.numpy()
    np.testing.assert_allclose(ours[30:], theirs[30:], atol=5e-3)


def test_a_series_read_out_learns_what_the_shared_weights_cannot():
    values = arima_series([-0.9], 0, [], 4000)
    cells = [Lstm(), type("Frozen", (Lstm,), {})(readout_rate=0.0)]
    cells[1].name = "frozen"
    errors = run(values, cells=cells, seasons=[], horizon=1).cell_mean[2000:-1, :, 0].T
    learning, frozen = (rms(each - values[2001:]) for each in errors)
    assert learning < frozen
