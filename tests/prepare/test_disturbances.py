"""Faults leave no trace, and behaviour is believed."""

import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.cells.contract import Cell
from tests.engine.runs import START, ahead, noise, rms, run, sine

OUTAGES = {
    "zeros": lambda values: 0 * values,
    "stuck": lambda values: np.full_like(values, values[0]),
    "low and noisy": lambda values: 10 + 2 * noise(len(values), 1),
    "halved": lambda values: values / 2,
    "flickering": lambda values: values * (np.arange(len(values)) % 3 == 2),
    "sentinel": lambda values: np.full_like(values, -9999),
}


class Witness(Cell):
    """Notes the values that cells are given, and the newest history."""

    name = "witness"

    def __init__(self):
        self.values, self.seen = [], []

    def step(self, block, state, out):
        self.values += block.rows["value"].tolist()
        self.seen += block.rows["seen"].tolist()
        self.history = block.history(len(block.rows) - 1)
        out[: len(block.rows)] = block.rows["value"][:, None]


def witnessed(values, step_seconds=3600):
    run(values, step_seconds, cells=[witness := Witness()])
    return witness


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize(
    ("day", "days", "length", "level"), [(24, 42, 6, 100), (24, 42, 40, -1000), (96, 14, 30, 100)]
)
def test_an_outage_does_not_come_back_the_next_day(outage, day, days, length, level):
    truth = level + 3 * sine(day * (days + 1), day)
    values, lost = truth[:-day] + 2 * noise(day * days), slice(-10 - length, -10)
    values[lost] = OUTAGES[outage](values[lost])
    out = run(values, 86400 // day, horizon=day)
    assert np.abs(out.mean[-1] - truth[-day:]).max() < 4


@pytest.mark.parametrize("outage", OUTAGES)
def test_the_history_reads_as_if_an_outage_had_not_happened(outage):
    truth = 100 + 3 * sine(1000) + 0.2 * np.arange(1000)
    values = truth + noise(1000)
    values[900:940] = OUTAGES[outage](values[900:940])
    witness = witnessed(values)
    assert np.abs(witness.history - truth).max() < 5
    assert witness.seen[-1] > 900  # the models were not restarted


def test_short_forecasts_follow_an_outage_and_long_ones_expect_its_end():
    truth = 100 + 3 * sine(1100)
    values = truth[:1000] + noise(1000)
    values[-4:] = 0
    out = run(values, horizon=48)
    assert (out.mean[-1, :4] == 0).all()
    assert out.median[-1, -1] == pytest.approx(truth[1047], abs=3)
    assert out.lower[-1, 0, -1] == 0
    assert out.upper[-1, 0, -1] > truth[1047] - 3


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sentinel_that_a_gauge_holds_is_forecast_and_then_forgotten(sign):
    values = sign * (400 + 20 * noise(1100))
    values[500:1000] = sign * 9999
    mean = run(values).mean
    assert (mean[502:1000] == sign * 9999).all()
    assert np.abs(np.r_[mean[100:502], mean[1000:]] - sign * 400).max() < 60


def test_a_negative_sentinel_is_never_forecast_for_a_gauge_that_reads_above_zero():
    values = 400 + 20 * noise(1500)
    values[500:1400] = -9999
    assert np.abs(run(values).mean[100:] - 400).max() < 60


@pytest.mark.parametrize("garbage", [4294967295, 1e12, -1e6, 1e-9, -9999])
@pytest.mark.parametrize("places", [[0], [1], [2], [5], [0, 2, 4], [0, 1, 2, 3, 4], [1, 4, 6, 9]])
def test_garbage_in_the_first_readings_leaves_no_trace(garbage, places):
    values = 100 + noise(200)
    values[places] = garbage
    out = run(values, 60)
    assert np.abs(out.cell_mean[60:] - 100).max() < 10
    assert np.abs(np.r_[out.lower[100:], out.upper[100:]] - 100).max() < 6
    assert np.abs(witnessed(values, 60).history - 100).max() < 4


def test_a_series_that_begins_with_a_long_run_of_sentinels_begins_when_they_end():
    values = 20 + noise(500)
    values[:400] = -9999
    assert np.abs(witnessed(values).history - 20).max() < 4


def recurring(name):
    random, steps = np.random.default_rng(0), np.arange(4000)
    return {
        "bursts": 40.0 * (random.random(4000) < 0.03),
        "rare bursts": 40.0 * (random.random(4000) < 0.005) + 0.1 * noise(4000),
        "dips": 100 - 100.0 * (random.random(4000) < 0.03) + noise(4000),
        "lognormal": np.exp(1.5 * noise(4000)),
        "sparse counts": 1.0 * random.poisson(0.05, 4000),
        "on and off": (np.cumsum(random.random(4000) < 0.01) % 2 == 0) * (50 + noise(4000)),
        "nightly job": 10 + 70 * (steps % 288 // 6 == 20) + 0.3 * noise(4000),
        "nightly dip": 80 - 70 * (steps % 288 // 6 == 20) + noise(4000),
        "solar": np.maximum(np.round(400 * sine(4000, 288) * random.uniform(0.9, 1, 4000)), 0),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        *("bursts", "rare bursts", "dips", "lognormal", "sparse counts", "on and off"),
        *("nightly job", "nightly dip", "solar"),
    ],
)
def test_excursions_that_recur_are_believed_from_the_third(name):
    values = recurring(name)
    is_held_back = np.abs(witnessed(values, 300).values - values) > 0.5
    assert np.count_nonzero(np.diff(is_held_back, prepend=False) & is_held_back) <= 3
    assert not is_held_back[1000:].any()


def test_the_first_two_excursions_are_put_back_when_the_third_comes():
    values = recurring("nightly dip")[:800]
    np.testing.assert_allclose(witnessed(values, 300).history, values, atol=1e-3)


@pytest.mark.parametrize("day", [1, 24])
def test_weekends_off_are_learned(day):
    truth = 1000.0 * (np.arange(70 * day) // day % 7 < 5)
    out = run(truth * (1 + 0.01 * noise(70 * day)), 86400 // day, horizon=2 * day)
    assert rms((out.mean - ahead(truth, 2 * day))[42 * day :]) < 30


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gaps", ["nights", "weekends", "random", "long", "very long"])
def test_a_trend_carries_across_gaps(gaps, seed):
    hours = np.arange(2500 if "long" in gaps else 720)
    is_missing = {
        "nights": (hours % 24 < 8) | (hours % 24 > 17),
        "weekends": hours // 24 % 7 > 4,
        "random": np.random.default_rng(seed).random(len(hours)) < 0.5,
        "long": (hours > 600) & (hours < 900),
        "very long": (hours > 600) & (hours < 1900),
    }[gaps]
    out = run(np.where(is_missing, np.nan, 100 + 0.5 * hours + noise(len(hours), seed)))
    errors = (out.mean[:, 0] - (100.5 + 0.5 * hours[~is_missing]))[100:]
    assert rms(errors) < 1.5
    assert np.abs(errors).max() < (15 if gaps == "very long" else 10)


def test_disturbances_give_the_same_bits_in_any_batching():
    values = 100 + 3 * sine(1300) + noise(1300)
    values[[1, 200, 260, 330]] = 1e7
    values[400:420], values[500:530] = 0, values[500]
    values[700:] += 1e4
    values[1000:] *= 1000
    times = START + np.arange(1300) * np.timedelta64(1, "h")
    engine = Engine(step="1h")
    singly = [engine.update("s", times[i : i + 1], values[i : i + 1]).mean for i in range(1300)]
    np.testing.assert_array_equal(np.concatenate(singly), run(values).mean)
