"""State of every format opens whole: the next forecasts are those of the release that wrote it."""

import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.cells import DEFAULT
from stream_gnm.cells.direct import Direct
from stream_gnm.engine import storage
from stream_gnm.engine.format1 import identify
from tests.engine.stored_cases import CASES, FIGURES, FOLDER, Mean, go_on, own_cells

STEMS = sorted(path.stem for path in FOLDER.glob("*.gnm"))
DOORS = pytest.mark.parametrize("door", ["file", "checkpoint"])


def next_forecasts(stem, door, **changes):
    path, case = FOLDER / f"{stem}.gnm", stem.partition(".")[2]
    settings = CASES[case][1]() | {"keep_cells": True}
    if door == "file":
        own = {"cells": settings["cells"]} if case in ("own", "plain") else {}
        return go_on(Engine.load(path, keep_cells=True, **own | changes), case)
    engine = Engine(**settings | changes)
    with storage.read_file(path) as (_, blobs):
        engine.restore("s", next(blobs))
    return go_on(engine, case)


def assert_as_written(out, stem, *figures):
    with np.load(FOLDER / f"{stem}.npz") as expected:
        for name in figures:
            np.testing.assert_allclose(getattr(out, name), expected[name], 1e-4, 1e-4, err_msg=name)


def assert_cells_kept(out, same, names):
    for name in names:
        found, wanted = (each.cell_mean[:, each.cells.index(name)] for each in (out, same))
        np.testing.assert_array_equal(found, wanted, name)


@DOORS
@pytest.mark.parametrize("stem", STEMS)
def test_the_next_forecasts_are_the_same(stem, door):
    assert_as_written(next_forecasts(stem, door), stem, *FIGURES)


@DOORS
@pytest.mark.parametrize("stem", STEMS)
@pytest.mark.parametrize("changes", [{"levels": [70]}, {"levels": [50, 99], "rmse_window": 33}])
def test_other_levels_and_windows_keep_the_mean(stem, door, changes):
    assert_as_written(next_forecasts(stem, door, **changes), stem, "mean", "anomaly_score")


@DOORS
@pytest.mark.parametrize("cells", [DEFAULT[1:], (*DEFAULT, "game"), DEFAULT[::-1]])
def test_other_cells_keep_the_rest(door, cells):
    same, out = (next_forecasts("format-1.weeks", door, cells=each) for each in (None, cells))
    assert_cells_kept(out, same, set(cells) & set(DEFAULT))


@DOORS
def test_a_cell_added_to_ones_own_keeps_them(door):
    same = next_forecasts("format-1.own", door)
    out = next_forecasts("format-1.own", door, cells=[*own_cells(), "trend"])
    assert_cells_kept(out, same, same.cells)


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
    monkeypatch.setattr(Direct, "version", Direct.version + 1)
    out = next_forecasts("format-1.weeks", door)
    assert_cells_kept(out, same, set(DEFAULT) - {"direct"})
    assert (out.cell_mean != same.cell_mean).any()


def test_settings_that_cannot_be_guessed_still_keep_the_seasons(monkeypatch):
    same = next_forecasts("format-1.weeks", "checkpoint")
    monkeypatch.setattr(identify, "MOST_HASHES", 0)
    out = next_forecasts("format-1.weeks", "checkpoint")
    np.testing.assert_array_equal(out.seasons, same.seasons)
    np.testing.assert_allclose(*(o.cell_mean[:, o.cells.index("level")] for o in (out, same)), 0.05)
    assert out.mean[0, -1] > 70  # the office opens
