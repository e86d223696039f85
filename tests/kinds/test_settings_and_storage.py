import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine, Forecaster, backtest
from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Readings, SeriesInfo
from stream_gnm.engine import engine as engine_module
from tests.engine.feeds import assert_same, feed
from tests.grid.timing import at
from tests.kinds.feeds import paths, random, run, stays

COUNT = 300
RISING = 100 + np.cumsum(random().random(COUNT))
FLEET = {  # each with the kind that it ends as
    "availability": ("gauge", np.minimum(100, random().normal(100, 1, COUNT))),
    "hits_total": ("counter", np.maximum(RISING, 120)),
    "seat_count": ("count", random(3).poisson(9, COUNT)),
    "energy": ("meter", RISING),
    "yaw": ("angle", (340 + random().normal(0.3, 3, COUNT).cumsum()) % 360),
    "mode": ("state", stays([2, 5], COUNT, dwell=12)),
}


def kind_of(name, info=None, **settings):
    micros = at(np.arange(COUNT) * 60).view(np.int64)
    readings = Readings([name] * COUNT, micros, RISING, {name: info} if info else {})
    return Engine(cells=["level"], **settings).ingest(readings).kind[-1]


def test_the_setting_comes_first_then_the_format_then_the_name():
    counter, gauge = SeriesInfo(counter=True), SeriesInfo(counter=False)
    assert kind_of("x_total") == "counter"
    assert kind_of("x_total", gauge) == "gauge"
    assert kind_of("x", counter) == "counter"
    assert kind_of("x", counter, kind="meter") == "meter"
    assert kind_of("x", gauge, kind="counter") == "counter"
    assert kind_of("x", kind="counter", series=[{"match": "x", "kind": "count"}]) == "count"


def test_a_block_decides_between_kind_and_aggregate():
    assert kind_of("x", aggregate="rate", series=[{"match": "x", "kind": "gauge"}]) == "gauge"
    assert kind_of("x", aggregate="max", series=[{"match": "x", "kind": "counter"}]) == "counter"
    assert kind_of("x", kind="gauge", series=[{"match": "x", "aggregate": "rate"}]) == "counter"


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "dial"},
        {"kind": "gauge", "aggregate": "rate"},
        {"kind": "counter", "aggregate": "sum"},
    ],
)
def test_a_wrong_kind_is_refused(settings):
    with pytest.raises(UserError, match="kind"):
        Engine(**settings)


def test_any_batching_and_any_restore_give_the_same(monkeypatch):
    names, times = np.tile(list(FLEET), COUNT), at(np.arange(COUNT) * 60).repeat(len(FLEET))
    values = np.stack([values for _, values in FLEET.values()], axis=1).ravel()
    whole, engine, parts = Engine().update(names, times, values), Engine(), []
    monkeypatch.setattr(engine_module, "CHUNK_READINGS", 50)
    for part in np.split(np.arange(len(names)), [1, 7, 8, 20, 100, 250, 700, 1500]):
        parts.append(engine.update(names[part], times[part], values[part]))
        engine = pickle.loads(pickle.dumps(engine))
    assert np.concatenate([part.kind for part in parts]).tolist() == whole.kind.tolist()
    np.testing.assert_array_equal(np.concatenate([paths(part) for part in parts]), paths(whole))
    assert whole.kind[-len(FLEET) :].tolist() == [kind for kind, _ in FLEET.values()]


@pytest.mark.parametrize(
    ("old", "new", "starts_afresh"),
    [("gauge", "meter", False), ("gauge", "counter", True), ("angle", "gauge", True)],
)
def test_another_kind_starts_afresh_only_if_it_is_another_quantity(old, new, starts_afresh):
    before, after = Engine(kind=old), Engine(kind=new)
    feed(before, RISING[:200])
    after.restore("s", before.export("s"))
    out = feed(after, RISING[200:], first=200)
    assert (out.kind[0], out.advance[0] == 0) == (new, starts_afresh)


@pytest.mark.parametrize("aggregate", ["rate", "mean"])
def test_a_series_stored_without_evidence_on_its_name_keeps_its_kind(aggregate):
    before, after = Engine(aggregate=aggregate), Engine()
    feed(before, np.full(50, 7.0), name="x_total")
    after.restore("x_total", before.export("x_total"))
    values, name = np.r_[np.full(20, 7.0), 8:20], "x_total"
    assert_same(feed(after, values, 50, name), feed(before, values, 50, name))


def test_a_backtest_scores_one_unit():
    totals = np.r_[1e9 + random().normal(0, 1e6, 4), 2e9 + 600 * np.arange(200)]
    errors = backtest(pd.Series(totals, at(np.arange(204) * 60), name="x_total"), horizon=1)
    assert errors.rmse.max() < 1


@pytest.mark.parametrize("name", FLEET)
def test_a_forecaster_forecasts_each_kind_as_the_engine_does(name):
    kind, values = FLEET[name]
    values = np.where(np.arange(COUNT) % 100 == 50, np.nan, values)
    model = Forecaster(step="1m", kind=kind)
    for value in values[:200]:
        model.learn_one(value)
    model = pickle.loads(pickle.dumps(model))
    for value in values[200:]:
        model.learn_one(value)
    engine = Engine(step="1m", kind=kind)
    assert model.forecast(20) == pytest.approx(feed(engine, values).mean[-1])
    assert model.clone().kind == kind


def test_a_forecaster_turns_on_past_its_horizon():
    model = Forecaster(horizon=10, kind="angle")
    for step in range(200):
        model.learn_one((30 * step + 10) % 360)
    assert model.forecast(45) == pytest.approx((30 * np.arange(200, 245) + 10) % 360, abs=4)


def test_a_gauge_by_setting_is_not_rounded():
    assert (run(FLEET["seat_count"][1], kind="gauge").median[-1] % 1).all()


def test_the_pages_example_runs():
    page = (Path(__file__).parents[2] / "docs/kinds.md").read_text("utf-8")
    names = {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert len(set(names["kinds"].values())) == 4
