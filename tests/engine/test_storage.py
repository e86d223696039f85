import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.core.records import copy_by_name
from stream_gnm.core.types import Readings, SeriesInfo
from stream_gnm.engine import storage
from stream_gnm.engine.storage import CorruptState, NewerState
from tests.engine.feeds import assert_same, feed, wave
from tests.grid.timing import at

SAVED = Path(__file__).with_name("saved")
VALUES = wave(700)
SETTINGS = {
    "horizon": 6,
    "timezone": "Europe/Berlin",
    "missing": [-9999],
    "series": [{"match": "tank*", "step": "1m", "fill": "hold", "bounds": [0, np.inf]}],
    "alerts": [{"name": "wet", "above": 10, "within": "5m", "for": "2m", "labels": {"to": "ops"}}],
}


def warm(**changes):
    engine = Engine(**SETTINGS | changes)
    engine.admit("s", SeriesInfo({"site": "nörth"}))
    feed(engine, VALUES[:600])
    return engine


def go_on(engine):
    return feed(engine, VALUES[600:], first=600)


def test_save_and_load_change_nothing(tmp_path):
    engine = warm()
    engine.update("s", at(0), np.nan)
    engine.save(tmp_path / "state")
    loaded, copied = Engine.load(tmp_path / "state"), pickle.loads(pickle.dumps(engine))
    assert (loaded.settings, loaded.set_aside) == (engine.settings, {"not_finite": 1})
    out, expected = go_on(loaded), go_on(engine)
    assert_same(out, expected)
    assert_same(go_on(copied), expected)
    assert out.info[0].labels == {"site": "nörth"}
    assert os.listdir(tmp_path) == ["state"]


def test_a_series_can_move_between_any_two_readings():
    seconds = np.r_[np.arange(40) * 20, 500, 900_000, 900_020, 900_200]
    micros, values = at(seconds).view(np.int64), np.cumsum(wave(44))
    whole = Engine(step="1m").ingest(Readings(["hits_total"] * 44, micros, values))
    blob, means = None, []
    for index in range(44):
        engine = Engine(step="1m")
        if blob:
            engine.restore("hits_total", blob)
        one = slice(index, index + 1)
        means.append(engine.ingest(Readings(["hits_total"], micros[one], values[one])).mean)
        blob = engine.export("hits_total")
    np.testing.assert_array_equal(np.concatenate(means), whole.mean)


def test_a_young_series_is_small():
    engine = Engine()
    feed(engine, VALUES[:3])
    assert len(engine.export("s")) < 10_000


@pytest.mark.parametrize("changes", [{"horizon": 9}, {"cells": ["arima", "holt_winters"]}])
def test_other_settings_keep_the_grid_and_the_episodes(changes):
    engine = Engine(**SETTINGS | changes)
    engine.restore("s", warm().export("s"))
    out, native = go_on(engine), go_on(warm(**changes))
    assert out.timestamp.tolist() == native.timestamp.tolist()
    assert np.abs(out.mean - native.mean).mean() < 0.5
    assert not out.alerts  # the episode goes on


def test_another_step_starts_afresh():
    engine = Engine(step="5m")
    engine.restore("s", warm(alerts=[]).export("s"))
    fresh = feed(Engine(step="5m"), VALUES[:50], first=120, step=300)
    assert_same(feed(engine, VALUES[:50], first=120, step=300), fresh)


def test_records_open_by_field_name():
    old = np.array(
        [((1, 2), 3, 4)], [("in", [("a", "i1"), ("b", "i4")]), ("gone", "i8"), ("c", "f4")]
    )
    new = np.zeros(1, [("c", "f8"), ("added", "i2"), ("in", [("b", "i8"), ("a", "i8")])])
    copy_by_name(new, old)
    assert new.tolist() == [(4.0, 0, (2, 1))]


def test_newer_state_is_refused(tmp_path, monkeypatch):
    engine = warm()
    with monkeypatch.context() as patch:
        patch.setattr(storage, "VERSION", storage.VERSION + 1)
        blob = engine.export("s")
        engine.save(tmp_path / "state")
    with pytest.raises(NewerState, match="upgrade"):
        engine.restore("s", blob)
    with pytest.raises(NewerState):
        Engine.load(tmp_path / "state")


def test_damage_anywhere_is_refused_and_harms_nothing(tmp_path):
    engine, path = warm(), tmp_path / "state"
    engine.save(path)
    blob, file = engine.export("s"), path.read_bytes()

    def damaged(data):
        for place in [*range(30), *range(30, len(data), 997), *range(len(data) - 8, len(data))]:
            yield data[:place]
            yield data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]

    for bad in damaged(blob):
        with pytest.raises((CorruptState, NewerState)):
            engine.restore("s", bad)
    for bad in damaged(file):
        path.write_bytes(bad)
        with pytest.raises((CorruptState, NewerState)):
            Engine.load(path)
    assert engine.export("s") == blob


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    path = tmp_path / "state"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        warm().save(path)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["state"])


def test_a_file_of_the_first_release_keeps_its_settings_and_labels():
    """It is `warm()`, saved. `stored_cases` has the files of each format."""
    engine = Engine.load(SAVED / "0.1.0.gnm")
    assert engine.settings == Engine(**SETTINGS).settings
    out = feed(engine, VALUES[599:610], first=599)
    assert (len(out), out.step_seconds[0], out.info[0].labels) == (10, 60, {"site": "nörth"})
    assert np.abs(out.mean[0] - wave(700, noise=0)[601:607]).max() < 3
    assert not out.alerts
    assert [(alert.rule, alert.state) for alert in engine.drop(["s"])] == [("wet", "resolved")]
