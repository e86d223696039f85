"""Dirty and odd series, with the default ensemble."""

import numpy as np
import pytest

from tests.engine.runs import START, ahead, noise, rms, run, sine

COUNT, EVENT = 2000, 1200


def spoil(fault, values, truth):
    """Spoil the values in place. Returns the unit that the series ends in."""
    scattered = np.random.default_rng(5).random(COUNT) < 0.03
    unit = {"larger unit": 1e-3, "smaller unit": 1e3}.get(fault, 1.0)
    values[EVENT:] *= unit
    truth[EVENT:] *= unit
    match fault:
        case "spike":
            values[EVENT] = 1e7
        case "spike first":
            values[0] = 1e7
        case "spike second":
            values[1] = 1e7
        case "sentinels":
            values[scattered] = -9999
        case "run of sentinels":
            values[EVENT - 50 : EVENT] = -9999
        case "not finite":
            values[scattered] = np.resize([np.nan, np.inf, -np.inf], scattered.sum())
        case "flat start":
            values[:EVENT] = 0
        case "stuck week":
            values[EVENT - 168 : EVENT] = values[EVENT - 168]
        case "long gap":
            values[EVENT - 700 : EVENT] = np.nan
        case "outage":
            values[EVENT - 20 : EVENT] = -500
    return unit


@pytest.mark.parametrize("period", [24, 50])
@pytest.mark.parametrize("level", [0, 100])
@pytest.mark.parametrize(
    "fault",
    [
        *("spike", "spike first", "spike second", "sentinels", "run of sentinels", "not finite"),
        *("flat start", "stuck week", "long gap", "outage", "larger unit", "smaller unit"),
    ],
)
def test_a_cycle_is_still_forecast_after_a_fault(fault, level, period):
    truth = level + sine(COUNT, period)
    values = truth + noise(COUNT)
    unit = spoil(fault, values, truth)
    out = run(values)
    slots = (out.timestamp - START) // np.timedelta64(1, "h")
    errors = (out.mean - ahead(truth, 20)[slots]) / unit
    limit = 2 if fault == "flat start" else 1.5  # the flat history hides the season for a while
    assert rms(errors[(slots > EVENT + 200) & (slots < EVENT + 400)]) < limit


def test_the_forecast_made_at_an_outlier_ignores_it():
    values = sine(500) + noise(500)
    values[-1] = 1e7
    out = run(values)
    assert out.value[-1] == 1e7
    assert rms(out.mean[-1] - sine(520)[500:]) < 1


@pytest.mark.parametrize("shift", [8, 30, 1000, -1e6])
def test_a_level_shift_is_followed_within_a_few_steps(shift):
    truth = sine(1100) + shift * (np.arange(1100) >= 1000)
    errors = run(truth + noise(1100)).mean - ahead(truth, 20)
    assert rms(errors[1008:1030, 0]) < max(0.2 * min(abs(shift), 30), 2)
    assert rms(errors[1040:]) < max(0.2 * min(abs(shift), 30), 2)


@pytest.mark.parametrize("value", [0.0, 21.5, -1e15, 1e-12, 9999.0])
def test_a_constant_is_forecast_exactly(value):
    out = run(np.full(400, value))
    assert (out.mean == value).all()
    assert (out.lower == value).all()
    assert (out.upper == value).all()


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e14, 0), (1e-3, 1e9)])
def test_any_magnitude_is_forecast_as_well(factor, offset):
    forecast = (run((sine(800) + noise(800)) * factor + offset).mean - offset) / factor
    assert rms((forecast - ahead(sine(800), 20))[400:]) < 0.6


def test_a_mostly_zero_series_is_forecast_near_zero_and_never_below():
    random = np.random.default_rng(0)
    values = random.exponential(50, 3000) * (random.random(3000) < 0.03)
    out = run(values)
    assert out.lower.min() == 0
    assert rms((out.mean - ahead(values, 20))[1000:]) < 1.05 * values[1000:].std()


def test_a_series_that_is_heading_below_zero_is_forecast_there():
    out = run(100 - 0.5 * np.arange(195) + 0.2 * noise(195))
    assert out.mean[-1, -1] == pytest.approx(-7, abs=1.5)


@pytest.mark.parametrize("seed", range(12))
def test_no_mix_of_faults_gives_a_forecast_that_is_not_finite(seed):
    random = np.random.default_rng(seed)
    stretches = []
    for _ in range(12):
        length = random.integers(1, 700)
        shapes = [noise(length, seed), sine(length, 17), np.zeros(length), np.arange(length)]
        shapes.append(np.full(length, np.nan))
        size, level = 10.0 ** random.uniform(-12, 15, 2) * random.choice([-1, 0, 1], 2)
        stretches.append(level + size * shapes[random.integers(5)])
    out = run(
        np.concatenate(stretches), random.choice([1, 60, 3600]), horizon=random.integers(1, 60)
    )
    assert np.isfinite([out.mean, out.lower[:, 0], out.upper[:, 0]]).all()
    assert np.isfinite(out.cell_mean[-1, :3]).all()


@pytest.mark.parametrize(("step_seconds", "horizon"), [(60, 240), (300, 48)])
def test_a_disk_that_starts_to_fill_is_seen_four_hours_ahead(step_seconds, horizon):
    hours = np.arange(0, 28, step_seconds / 3600)
    used = 40 + 6 * np.maximum(hours - 24, 0) + 0.05 * noise(len(hours))
    rise = run(used, step_seconds, horizon=horizon).mean[-1, -1] - used[-1]
    assert rise == pytest.approx(24, rel=0.1)


def test_a_jump_whose_readings_straddle_a_very_long_gap_is_followed():
    values = np.concatenate([noise(300), [1e4, 1e4], np.full(3000, np.nan), 1e4 + noise(200)])
    assert run(values).mean[-1, 0] == pytest.approx(1e4, abs=3)
