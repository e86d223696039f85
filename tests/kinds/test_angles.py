import numpy as np
import pandas as pd
import pytest
from scipy.stats import circmean

from stream_gnm import backtest
from tests.grid.timing import at, on_grid
from tests.kinds.feeds import fired, random, run

NORTH = random().normal(0, 10, 600) % 360


def apart(one, other):
    return np.abs((one - other + 180) % 360 - 180)


@pytest.mark.parametrize("spread", [5, 40])
@pytest.mark.parametrize(("centre", "lowest"), [(0, 0), (350, 0), (180, -180)])
def test_an_angle_wraps_in_its_own_range(centre, lowest, spread):
    values = (random().normal(centre, spread, 800) - lowest) % 360 + lowest
    out = run(values, "WindDir", keep_cells=True)
    assert set(out.kind[20:]) == {"angle"}
    assert out.value.tolist() == values.tolist()
    assert apart(out.mean[200:], centre).mean() < spread / 3
    for path in out.mean, out.median, out.cell_mean:
        assert lowest <= np.nanmin(path[100:]) <= np.nanmax(path[100:]) <= lowest + 360
    assert (out.lower[:, 0] <= out.mean).all()
    assert (out.mean <= out.upper[:, 0]).all()
    inside = (values[201:] - out.lower[200:-1, 0, 0]) % 360 <= (out.upper - out.lower)[200:-1, 0, 0]
    assert inside.mean() == pytest.approx(0.9, abs=0.05)
    assert out.rmse[-1] == pytest.approx(spread, rel=0.25)


@pytest.mark.parametrize("speed", [7, -100])
def test_a_turning_angle_is_followed_round(speed):
    turned = speed * np.arange(420.0)
    out = run((turned[:400] + random().normal(0, 0.5, 400)) % 360, kind="angle")
    assert apart(out.mean[-1], turned[400:]).max() < 5


def test_crossing_north_is_no_anomaly():
    values = (330 + 0.1 * np.arange(600) + random().normal(0, 1, 600)) % 360
    assert not fired(run(values, "yaw", alerts=[{"name": "odd", "kind": "anomaly"}]))


def test_a_step_holds_the_circular_mean_of_its_readings():
    out = on_grid(np.arange(600) * 10 - 30, NORTH, name="heading", step="1m", flush=True)
    expected = circmean(NORTH.reshape(-1, 6), high=360, axis=1)
    assert apart(np.array(out.values[-90:]), expected[-90:]).max() < 0.5


def test_a_late_reading_repairs_the_short_way():
    out = on_grid([0, 60, 180, 240, 120], [355, 356, 358, 359, 2], kind="angle", step="1m")
    assert out.repairs == [(-2, out.samples["value"][0] + 7)]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("disk", np.arange(900.0) % 360),
        ("dir_size", np.arange(900.0) % 360),
        ("wind_direction_pct", np.arange(900.0) % 100),
        ("valve_angle", random().uniform(0, 100, 900)),
        ("bearing_temperature", random().uniform(0, 360, 900)),
        ("heading", random().uniform(0, 6.28, 900)),
        ("heading", np.arange(900.0) + 300),
    ],
)
def test_what_is_no_angle(name, values):
    out = run(values, name, cells=["level"])
    assert "angle" not in out.kind[-800:]
    assert out.value[-800:].tolist() == values[-800:].tolist()


def test_a_code_for_a_variable_wind_is_no_direction():
    values = np.where(np.arange(600) % 20 == 19, 999, NORTH)
    out = run(values, "wind_direction")
    assert (len(out), out.kind[-1]) == (570, "angle")
    assert apart(out.mean[100:], 0).max() < 15


def test_a_backtest_scores_the_short_way():
    series = pd.Series(NORTH, at(np.arange(600) * 60), name="wind_direction")
    errors = backtest(series, horizon=1, warmup=50).set_index("cell")
    last = np.sqrt(np.mean(apart(NORTH[51:], NORTH[50:-1]) ** 2))
    assert errors.rmse["last_value"] == pytest.approx(last)
    assert errors.rmse["ensemble"] < 11
    assert errors.filter(like="coverage").loc["ensemble"].item() > 0.85
