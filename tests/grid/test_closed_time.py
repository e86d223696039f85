"""Series that close, through the engine: forecasts, alerts, backtests and stored state."""

import numpy as np
import pandas as pd
import pytest

from stream_gnm import Engine, backtest
from stream_gnm.engine.settings import engine_settings
from stream_gnm.grid.records import GRID
from stream_gnm.grid.upgrade import upgrade_weekdays
from tests.grid.feeds import EVERY_DAY, WEEKDAYS, open_days, open_hours

HOUR = np.timedelta64(1, "h")
OFFICE = "h", (WEEKDAYS, "08:00", "17:00")


def noise(count):
    return np.random.default_rng(0).normal(size=count)


def busy_at_noon(times):
    return 100 - 20 * abs(pd.DatetimeIndex(times).hour.to_numpy() - 12.0)


def test_a_day_of_open_steps_is_the_season_and_the_first_days_are_not_lost():
    times = open_hours(*OFFICE, days=14)
    truth = busy_at_noon(times)
    out = Engine(horizon=10).update("s", times, truth + noise(len(times)))
    assert out.seasons[-1, 0] == 10
    assert (out.advance[1:] > 0).all()
    assert np.abs(out.mean[29] - truth[30:40]).max() < 10  # a day after the hours were found
    assert np.abs(out.mean[49] - truth[50:60]).max() < 5  # and across the first weekend


def test_a_week_of_three_days_is_the_season():
    times, truth = open_days("1010100", 63), np.tile([50.0, 80, 20], 21)
    out = Engine(horizon=3).update("s", times[:60], truth[:60] + noise(60))
    assert out.seasons[-1, 0] == 3
    assert np.abs(out.mean[-1] - truth[60:]).max() < 3


def test_any_batching_and_a_restore_give_the_same_bits_through_changes_of_hours():
    times = np.r_[
        open_hours(*OFFICE, days=21),
        open_hours("h", (EVERY_DAY, "00:00", "23:00"), days=3, start="2027-03-08"),
    ]
    values = busy_at_noon(times) + noise(len(times))
    whole = Engine().update(["a", "b"] * len(times), times.repeat(2), values.repeat(2))
    engine, means = Engine(), []
    for part in np.array_split(np.arange(len(times)), 40):
        means.append(engine.update("a", times[part], values[part]).mean)
        engine.restore("a", engine.export("a"))
    np.testing.assert_array_equal(np.concatenate(means), whole.mean[::2])
    np.testing.assert_array_equal(whole.mean[1::2], whole.mean[::2])


@pytest.mark.parametrize(("rule", "open_minutes"), [({}, 50), ({"for": "30m"}, 30)])
def test_a_silence_counts_only_open_time(rule, open_minutes):
    zone = "America/New_York"  # whose clocks go back over the weekend after the last reading
    times = open_hours("5min", (WEEKDAYS, "09:30", "16:00"), days=19, zone=zone, start="2027-10-18")
    settings = engine_settings(timezone=zone, alerts=[{"name": "quiet", "kind": "silent"} | rule])
    engine = Engine.from_settings(settings, data_clock=True)
    alerts = engine.update("s", times, noise(len(times))).alerts
    assert max(alert.source for alert in alerts) <= np.busday_count("2027-10-18", "2027-10-25") * 79
    due = times[-1] + np.timedelta64(round(engine.silence_limit_seconds("s")), "s")
    assert due == np.datetime64("2027-11-08T14:25") + np.timedelta64(open_minutes, "m")


def test_a_breach_is_expected_in_open_time():
    times = open_hours(*OFFICE, days=28)  # to a Friday's close
    values = np.arange(len(times), dtype=float)
    rule = {"name": "full", "above": values[-1] + 2.5}
    out = Engine(alerts=[rule]).update("s", times, values)
    assert out.seconds_to_breach[-1] == pytest.approx((63 + 1.5) * 3600, abs=1200)


def test_a_backtest_counts_open_steps_and_skips_a_reading_in_closed_time():
    times = open_hours(*OFFICE)
    stamps = np.union1d(times, [times[299] + 3 * HOUR])
    series = pd.Series(busy_at_noon(stamps), pd.DatetimeIndex(stamps), name="s")
    table = backtest(series, horizon=3, warmup=200)
    errors = table.set_index("cell")["rmse"]
    assert errors["seasonal_naive"].tolist() == [0, 0, 0]
    assert errors["last_value"].iloc[0] == pytest.approx(20)


@pytest.mark.parametrize(("horizon", "steps"), [("1w", 5), ("3d", 3), ("2w", 10)])
def test_a_horizon_in_time_counts_weekdays(horizon, steps):
    assert Engine(step="weekday", horizon=horizon).settings.horizon == steps


@pytest.mark.parametrize(("mask", "week_start"), [("1111100", 4), ("1111001", 3)])
def test_a_weekday_grid_of_the_first_release_goes_on_and_knows_a_replay(mask, week_start):
    times, values, engine = open_days(mask, 110), noise(110), Engine(horizon=5)
    engine.update("s", times[:100], values[:100])
    grid = engine.table.state["grid"][engine.table.rows["s"]]
    calendar = [("time", "i8"), ("weekdays", "?"), ("week_start", "i1")]
    stored = np.zeros(1, [("calendar", calendar), ("slot", "i8"), ("recent", GRID["recent"])])[0]
    stored["calendar"], stored["slot"] = (grid["calendar"]["time"], True, week_start), 100
    stored["recent"][1:101] = grid["recent"][grid["recent"] > 0]
    grid["calendar"]["week_slots"] = grid["calendar"]["closed_days"] = grid["gap_log"] = 0
    upgrade_weekdays(grid, stored)

    out = engine.update("s", times[50:105], values[50:105])
    assert engine.set_aside == {"duplicate": 50}
    assert out.advance.tolist() == [1] * 5
    np.testing.assert_array_equal(engine.future_times(out)[-1], times[105:])


def test_five_weekdays_reach_as_far_as_a_rule_of_a_week(caplog):
    engine = Engine(
        step="weekday", horizon="1w", alerts=[{"name": "a", "above": 9, "within": "1w"}]
    )
    assert len(engine.update("s", open_days("1111100", 30), noise(30))) == 30
    assert not caplog.records
