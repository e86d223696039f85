import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine
from stream_gnm.core.errors import UserError
from stream_gnm.core.table import SeriesTable
from stream_gnm.core.types import Readings, SeriesInfo
from tests.engine.feeds import assert_same, feed, wave
from tests.grid.timing import START, at


def test_the_shapes_of_a_forecast():
    engine = Engine(horizon=5, levels=[80, 95], keep_cells=True)
    out, cells = feed(engine, wave(30)), len(engine.cells)
    assert out.series.tolist() == ["s"] * 30
    assert (out.mean.shape, out.rmse.shape) == ((30, 5), (30,))
    assert out.lower.shape == out.upper.shape == (30, 2, 5)
    assert out.weights.shape == out.cell_rmse.shape == (30, cells)
    assert out.cell_mean.shape == (30, cells, 5)
    assert out.advance.tolist() == [0] + [1] * 29
    assert engine.future_times(out)[-1].tolist() == at(np.arange(30, 35) * 60).tolist()
    assert np.isfinite(out.mean).all()


def test_no_readings_give_no_rows():
    engine = Engine(alerts=[{"name": "high", "above": 1}])
    assert engine.update([], [], []).mean.shape == engine.flush().mean.shape == (0, 20)


def test_a_series_depends_on_its_own_readings_alone():
    random = np.random.default_rng(0)
    names = random.choice(list("abcdefg"), 1500)
    times, values = at(np.arange(1500) * 9 + random.choice([0, 0, 0, -200], 1500)), wave(1500)
    together = Engine(step="1m").update(names, times, values)
    assert (np.diff(together.source) >= 0).all()
    mine = names == "c"
    assert_same(
        Engine(step="1m").update("c", times[mine], values[mine]), together, together.series == "c"
    )

    engine = Engine(step="1m")  # its arrays move as series arrive
    pieces = [engine.update(*reading) for reading in zip(names, times, values, strict=True)]
    np.testing.assert_array_equal(np.concatenate([p.mean for p in pieces]), together.mean)


def test_a_dropped_series_leaves_nothing_in_its_row():
    engine = Engine()
    feed(engine, wave(300, seed=1) * 1000, name="old", step=5)
    engine.drop(["old", "never seen"])
    assert_same(feed(engine, wave(200)), feed(Engine(), wave(200)))
    assert (engine.names(), engine.table.extent) == (["s"], 1)


def test_growing_the_table_keeps_rows_and_zeroes_new_ones():
    table = SeriesTable({"big": np.dtype((np.int64, (700_001,)))})
    for number in range(9):
        row = table.add(str(number), SeriesInfo())
        assert not table.state["big"][row].any()
        table.state["big"][row] = number + 1
    assert (table.state["big"][:9] == np.arange(1, 10)[:, None]).all()


def test_series_past_the_limit_are_refused_and_counted(caplog):
    engine = Engine(max_series=2)
    names = ["a", "x" * 5000, None, "b", "c", "c", "", "a"]
    out = engine.update(names, at(np.arange(8) * 60), np.ones(8))
    assert (out.series.tolist(), out.source.tolist()) == (["a", "b", "a"], [0, 3, 7])
    assert engine.set_aside == {"series_limit": 2, "bad_name": 3}
    assert "raise max_series" in caplog.text
    engine.drop(["a"])
    assert engine.admit("c")
    assert not engine.admit("d")
    assert engine.admit("d", force=True)


def test_a_caller_can_keep_admissions_to_itself():
    engine = Engine()
    engine.admit("a", SeriesInfo({"site": "north"}))
    out = engine.ingest(Readings(["b", "a"], np.zeros(2, int), np.ones(2)), admit_new=False)
    assert (out.series.tolist(), out.info[0].labels, len(engine)) == (["a"], {"site": "north"}, 1)


def test_history_then_a_feed_that_overlaps_it_equal_one_run():
    values, engine = wave(3000), Engine()
    feed(engine, values[:2800].round(6))
    engine.seal()
    whole = feed(Engine(), np.r_[values[:2800].round(6), values[2800:]])
    assert_same(feed(engine, values[100:], first=100), whole, slice(2800, None))
    assert engine.set_aside == {"overlap": 2700}


def test_a_series_reported_on_change_is_forecast_as_well_as_one_fully_sampled():
    values = (wave(4000, period=200, noise=0.15) / 2).round()
    times = at(np.arange(4000) * 60)
    sent = np.flatnonzero(np.diff(values, prepend=0))
    scored = sent[(sent > 2000) & (sent < 3980)]
    actual = values[scored[:, None] + np.arange(1, 21)]

    def error(out):
        return np.sqrt(np.mean((out.mean[np.isin(out.timestamp, times[scored])] - actual) ** 2))

    on_change = Engine(step="1m", fill="hold").update("s", times[sent], values[sent])
    assert len(on_change) == len(sent) < 1000
    assert error(on_change) < 1.1 * error(feed(Engine(step="1m"), values))


def test_forecasts_keep_within_bounds():
    out = feed(Engine(series=[{"bounds": [0, 100]}]), np.linspace(0, 99, 200))
    assert 99.9 < out.mean.max() <= np.nanmax(out.upper) <= 100


@pytest.mark.parametrize(
    "stamps",
    [
        ["2027-01-04T01:00:00+01:00"],
        [dt.datetime(2027, 1, 4)],
        [dt.datetime(2027, 1, 4, tzinfo=dt.UTC)],
        [dt.date(2027, 1, 4)],
        pd.DatetimeIndex(["2027-01-04T09:00"], tz="Asia/Tokyo"),
        pd.Series(pd.DatetimeIndex(["2027-01-04T09:00"], tz="Asia/Tokyo")),
        np.array(["2027-01-04"], "M8[ns]"),
        np.datetime64("2027-01-04"),
    ],
)
def test_times_of_any_usual_type(stamps):
    assert Engine().update(["a"], stamps, [1]).timestamp.tolist() == [START]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"], [1_800_000_000], [1]), "no unit"),
        ((["a"], ["soon"], [1]), "ISO 8601"),
        ((["a"], [START], ["high"]), "must be numbers"),
        ((["a", "b"], [START], [1]), "one of each"),
    ],
)
def test_wrong_input_is_refused_whole(arguments, message):
    engine = Engine()
    with pytest.raises(UserError, match=message):
        engine.update(*arguments)
    assert not len(engine)


@pytest.mark.parametrize("ids", [7, [7], np.array([7]), [np.int32(7)], pd.Series([7])])
def test_a_whole_number_names_a_series(ids):
    assert Engine().update(ids, [START], [1]).series.tolist() == ["7"]


def test_masked_values_are_missing():
    engine = Engine()
    out = engine.update("a", at([0, 60, 120]), np.ma.masked_equal([1, -1, 3], -1))
    assert out.value.tolist() == [1, 3]
    assert engine.set_aside == {"not_finite": 1}


def test_long_and_wide_frames_give_the_same_frame():
    wide = pd.DataFrame({"a": wave(40), "b": wave(40, 1)}, pd.date_range("2027", periods=40))
    long = wide.stack().rename_axis(["timestamp", "series"]).reset_index(name="value")
    frame = Engine(horizon=3).update_frame(wide)
    pd.testing.assert_frame_equal(frame, Engine(horizon=3).update_frame(long))
    columns = "series origin ahead timestamp mean lower_90 upper_90 median kind"
    assert " ".join(frame.columns) == columns
    assert frame.timestamp.iloc[-1] == pd.Timestamp("2027-02-12", tz="UTC")
    expected = Engine(horizon=3).update("b", wide.index, wide.b).mean[-1]
    assert frame["mean"].tail(3).tolist() == expected.tolist()


def test_a_frame_may_have_its_newest_row_first():
    wide = pd.DataFrame({"a": wave(40), "b": wave(40, 1)}, pd.date_range("2027", periods=40))
    pd.testing.assert_frame_equal(Engine().update_frame(wide[::-1]), Engine().update_frame(wide))


def test_arrays_in_need_no_heavy_library():
    script = (
        "import sys, numpy; from stream_gnm import Engine\n"
        "Engine().update('a', numpy.datetime64('2027'), 1)\n"
        "assert not {'pandas', 'river', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_series_are_evicted_when_asked_and_only_under_evict_after():
    engine = Engine(cells=["level"], series=[{"match": "pod-*", "evict_after": "1h"}])
    times = ["2027-01-04T00:00", "2027-01-04T00:30", "2027-01-04T00:00"]
    engine.update(["pod-1", "pod-2", "host"], np.array(times, "datetime64[s]"), [1, 2, 3])
    engine.evict(np.datetime64("2027-01-04T01:15"))
    assert engine.names() == ["pod-2", "host"]
