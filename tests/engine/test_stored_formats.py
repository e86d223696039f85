"""State of every format opens whole, and forecasts about as well as its own release did."""

import json

import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.cells import BUILT_IN, DEFAULT
from stream_gnm.cells.svr import Svr
from stream_gnm.engine import storage
from stream_gnm.engine.format1 import identify
from stream_gnm.gates.adaptive import AdaptiveGate
from stream_gnm.gates.intervals import Intervals
from tests.engine import stored_cases
from tests.engine.stored_cases import CASES, FOLDER, Mean, episodes, go_on, own_cells, summary

STEMS = sorted(path.stem for path in FOLDER.glob("*.gnm"))
DOORS = pytest.mark.parametrize("door", ["file", "checkpoint"])

# Errors over the release's. The first steps are few, so chance counts for more. The worst series is
# the office on Monday, where whatever is relearned has seen only the weekend.
MOST_ERROR = {"first": 1.6, "all": 1.3}
MOST_MEAN_ERROR = 1.08
MOST_COVERAGE_LOST = 0.07
ERRORS = "rmse", "interval_score"


def opened(stem, door, **changes):
    path, case = FOLDER / f"{stem}.gnm", stem.partition(".")[2]
    settings, feeds = CASES[case]
    if door == "file":
        return Engine.load(path, keep_cells=True, **stored_cases.given_again(case) | changes)
    engine = Engine(keep_cells=True, **settings() | changes)
    with storage.read_file(path) as (_, blobs):
        for name, blob in zip(feeds, blobs, strict=True):
            engine.restore(name, blob)
    return engine


def next_forecasts(stem, door, **changes):
    return go_on(opened(stem, door, **changes), stem.partition(".")[2])["s"]


def assert_goes_on(stem, door):
    """Returns each series' errors over the release's."""
    engine, written = opened(stem, door), json.loads((FOLDER / f"{stem}.json").read_text())
    assert engine.names() == list(written["series"])
    forecasts = go_on(engine, stem.partition(".")[2])
    ratios = []
    for name, then in written["series"].items():
        now = summary(engine, forecasts[name])
        assert_whole(now, then)
        assert_as_good(now, then, forecasts[name].levels[0] / 100)
        ratios.append([now["all"][figure] / then["all"][figure] for figure in ERRORS])
    assert episodes(engine, forecasts) == written["episodes"]
    return ratios


def assert_whole(now, then):
    assert now["grid"] == then["grid"]
    assert now["labels"].items() >= then["labels"].items()
    assert now["scores"] == pytest.approx(then["scores"])  # their windows hold the release's errors
    for period in filter(None, then["seasons"]):
        assert pytest.approx(period, rel=0.01) in now["seasons"]


def assert_as_good(now, then, level):
    for span, most in MOST_ERROR.items():
        for figure in ERRORS:
            assert now[span][figure] < most * then[span][figure], (span, figure)
    assert now["all"]["coverage"] > min(then["all"]["coverage"], level) - MOST_COVERAGE_LOST


def assert_cells_kept(out, same, names):
    for name in names:
        found, wanted = (each.cell_mean[:, each.cells.index(name)] for each in (out, same))
        np.testing.assert_array_equal(found, wanted, name)


@DOORS
@pytest.mark.parametrize("stem", STEMS)
def test_it_opens_whole_and_forecasts_as_well(stem, door):
    assert_goes_on(stem, door)


@DOORS
@pytest.mark.parametrize(
    "changed", [(), (AdaptiveGate, Intervals, *BUILT_IN.values())], ids=["today", "all relearned"]
)
def test_the_default_models_lose_little_on_average(monkeypatch, changed, door):
    for model in changed:
        monkeypatch.setattr(model, "version", model.version + 100)
    ratios = [assert_goes_on(f"format-1.{case}", door) for case in ("weeks", "monday", "fleet")]
    assert np.vstack(ratios).mean(axis=0).max() < MOST_MEAN_ERROR


@DOORS
@pytest.mark.parametrize("stem", ["format-1.own", "format-2.plain"])
def test_a_cell_of_ones_own_keeps_its_state_and_its_score(stem, door):
    out, written = next_forecasts(stem, door), json.loads((FOLDER / f"{stem}.json").read_text())
    feed, stored, _ = CASES["own"][1]["s"]
    own = out.cells.index("mean")
    assert out.cell_mean[0, own, 0] == pytest.approx(feed(np.arange(stored + 1))[1].mean())
    assert out.cell_rmse[0, own] == pytest.approx(written["series"]["s"]["cell_rmse"]["mean"])


@DOORS
@pytest.mark.parametrize("stem", [stem for stem in STEMS if "fleet" not in stem])
@pytest.mark.parametrize("changes", [{"levels": [70]}, {"levels": [50, 99], "rmse_window": 33}])
def test_other_levels_and_windows_keep_the_mean(stem, door, changes):
    same, out = next_forecasts(stem, door), next_forecasts(stem, door, **changes)
    np.testing.assert_allclose(out.mean, same.mean, rtol=1e-4)


@DOORS
@pytest.mark.parametrize("cells", [DEFAULT[1:], (*DEFAULT, "game"), DEFAULT[::-1]])
def test_other_cells_keep_the_rest(door, cells):
    same, out = (next_forecasts("format-1.weeks", door, cells=each) for each in (None, cells))
    assert_cells_kept(out, same, set(cells) & set(DEFAULT))


@DOORS
def test_a_cell_added_to_ones_own_keeps_them_though_a_built_in_one_has_changed(monkeypatch, door):
    same = next_forecasts("format-1.own", door)
    monkeypatch.setattr(BUILT_IN["lstm"], "version", BUILT_IN["lstm"].version + 1)
    out = next_forecasts("format-1.own", door, cells=[*own_cells(), "trend"])
    assert_cells_kept(out, same, set(same.cells) - {"lstm"})


def test_a_file_opens_without_one_of_its_own_cells():
    same = next_forecasts("format-1.own", "file")
    out = next_forecasts("format-1.own", "file", cells=["lstm", Mean(), "level"])
    assert_cells_kept(out, same, ["lstm", "level"])
    np.testing.assert_array_equal(out.naive_rmse, same.naive_rmse)


@DOORS
@pytest.mark.parametrize(("stem", "horizon"), [("format-1.weeks", 24), ("format-1.game", 20)])
def test_another_horizon_keeps_the_scores(door, stem, horizon):
    same, out = next_forecasts(stem, door), next_forecasts(stem, door, horizon=horizon)
    assert out.rmse[0] == pytest.approx(same.rmse[0])
    assert np.abs(out.mean[:, :4] - same.mean[:, :4]).mean() < 1


@DOORS
def test_a_later_version_of_one_cell_costs_no_other_its_state(monkeypatch, door):
    same = next_forecasts("format-1.weeks", door)
    monkeypatch.setattr(Svr, "version", Svr.version + 1)
    out = next_forecasts("format-1.weeks", door)
    assert_cells_kept(out, same, set(DEFAULT) - {"svr"})
    assert (out.cell_mean != same.cell_mean).any()


def test_settings_that_cannot_be_guessed_still_keep_the_seasons(monkeypatch):
    same = next_forecasts("format-1.weeks", "checkpoint")
    monkeypatch.setattr(identify, "MOST_HASHES", 0)
    out = next_forecasts("format-1.weeks", "checkpoint")
    np.testing.assert_array_equal(out.seasons, same.seasons)
    np.testing.assert_allclose(*(o.cell_mean[:, o.cells.index("level")] for o in (out, same)), 0.05)
    assert out.mean[0, -1] > 70  # the office opens
