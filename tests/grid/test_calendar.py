"""Calendar grids, with pandas as the oracle."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from tests.grid.timing import on_grid


def dates(frequency, zone=None, start="2011-01-01", count=160):
    index = pd.date_range(start, periods=count, freq=frequency, tz=ZoneInfo(zone or "UTC"))
    return index.tz_convert(None).to_numpy().astype("M8[us]")


def assert_future_is(out, times, settled):
    np.testing.assert_array_equal(out.stamps, times)
    expected = np.lib.stride_tricks.sliding_window_view(times[1:], 20)
    np.testing.assert_array_equal(out.future(20)[settled:-20], expected[settled:])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("frequency", ["D", "B", "W", "MS", "ME", "QS", "QE", "YS", "YE", "h"])
def test_future_times_are_the_calendars(frequency, zone):
    for start in ("2011-01-01", "2012-02-01", "2013-03-22", "2013-10-25"):
        times = dates(frequency, zone, start, 60 if "Y" in frequency else 400 // 2)
        out = on_grid(times, timezone=zone or "UTC")
        assert_future_is(out, times, settled=8 if frequency == "B" else 1)
        assert (out.samples["advance"][8:] == 1).all()


@pytest.mark.parametrize(("frequency", "step"), [("B", "weekday"), ("ME", "1mo"), ("QS", "3mo")])
def test_a_calendar_step_can_be_given(frequency, step):
    times = dates(frequency)
    assert_future_is(on_grid(times, step=step), times, settled=0)


@pytest.mark.parametrize("day", [15, 28, 30])
def test_a_day_of_the_month_is_kept(day):
    first = pd.Timestamp(2020, 1, day)
    times = np.array([first + pd.DateOffset(months=n) for n in range(60)], "M8[us]")
    assert_future_is(on_grid(times), times, settled=3)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("frequency", ["D", "B", "W", "MS", "ME"])
def test_local_midnights_keep_their_stamps_when_no_zone_is_named(frequency, zone):
    times = dates(frequency, zone, count=400)
    out = on_grid(times)
    np.testing.assert_array_equal(out.stamps, times)
    assert np.abs(out.future(1)[8:-1, 0] - times[9:]).max() <= np.timedelta64(1, "h")


def test_holidays_are_gaps_in_a_weekday_grid():
    times = np.delete(dates("B"), [30, 44, 45])
    out = on_grid(times)
    np.testing.assert_array_equal(out.stamps, times)
    assert out.samples["advance"].sum() == 160
    assert out.samples["steps_a_day"][-1]


def test_one_weekend_off_does_not_make_a_weekday_grid():
    assert not on_grid(np.delete(dates("D"), [28, 29])).samples["steps_a_day"].any()


def test_a_weekday_grid_takes_up_weekends():
    times = np.r_[dates("B", count=50), dates("D", start="2011-03-14", count=50)]
    out = on_grid(times)
    np.testing.assert_array_equal(out.stamps, times)
    assert not out.samples["steps_a_day"][-1]


def test_the_models_hear_of_clock_changes():
    times = dates("15min", start="2026-01-01", count=96 * 365)
    shifts = on_grid(times, timezone="Europe/Berlin").samples["clock_shift"]
    assert shifts[shifts != 0].tolist() == [4, -4]
    assert times[shifts != 0].astype("M8[h]").astype(str).tolist() == [
        "2026-03-29T01",
        "2026-10-25T01",
    ]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    "frequency", ["SMS", "SME", "BME", "BMS", "BQE", "BQS", "BYE", "2W", "15D"]
)
def test_days_of_the_month_and_business_days_are_kept(frequency, zone):
    for days in np.random.default_rng(0).integers(0, 5000, 12):
        times = dates(frequency, zone, pd.Timestamp("2000-01-01") + pd.Timedelta(days=days), 60)
        assert_future_is(on_grid(times, timezone=zone or "UTC"), times, settled=20)


@pytest.mark.parametrize(
    ("days", "roll"), [([14, -1], "backward"), ([4, 19], "forward"), ([24], "backward")]
)
def test_pay_days_move_off_weekends(days, roll):
    months = np.arange("2020-01", "2025-01", dtype="M8[M]")
    nominal = np.sort(np.concatenate([(months + (day < 0)).astype("M8[D]") + day for day in days]))
    times = np.busday_offset(nominal, 0, roll).astype("M8[us]")
    assert_future_is(on_grid(times), times, settled=12)


def test_a_holiday_does_not_move_the_business_month_end():
    times = dates("BME", count=80)
    moved = times - np.timedelta64(1, "D") * (np.arange(80) == 30)
    out = on_grid(moved)
    np.testing.assert_array_equal(out.stamps, moved)
    np.testing.assert_array_equal(out.future(20)[30], times[31:51])


def test_a_given_month_follows_business_days_too():
    times = dates("BME")
    assert_future_is(on_grid(times, step="1mo"), times, settled=8)
