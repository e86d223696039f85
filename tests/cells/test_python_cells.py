import pickle
import tomllib
from pathlib import Path

import numpy as np
import pytest
from river import linear_model, preprocessing, time_series
from river.forest import ARFRegressor
from statsmodels.tsa import api as tsa
from statsmodels.tsa.forecasting.theta import ThetaModel

from stream_gnm import Engine, check_cell
from stream_gnm.cells.adapters import adapt
from stream_gnm.cells.refit import RefitCell
from stream_gnm.core.errors import UserError

pytestmark = pytest.mark.slow

STEPS = np.arange(200)
TIMES = np.datetime64("2024-01-01T00") + STEPS
VALUES = 50 + 10 * np.sin(2 * np.pi * STEPS / 12) + np.random.default_rng(0).normal(0, 0.3, 200)


def run(engine, steps, name="a", values=VALUES):
    return engine.update(name, TIMES[steps], values[steps]).cell_mean[:, 0]


def engine_of(*cells):
    return Engine(horizon=3, step="1h", seasons=[12], cells=cells, keep_cells=True)


class Smoother(RefitCell):
    """Remembers every value it was ever given, so any slip in the replay shows."""

    refit_every, fits = 50, 0

    def fit(self, history, season):
        self.fits += 1
        return history.mean()

    def update(self, model, history):
        if history[-1] > 60.2:
            raise ArithmeticError("too high")
        return 0.9 * model + 0.1 * history[-1]

    def forecast(self, model, history, horizon):
        return np.full(horizon, model)


def test_a_restore_at_any_step_gives_the_same_bits_despite_late_readings_and_faults():
    order = np.argsort(STEPS + 9 * (STEPS % 7 == 3), kind="stable")
    order = order[(order < 90) | (order > 110)]
    cell = Smoother()
    expected = run(engine_of(cell), order)
    assert cell.fits < 12
    assert np.isnan(expected[20:]).any()
    assert np.isfinite(expected[20:]).any()

    engine, found = engine_of(Smoother()), []
    for step in order:
        found.append(run(engine, [step]))
        engine.restore("a", engine.export("a"))
    np.testing.assert_array_equal(np.concatenate(found), expected)


def test_a_model_that_raises_spoils_nothing_and_is_logged_once(caplog):
    out = engine_of(Smoother(), "arima").update("a", TIMES, VALUES)
    assert np.isfinite(out.mean).all()
    assert caplog.text.count("too high") == 1


def test_engines_may_share_a_cell():
    cell = Smoother()
    first, second = engine_of(cell), engine_of(cell)
    found = []
    for steps in np.split(STEPS, 20):
        found.append(run(first, steps))
        run(second, steps, values=VALUES / 2)
    np.testing.assert_array_equal(np.concatenate(found), run(engine_of(Smoother()), STEPS))


def test_a_saved_file_names_no_code(tmp_path):
    table = {"model": "river.time_series.SNARIMAX", "params": {"p": 2, "d": 0, "q": 0}}
    engine = engine_of(table)
    run(engine, STEPS[:100])
    engine.save(tmp_path / "saved")
    with pytest.raises(UserError, match="cells="):
        Engine.load(tmp_path / "saved")
    copies = [Engine.load(tmp_path / "saved", cells=[table]), pickle.loads(pickle.dumps(engine))]
    expected = run(engine, STEPS[100:])
    for copy in copies:
        np.testing.assert_array_equal(run(copy, STEPS[100:]), expected)


@pytest.mark.parametrize(
    "model",
    [
        time_series.SNARIMAX(2, 1, 1),
        preprocessing.StandardScaler() | linear_model.LinearRegression(),
        {"model": tsa.AutoReg, "params": {"lags": 2}},
    ],
    ids=["forecaster", "regressor", "statsmodels"],
)
def test_adapters_conform(model):
    check_cell(model, steps=60)


def test_a_river_forecaster_gives_rivers_own_numbers():
    model = time_series.HoltWinters(0.3, 0.1, 0.4, seasonality=12)
    found = run(engine_of({"model": model, "standardise": False}), STEPS)
    for value in VALUES:
        model.learn_one(value)
    np.testing.assert_allclose(found[-1], model.forecast(3), rtol=1e-5)


def test_an_unseeded_model_is_given_a_seed():
    model = preprocessing.StandardScaler() | ARFRegressor(n_models=2, grace_period=5)
    np.testing.assert_array_equal(*(run(engine_of(model), STEPS[:50]) for _ in range(2)))


SEASONAL = {"seasonal": "add", "seasonal_periods": "season"}


@pytest.mark.parametrize(
    "table",
    [
        {"model": tsa.ARIMA, "params": {"order": (4, 0, 0)}},
        {
            "model": tsa.SARIMAX,
            "params": {"order": (0, 0, 0), "seasonal_order": (0, 1, 0, "season")},
        },
        {"model": tsa.ExponentialSmoothing, "params": SEASONAL},
        {"model": tsa.ExponentialSmoothing, "params": SEASONAL | {"seasonal": "mul"}},
        {"model": tsa.ETSModel, "params": SEASONAL},
        {"model": ThetaModel, "params": {"period": "season"}},
        {"model": lambda history: tsa.AutoReg(history, 6)},
        {"model": "sklearn.linear_model.Ridge"},
    ],
    ids=lambda table: getattr(table["model"], "__name__", "sklearn"),
)
def test_models_keep_in_step_between_refits(table):
    cell = adapt(table | {"min_history": 100, "refit_every": 2048})
    found = run(engine_of(cell), STEPS[:108])[-8:]
    truth = 50 + 10 * np.sin(2 * np.pi * (STEPS[100:108, None] + [1, 2, 3]) / 12)
    assert not cell.faults
    assert np.abs(found - truth).mean() < 1.2


def test_the_papers_configuration_forecasts():
    settings = tomllib.loads((Path(__file__).parents[2] / "configs/paper.toml").read_text())
    cells = [table | {"min_history": 60} for table in settings.pop("cells")]
    engine = Engine(horizon=3, seasons=[12], cells=cells, keep_cells=True, **settings)
    out = engine.update("a", TIMES[:62], VALUES[:62])
    assert engine.cells == ("arima", "holt_winters", "svr", "rnn", "lstm")
    assert np.abs(out.cell_mean[-1] - VALUES[62:65]).max() < 3


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "x"}, "needs a `model`"),
        ({"model": "no_such_package.Model"}, "cannot import"),
        ({"model": "math.sqrt"}, "not a class"),
        ({"model": "fractions.Fraction"}, "cannot be a cell"),
        ({"model": "river.linear_model.PARegressor", "params": {"c": 1}}, "unexpected keyword"),
        ({"model": "river.linear_model.PARegressor", "windw": 9}, "no option 'windw'"),
        ({"model": tsa.ARIMA, "params": {"ordr": 1}}, "ordr"),
        ({"model": tsa.ARIMA, "window": 5000}, "from 1 to 2048"),
        (tsa.ARIMA(VALUES), "give the class"),
    ],
)
def test_a_wrong_entry_is_refused_at_once(entry, message):
    with pytest.raises(UserError, match=message):
        engine_of(entry)
