"""A changed setting or model resets only what it shapes."""

from functools import cache

import numpy as np
import pytest

from stream_gnm import Cell, Engine
from stream_gnm.cells import DEFAULT
from stream_gnm.cells.arima import Arima
from stream_gnm.cells.refit import RefitCell
from stream_gnm.gates.adaptive import AdaptiveGate
from stream_gnm.gates.intervals import Intervals
from stream_gnm.gates.scores import CellScores, MeanScores
from stream_gnm.prepare.delay import Delay
from stream_gnm.prepare.disturbances import Disturbances
from stream_gnm.prepare.features import Features
from stream_gnm.prepare.levels import Levels
from stream_gnm.seasons.stage import Seasons
from tests.engine.feeds import assert_same, feed, office, wave
from tests.engine.runs import ahead, rms

STEP, DAY = 300, 288
STORED = 30 * DAY  # far more than the history holds
VALUES = office(33, DAY)
VALUES[[5000, *range(STORED - 90, STORED - 70)]] = np.nan
FEWER = tuple(name for name in DEFAULT if name != "direct")


@cache
def stored(**settings):
    engine = Engine(**settings)
    feed(engine, VALUES[:STORED], step=STEP)
    return engine.export("s")


def go_on(blob, **settings):
    engine = Engine(keep_cells=True, **settings)
    engine.restore("s", blob)
    return feed(engine, VALUES[STORED:], first=STORED, step=STEP)


def misses(out):
    return out.mean - ahead(VALUES[STORED:], out.mean.shape[1])


def coverage(out, level):
    actual = ahead(VALUES[STORED:], out.mean.shape[1])
    inside = (out.lower[:, level] <= actual) & (actual <= out.upper[:, level])
    return 100 * inside[np.isfinite(actual)].mean()


def by_name(out):
    return dict(zip(out.cells, out.cell_mean.swapaxes(0, 1), strict=True))


@pytest.mark.parametrize("levels", [(95, 80), (50, 90, 99)])
def test_other_levels_keep_the_mean_and_are_calibrated_at_once(levels):
    same, out = go_on(stored()), go_on(stored(), levels=levels)
    for name in ("mean", "rmse", "anomaly_score"):
        np.testing.assert_array_equal(getattr(out, name), getattr(same, name))
    for index, level in enumerate(levels):
        assert coverage(out, index) == pytest.approx(level, abs=4)


def test_a_level_that_stays_keeps_its_interval():
    same, out = go_on(stored()), go_on(stored(), levels=[99, 90])
    np.testing.assert_array_equal(out.upper[:, 1], same.upper[:, 0])


@pytest.mark.parametrize("window", [7, 100, 250])
def test_another_window_keeps_the_forecasts_and_the_errors_that_are_known(window):
    out, native = (go_on(stored(rmse_window=was), rmse_window=window) for was in (101, window))
    for name in ("mean", "lower", "upper"):
        np.testing.assert_array_equal(getattr(out, name), getattr(native, name))
    whole = slice(max(window - 102, 0), None)
    for name in ("rmse", "naive_rmse", "cell_rmse", "horizon_rmse"):
        assert np.isfinite(getattr(out, name)).all()
        np.testing.assert_allclose(getattr(out, name)[whole], getattr(native, name)[whole])


@pytest.mark.parametrize("horizon", [1, 10, 24, 64])
def test_another_horizon_costs_little(horizon):
    out, native = go_on(stored(), horizon=horizon), go_on(stored(horizon=horizon), horizon=horizon)
    assert rms(misses(out)) < 1.05 * rms(misses(native))
    assert rms(misses(out)[:, -1]) < 1.1 * rms(misses(native)[:, -1])
    assert coverage(out, 0) == pytest.approx(coverage(native, 0), abs=3)
    assert out.rmse[0] == pytest.approx(native.rmse[0], rel=0.1)
    np.testing.assert_array_equal(out.seasons, native.seasons)


@pytest.mark.parametrize(
    ("before", "after"), [(FEWER, DEFAULT), (DEFAULT, FEWER), (DEFAULT, DEFAULT[::-1])]
)
def test_other_cells_leave_those_that_stay_as_they_were(before, after):
    out, native = go_on(stored(cells=before), cells=after), go_on(stored(cells=after), cells=after)
    for name in set(before) & set(after):
        np.testing.assert_array_equal(by_name(out)[name], by_name(native)[name], name)
    assert np.isfinite(out.cell_mean[0]).all()
    assert rms(misses(out)) < 1.05 * rms(misses(native))
    assert coverage(out, 0) == pytest.approx(coverage(native, 0), abs=2)


def test_the_order_of_the_cells_changes_no_forecast():
    out, same = go_on(stored(), cells=DEFAULT[::-1]), go_on(stored())
    np.testing.assert_allclose(out.mean, same.mean, rtol=1e-4)
    np.testing.assert_allclose(out.cell_rmse[:, ::-1], same.cell_rmse)


def test_a_cell_with_other_parameters_does_not_take_over_the_state():
    cells = [Arima([0.5], [], 0), *DEFAULT[1:]]
    engine = Engine(cells=cells)
    engine.restore("s", stored())
    assert not engine.table.state["cell arima", "models"]["gram"].any()  # a fixed one fits nothing
    out, same = by_name(go_on(stored(), cells=cells)), by_name(go_on(stored()))
    np.testing.assert_array_equal(out["direct"], same["direct"])


def test_a_cell_with_another_layout_is_taught_again():
    class Mean(Cell):
        name = "mean"

        def __init__(self, kind):
            self.kind = kind

        def layout(self, knots):
            return {"level": self.kind}

        def step(self, block, state, out):
            for i, row in enumerate(block.rows):
                level = state["level"][row["series"] :]
                out[i] = level[0] = level[0] + (row["value"] - level[0]) / min(row["seen"], 500)

    out = go_on(stored(cells=(Mean(np.int64),)), cells=[Mean(np.float64)])
    assert out.mean[0, 0] == pytest.approx(np.nanmean(VALUES[STORED - 1000 : STORED]), rel=0.3)


def test_the_paper_gates_constants_shape_the_intervals_and_no_cell():
    def stages(**paper):
        engine = Engine(gate="paper", paper=paper)
        engine.restore("s", stored(gate="paper"))
        return {key: array.tobytes() for key, array in engine.table.state.items()}

    same, other = stages(priors={"arima": 1}), stages(alpha=3)
    assert {key[0] for key in same if same[key] != other[key]} == {"intervals"}


@pytest.mark.parametrize(("before", "after"), [((), None), (None, (DAY,)), (None, ())])
def test_other_seasons_are_in_use_at_once(before, after):
    out = go_on(stored(seasons=before), seasons=after)
    native = go_on(stored(seasons=after), seasons=after)
    np.testing.assert_array_equal(out.seasons[0], native.seasons[0])
    assert rms(misses(out)) < 1.15 * max(
        rms(misses(each)) for each in (native, go_on(stored(seasons=before), seasons=before))
    )


@pytest.mark.parametrize(
    ("stage", "keeps"),
    [
        (Disturbances, "mean"),
        (Delay, "seasons"),
        (Features, "seasons"),
        (CellScores, "cell_mean"),
        (AdaptiveGate, "cell_mean"),
        (MeanScores, "mean"),
        (Intervals, "mean"),
    ],
)
def test_a_new_version_of_a_stage_is_relearned_beside_the_others(monkeypatch, stage, keeps):
    blob, same = stored(), go_on(stored())
    monkeypatch.setattr(stage, "version", stage.version + 1)
    out = go_on(blob)
    np.testing.assert_allclose(getattr(out, keeps), getattr(same, keeps), rtol=1e-3)
    assert rms(misses(out)) < 1.05 * rms(misses(same))
    assert np.isfinite([out.rmse, out.anomaly_score]).all()
    assert coverage(out, 0) == pytest.approx(90, abs=4)


@pytest.mark.parametrize("stage", [Levels, Seasons])
def test_new_levels_or_seasons_are_found_again_in_the_archive(monkeypatch, stage):
    blob, same, seasonless = stored(), go_on(stored()), go_on(stored(seasons=()), seasons=())
    monkeypatch.setattr(stage, "version", stage.version + 1)
    out = go_on(blob)
    np.testing.assert_array_equal(out.seasons[0], same.seasons[0])
    assert rms(misses(out)) < rms(misses(seasonless))


class Last(RefitCell):
    def forecast(self, model, history, horizon):
        return np.full(horizon, history[-1])


@pytest.mark.parametrize("count", [0, 1, 2, 9, 40])
@pytest.mark.parametrize(
    "changes",
    [{"horizon": 3}, {"seasons": [4]}, {"rmse_window": 3}, {"cells": [Last(min_history=1)]}],
)
def test_a_young_series_takes_any_change(count, changes):
    old, new = Engine(), Engine(**changes)
    old.admit("s")
    feed(old, wave(count))
    new.restore("s", old.export("s"))
    out = feed(new, wave(count + 30)[count:], first=count)
    assert np.isfinite([out.lower[:, 0], out.mean, out.upper[:, 0]]).all()
    assert np.abs(out.mean - 50).max() < 100


@pytest.mark.parametrize("since", [0, 1, 5, 200])
def test_relearning_sees_the_history_as_a_level_shift_left_it(since):
    values = wave(1000)
    values[597 - since :] += 1e4
    old, new = Engine(), Engine(horizon=30)
    feed(old, values[:600])
    new.restore("s", old.export("s"))
    out, same = feed(new, values[600:], first=600), feed(old, values[600:], first=600)
    assert rms(out.mean[:, :20] - ahead(values[600:], 20)) < 1.1 * rms(
        same.mean - ahead(values[600:], 20)
    )


def test_what_a_change_gives_depends_on_that_series_alone():
    alone, crowded = Engine(horizon=24), Engine(horizon=24)
    crowded.restore("other", stored(cells=FEWER))
    for engine in alone, crowded:
        engine.restore("s", stored())
    assert_same(*(feed(e, VALUES[STORED:], first=STORED, step=STEP) for e in (alone, crowded)))
