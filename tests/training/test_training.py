import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine
from stream_gnm.backtesting.backtest import BacktestSettings
from stream_gnm.core.errors import UserError
from stream_gnm.core.weights import SHIPPED_WEIGHTS
from stream_gnm.files.dataset import open_dataset
from stream_gnm.training import train_weights
from tests.engine.runs import noise, rms, run

pytestmark = pytest.mark.slow


def write(path, values):
    times = pd.date_range("2027-01-04", periods=len(values), freq="h")
    pd.DataFrame({"timestamp": times, "value": values}).to_csv(path, index=False)
    return path


def tune(file, output, steps):
    with open_dataset(file, BacktestSettings()) as dataset:
        train_weights(dataset, BacktestSettings(), output, steps, 0)


def test_the_shipped_weights_are_small():
    assert SHIPPED_WEIGHTS.stat().st_size < 1_000_000


def test_training_from_synthetic_series_repeats_exactly(tmp_path):
    weights = []
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        train_weights(None, BacktestSettings(), tmp_path / name, 4, seed)
        weights.append(dict(np.load(tmp_path / name)))
    assert weights[0].keys() == np.load(SHIPPED_WEIGHTS).keys()
    for name in "lstm.recurrence", "gate.layer2", "quantiles.layer2":
        assert np.array_equal(weights[0][name], weights[1][name])
        assert not np.array_equal(weights[0][name], weights[2][name])


def test_training_on_a_file_helps_on_series_like_it(tmp_path):
    def zigzag(seed):
        return np.convolve(noise(1600, seed), (-0.9) ** np.arange(40))[:1600]

    tuned = tmp_path / "tuned.npz"
    tune(write(tmp_path / "a.csv", zigzag(0)), tuned, 60)
    values = zigzag(1)[:400]
    before, after = (
        rms(run(values, cells=["lstm"], recurrent_weights=weights).mean[:-1, 0] - values[1:])
        for weights in (None, str(tuned))
    )
    assert after < before
    plain, retuned = (run(values, weights=weights) for weights in (None, str(tuned)))
    assert not np.array_equal(plain.upper, retuned.upper)
    assert rms(retuned.mean[:-1, 0] - values[1:]) < 1.02 * rms(plain.mean[:-1, 0] - values[1:])


def test_a_corpus_changes_what_is_learned(tmp_path):
    with open_dataset(write(tmp_path / "a.csv", noise(500).cumsum()), BacktestSettings()) as source:
        for name, corpus in ("with", (source,)), ("without", ()):
            train_weights(None, BacktestSettings(), tmp_path / name, 4, 0, corpus)
    first, second = (np.load(tmp_path / name)["gate.layer2"] for name in ("with", "without"))
    assert not np.array_equal(first, second)


def test_a_file_of_recurrent_weights_alone_serves_those_cells_and_not_the_gate(tmp_path):
    shipped = np.load(SHIPPED_WEIGHTS)
    kept = {name: shipped[name] for name in shipped if not name.startswith(("gate", "quantiles"))}
    np.savez(path := str(tmp_path / "recurrent.npz"), **kept)
    assert np.array_equal(run(noise(50), recurrent_weights=path).mean, run(noise(50)).mean)
    with pytest.raises(UserError, match="from another release"):
        Engine(weights=path)


def test_a_file_too_short_to_learn_from_is_refused(tmp_path):
    with pytest.raises(UserError, match="at least 60 steps"):
        tune(write(tmp_path / "a.csv", noise(50)), tmp_path / "w", 1)


def test_a_file_that_holds_no_weights_is_refused(tmp_path):
    with pytest.raises(UserError, match="does not hold weights"):
        Engine(recurrent_weights=str(write(tmp_path / "a.csv", noise(5))))
