import numpy as np
import pytest

from stream_gnm import Cell
from stream_gnm.cells import DEFAULT
from stream_gnm.core.errors import UserError
from tests.engine.runs import ahead, noise, rms, run, sine


class Says(Cell):
    def __init__(self, name, forecast):
        self.name, self.forecast = name, forecast

    def step(self, block, state, out):
        out[:] = self.forecast


def paper(forecasts, **constants):
    names = ["arima", "holt_winters", "svr", "rnn", "lstm"]
    cells = [Says(name, forecast) for name, forecast in zip(names, forecasts, strict=True)]
    out = run([1.0], cells=cells, gate="paper", paper=constants, horizon=1)
    return out.weights[0], out.mean[0, 0]


def test_paper_gate_agrees_with_numbers_worked_by_hand():
    # The median is 3, so with ε = 1 the reciprocals are 1/3, 1/2, 1, 1/2, 1/3 and sum to 8/3.
    # The LSTM's 1/8 becomes 3/16, and the rest share 13/16 as 2 : 3 : 6 : 3.
    weights, mean = paper([1, 2, 3, 4, 5], epsilon=1.0)
    np.testing.assert_allclose(weights, np.array([26, 39, 78, 39, 42]) / 224)
    assert mean == pytest.approx(704 / 224)


def test_paper_gate_caps_the_lstm_so_that_no_weight_is_negative():
    weights, mean = paper([1, 2, 4, 5, 3])
    assert (weights.tolist(), mean) == ([0, 0, 0, 0, 1], 3)


def test_paper_gate_multiplies_by_the_priors():
    weights, _ = paper([1, 2, 3, 4, 5], epsilon=1.0, alpha=1.0, priors={"arima": 5.0})
    np.testing.assert_allclose(weights, np.array([10, 3, 6, 3, 2]) / 24)


@pytest.mark.parametrize("gate", ["adaptive", "paper"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_a_cell_that_is_not_finite_gets_no_weight_and_spoils_nothing(gate, bad):
    values = sine(300) + noise(300)
    out = run(values, cells=["arima", "level", Says("bad", bad)], gate=gate)
    assert not out.weights[:, 2].any()
    np.testing.assert_allclose(out.weights.sum(axis=1), 1)
    assert rms((out.mean - ahead(values, 20))[150:]) < 1.5


@pytest.mark.parametrize("gate", ["adaptive", "paper"])
def test_with_no_cell_ready_the_forecast_is_the_last_value(gate):
    out = run([4.0, 5.0], cells=[Says("never", np.nan)], gate=gate, horizon=2)
    assert out.mean.tolist() == [[4, 4], [5, 5]]


@pytest.mark.parametrize(("gate", "correction"), [("adaptive", 0.15), ("paper", 1e-9)])
def test_the_published_weights_give_the_published_forecast(gate, correction):
    out = run(50 + sine(400) + noise(400), gate=gate)
    blend = (out.weights * np.nan_to_num(out.cell_mean[:, :, 0])).sum(axis=1)
    assert rms((blend - out.mean[:, 0])[100:]) < correction


def test_a_lone_cell_is_published_as_it_is():
    out = run(50 + np.exp(noise(400)), cells=["arima"])
    np.testing.assert_allclose(out.mean[5:], out.cell_mean[5:, 0], rtol=1e-6)


@pytest.mark.parametrize("miss", [30, 1e4, 1e20])
def test_a_wild_cell_of_ones_own_does_no_harm(miss):
    values = sine(600) + noise(600)
    plain, spoilt = (run(values, cells=[*DEFAULT, *own]) for own in ([], [Says("wild", miss)]))
    errors = [rms((out.mean - ahead(values, 20))[100:]) for out in (plain, spoilt)]
    assert errors[1] < 1.05 * errors[0]
    assert (spoilt.upper - spoilt.lower)[100:].mean() < 1.1 * (plain.upper - plain.lower)[
        100:
    ].mean()


class Knows(Cell):
    name = "knows"

    def __init__(self, truth):
        self.truth = truth

    def step(self, block, state, out):
        out[: len(block.rows)] = self.truth[block.rows["position"]]


@pytest.mark.parametrize("others", [0, 10])
def test_a_good_cell_of_ones_own_takes_over(others):
    curve = 5 * noise(820, seed=1).cumsum()
    truth, values = ahead(curve, 20), curve[:800] + noise(800)
    rest = [Says(f"other {number}", number) for number in range(others)]
    out = run(values, cells=[*DEFAULT, Knows(truth), *rest])
    assert rms((out.mean - truth[:800])[200:]) < 1.0


def test_adaptive_gate_trusts_a_different_cell_at_each_horizon():
    near, far = np.array([0.0, 0, 9, 9]), np.array([9.0, 9, 0, 0])
    out = run(noise(600), cells=[Says("near", near), Says("far", far)], horizon=4)
    assert out.weights[-1, 0] > 0.95
    assert abs(out.mean[-1, [0, 1, 3]]).max() < 0.5


def test_adaptive_gate_changes_its_mind_when_the_series_does():
    values = np.append(noise(1000), 6 + noise(300))
    out = run(values, cells=[Says("low", 0.0), Says("high", 6.0)], horizon=1)
    assert out.weights[999, 0] > 0.95
    assert out.weights[1050:1150, 1].mean() > 0.8
    assert out.weights[-1, 1] > 0.95


def test_a_prior_for_no_cell_is_refused():
    with pytest.raises(UserError, match="did you mean 'lstm'"):
        paper([1, 2, 3, 4, 5], priors={"lsmt": 2})
