import copy
import pickle

import numpy as np
import pytest
from river import evaluate, metrics, time_series

from stream_gnm import Engine, Forecaster
from stream_gnm.core.errors import UserError
from tests.engine.feeds import feed, wave

VALUES = wave(500)


def taught(**settings):
    model = Forecaster(**settings)
    for value in VALUES:
        model.learn_one(value)
    return model


def test_it_forecasts_what_the_engine_does():
    values = VALUES.copy()
    values[[0, 100, 101]] = np.nan
    model = Forecaster(step="1m")
    for value in values:
        model.learn_one(value)
    assert model.forecast(20) == feed(Engine(step="1m"), values).mean[-1].tolist()


def test_river_can_evaluate_it():
    def error(model):
        dataset = [({}, value) for value in wave(600)]
        scores = evaluate.evaluate(dataset, model, metrics.MAE(), horizon=12)
        return np.mean(scores.get())

    assert isinstance(Forecaster(), time_series.base.Forecaster)
    assert error(Forecaster()) < error(time_series.SNARIMAX(2, 1, 1)) / 2


def test_a_clone_has_the_settings_and_a_copy_the_learning_too():
    model = taught(horizon=5, step="1h", gate="paper")
    clone = model.clone()
    assert (clone.horizon, clone.step, clone.settings) == (5, "1h", {"gate": "paper"})
    assert clone.forecast(2) == [0, 0]
    assert "Forecaster" in repr(model)
    twins = [model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    assert len({tuple(twin.forecast(5)) for twin in twins}) == 1
    for twin in twins:
        twin.learn_one(50)
    assert len({tuple(twin.forecast(5)) for twin in twins}) == 1


def test_it_forecasts_past_its_horizon_without_learning_from_that():
    model, untouched = taught(horizon=10), taught(horizon=10)
    far = model.forecast(45)
    assert far[:3] == model.forecast(3)
    assert np.abs(far - wave(545, noise=0)[500:]).max() < 3
    model.learn_one(50)
    untouched.learn_one(50)
    assert model.forecast(45) == untouched.forecast(45)


def test_a_missing_reading_is_a_step():
    model = taught()
    before = model.forecast(6)
    model.learn_one(None)
    assert model.forecast(5) == before[1:]


def test_settings_of_the_time_grid_are_refused():
    with pytest.raises(UserError, match="no setting 'aggregate'"):
        Forecaster(aggregate="sum")
