"""Closed days and opening hours, with pandas as the oracle."""

import itertools

import numpy as np
import pandas as pd
import pytest

from tests.grid.feeds import EVERY_DAY, WEEKDAYS, assert_keeps_to, open_days, open_hours
from tests.grid.timing import DAY, on_grid

SHOP = "h", (EVERY_DAY, "08:00", "17:00")
OFFICE = "h", (WEEKDAYS, "08:00", "17:00")
HOURS = {  # and the days after which they are known
    "shop": (SHOP, 2),
    "calls": (("5min", (WEEKDAYS, "07:00", "21:05")), 7),
    "market": (("min", (WEEKDAYS, "09:30", "16:00")), 7),
    "short Saturday": ((*OFFICE, ([5], "09:00", "13:00")), 14),
    "late Thursday": (("30min", (range(6), "09:00", "18:00"), ([3], "09:00", "21:00")), 14),
    "lunch": (("30min", (WEEKDAYS, "09:00", "12:00"), (WEEKDAYS, "14:00", "18:00")), 7),
    "night shift": (("h", (EVERY_DAY, "22:00", "06:00")), 3),
    "all day": (("h", (WEEKDAYS, "00:00", "23:00")), 14),
}


def without(stamps, share, seed):
    return stamps[np.random.default_rng(seed).random(len(stamps)) > share]


def test_every_set_of_weekdays_is_found_from_any_first_day():
    for mask, first in itertools.product(itertools.product("01", repeat=7), range(1, 8)):
        if mask.count("1") > 1:
            slots = open_days("".join(mask), 60, f"2026-01-0{first}")
            assert_keeps_to(slots, slots, after_days=21)


@pytest.mark.parametrize("mask", ["1010100", "1111110", "1111001", "0101000", "0000011"])
def test_holidays_and_the_odd_reading_on_a_closed_day_change_nothing(mask):
    slots = open_days(mask, 200)
    closed = np.setdiff1d(slots[0] + np.arange(200) * np.timedelta64(1, "D"), slots)
    for seed in range(10):
        random = np.random.default_rng(seed)
        odd = random.choice(closed[closed > slots[0] + np.timedelta64(60, "D")])
        stamps = np.union1d(np.delete(slots, random.choice(range(20, 200), 8)), [odd])
        assert_keeps_to(slots, stamps, after_days=21)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("name", HOURS)
def test_opening_hours_are_found_and_keep_to_local_time(name, zone):
    spans, after_days = HOURS[name]
    slots = open_hours(*spans, zone=zone)
    out = assert_keeps_to(slots, slots, after_days, timezone=zone)
    if name != "night shift":  # which is open when the clocks change
        later = out.samples[slots > slots[0] + np.timedelta64(after_days + 1, "D")]
        assert (later["advance"] == 1).all()
        assert not later["clock_shift"].any()


@pytest.mark.parametrize("name", HOURS)
def test_opening_hours_are_found_despite_missed_readings(name):
    slots = open_hours(*HOURS[name][0])
    for seed in range(5):
        assert_keeps_to(slots, without(slots, 0.05, seed), after_days=35)


def test_steps_longer_than_an_hour_follow_a_clock_change():
    local = pd.DatetimeIndex(open_hours("2h", (WEEKDAYS, "08:00", "18:00")))
    slots = local.tz_localize("Europe/Berlin").tz_convert(None).to_numpy()
    assert_keeps_to(slots, slots, after_days=7, timezone="Europe/Berlin")


def test_hours_in_a_zone_that_is_not_named_follow_a_clock_change_in_days():
    slots = open_hours(*OFFICE, zone="America/Los_Angeles")  # which changes on day 27
    assert_keeps_to(slots, slots, after_days=31)


@pytest.mark.parametrize(("step", "share"), [(DAY, 0.1), (DAY, 0.3), (3600, 0.1), (900, 0.4)])
def test_random_gaps_seldom_pass_for_closed_time(step, share):
    runs = [on_grid(without(np.arange(2000) * step, share, seed)) for seed in range(20)]
    assert np.mean([np.mean(out.samples["steps_a_day"] > 0) for out in runs]) < 0.01


@pytest.mark.parametrize("good_days", [3, 30])
def test_a_nightly_outage_for_a_few_days_is_no_calendar(good_days):
    hours = np.arange(24 * (good_days + 10))
    is_out = (hours // 24 >= good_days) & (hours // 24 < good_days + 5) & (hours % 24 < 7)
    assert not on_grid(hours[~is_out] * 3600).samples["steps_a_day"].any()


def test_a_given_step_keeps_the_plain_grid():
    out = on_grid(open_hours(*OFFICE), step="1h")
    assert set(out.samples["advance"]) == {1, 15, 63}
    assert (out.future(1)[:, 0] - out.stamps == np.timedelta64(1, "h")).all()


@pytest.mark.parametrize(
    ("spans", "within_days"),
    [
        (("h", (EVERY_DAY, "00:00", "23:00")), 1),
        (("h", (WEEKDAYS, "07:00", "19:00")), 4),
        (("h", (range(6), "08:00", "17:00")), 14),
        (("h", (WEEKDAYS, "08:00", "15:00")), 36),
    ],
)
def test_new_hours_are_taken_up(spans, within_days):
    later = open_hours(*spans, start="2027-04-19")
    slots = np.r_[open_hours(*OFFICE), later]
    assert_keeps_to(slots, slots, after_days=63 + within_days)


def test_a_reading_in_closed_time_takes_a_step_but_leaves_the_seasons_in_phase():
    slots = open_hours(*SHOP)
    odd = slots[299] + np.timedelta64(3, "h")
    samples = assert_keeps_to(slots, np.union1d(slots, [odd]), after_days=2).samples
    assert samples[["advance", "clock_shift"]][299:302].tolist() == [(1, 0), (1, -1), (1, 0)]


def test_a_late_reading_is_repaired_so_many_open_steps_back():
    slots = open_hours(*SHOP)[:103]
    assert on_grid(np.r_[np.delete(slots, 98), slots[98]], np.arange(103)).repairs == [(-4, 102)]


def test_nights_that_are_sent_late_are_not_closed():
    hours = np.arange(24 * 20).reshape(20, 24)[:, np.r_[8, 0:8, 9:24]].ravel()[9:]
    out = on_grid(hours * 3600)
    assert not out.samples["steps_a_day"].any()
    assert not out.set_aside


def test_a_replay_from_before_the_hours_were_known_is_learned_once():
    slots, values = open_hours(*OFFICE), np.random.default_rng(0).normal(size=450)
    order = np.r_[0:200, 0:450]
    once, twice = on_grid(slots, values), on_grid(slots[order], values[order])
    assert twice.samples.tolist() == once.samples.tolist()
    assert twice.set_aside == {"duplicate": 200}


@pytest.mark.parametrize("slope", [0.5, -2])
def test_nights_through_which_the_value_runs_on_stay_on_the_grid(slope):
    slots = open_hours(*SHOP)
    hours = (slots - slots[0]) / np.timedelta64(1, "h")
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=len(slots))
        assert not on_grid(slots, slope * hours + noise).samples["steps_a_day"].any()
        by_day = slope * np.arange(len(slots)) + noise
        assert on_grid(slots, by_day).samples["steps_a_day"][80:].all()
