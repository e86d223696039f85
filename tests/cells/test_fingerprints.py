import hashlib
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import linear_model, optim, preprocessing, time_series
from river.forest import ARFRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from statsmodels.tsa.api import ARIMA, AutoReg

from stream_gnm.cells import BUILT_IN, build_cell
from stream_gnm.cells.arima import Arima
from stream_gnm.cells.fingerprint import format_1_fingerprint
from stream_gnm.cells.holt_winters import HoltWinters
from stream_gnm.cells.recurrent import Lstm
from stream_gnm.cells.refit import RefitCell
from stream_gnm.core.weights import SHIPPED_WEIGHTS


class Shrink(RefitCell):
    floor, calls = 0.0, 0

    def __init__(self, rate=0.5, **options):
        super().__init__(**options)
        self.rate = rate

    def forecast(self, model, history, horizon):
        self.calls += 1
        return np.full(horizon, max(self.rate * history[-1], self.floor))


def autoregression(lags):
    return lambda history: AutoReg(history, lags)


def different_models():
    scale, normalise = preprocessing.StandardScaler, preprocessing.MinMaxScaler
    return [
        *BUILT_IN,
        *(Arima([0.5], [], 0), Arima([0.5], [], 1), Arima([], [0.5], 0), Arima(d=0)),
        *(HoltWinters((0.5, 0.1, 0.9)), HoltWinters((0.5, 0.1, 0.8)), HoltWinters(gamma=0.1)),
        Lstm(readout_rate=0.1),
        {"model": Arima, "version": 2},
        *(Shrink(), Shrink(0.6), Shrink(window=99), Shrink(version=2)),
        *({"model": Shrink, "floor": floor} for floor in (1.0, 2.0)),
        *(time_series.SNARIMAX(p, 0, 0) for p in (1, 2)),
        *(linear_model.LinearRegression(optim.SGD(rate)) for rate in (0.1, 0.2)),
        scale() | normalise() | linear_model.PARegressor(),
        normalise() | scale() | linear_model.PARegressor(),
        *(ARFRegressor(n_models=count) for count in (2, 3)),
        *(Ridge(), Ridge(2.0), {"model": Ridge, "lags": 4}, {"model": Ridge, "version": 2}),
        *(make_pipeline(FunctionTransformer(f), Ridge()) for f in (np.tanh, np.sin)),
        *(DecisionTreeRegressor(random_state=np.random.RandomState(seed)) for seed in (0, 1)),
        *({"model": ARIMA, "params": {"order": (p, 0, 0)}} for p in (1, 2)),
        {"model": ARIMA, "params": {"order": (1, 0, 0)}, "fit": {"method": "burg"}},
        *(autoregression(2), autoregression(3), lambda history: AutoReg(history, 4)),
        lambda history: AutoReg(history, 5, trend="c" if "c" in {"c", "n", "t"} else "n"),
        *(partial(AutoReg, lags=lags) for lags in (1, 2)),
    ]


def fingerprints(models):
    return [build_cell(model).fingerprint() for model in models]


def test_different_models_have_different_fingerprints():
    found = fingerprints(different_models())
    assert len(set(found)) == len(found)


def test_torch_layers_differ_by_kind_size_and_training():
    changes = [{}, {"model": "torch.nn.RNN"}, {"params": {"hidden_size": 4}}, {"epochs": 5}]
    tables = [{"model": "torch.nn.GRU", "name": "net"} | change for change in changes]
    assert len(set(fingerprints(tables * 2))) == len(tables)


def test_the_values_of_tables_and_networks_count():
    import torch

    def network(seed):
        torch.manual_seed(seed)
        return torch.nn.Linear(2, 1, bias=False)

    for make in (network, lambda seed: network(seed).weight, lambda x: pd.DataFrame([[x, "a"]])):
        first, again, other = fingerprints(Shrink(make(seed)) for seed in (0, 0, 1))
        assert first == again != other


def test_another_process_finds_the_same_fingerprints():
    script = f"from {__name__} import *; print(*fingerprints(different_models()))"
    found = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "1"},
        text=True,
    )
    assert found.split() == fingerprints(different_models())


def test_weights_count_and_the_name_of_their_file_does_not(tmp_path):
    weights = dict(np.load(SHIPPED_WEIGHTS))
    np.savez(tmp_path / "same.npz", **weights)
    weights["lstm.head"][0, 0] += 1
    np.savez(tmp_path / "tuned.npz", **weights)
    shipped, same, tuned = fingerprints(
        [Lstm(), Lstm(tmp_path / "same.npz"), Lstm(tmp_path / "tuned.npz")]
    )
    assert shipped == same != tuned


def test_a_model_is_the_same_however_it_is_spelt():
    python = {"model": ARIMA, "params": {"order": (1, 0, 0), "trend": "n"}}
    toml = {"model": "statsmodels.tsa.api.ARIMA", "params": {"trend": "n", "order": [1, 0, 0]}}
    assert fingerprints([python, Shrink(window=99), "arima"]) == fingerprints(
        [toml, {"model": Shrink, "window": 99}, {"model": Arima, "name": "arima"}]
    )


@pytest.mark.parametrize("model", [time_series.SNARIMAX(1, 0, 0), Shrink()])
def test_use_leaves_a_fingerprint_alone(model):
    cell, history = build_cell(model), np.arange(30.0)
    before = cell.fingerprint()
    cell.forecast(cell.fit(history, 0), history, 3)
    assert cell.fingerprint() == before


def test_format_1_fingerprints_are_the_releases():
    class Extended(Shrink):
        def fingerprint(self):
            return super().fingerprint() + "!"

    lstm = Lstm()
    assert format_1_fingerprint(Arima([0.5])) == "arima"
    assert format_1_fingerprint(lstm) == "lstm" + hashlib.sha256(lstm.recurrence).hexdigest()
    assert format_1_fingerprint(Extended(window=99)) == "('extended', 99, 256, 16, False)!"
    assert format_1_fingerprint(Shrink(version=2)) != format_1_fingerprint(Shrink())
