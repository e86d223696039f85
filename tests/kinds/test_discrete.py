import numpy as np
import pytest

from tests.kinds.feeds import coverage, fired, paths, quantiles, random, run, stays


def is_mean(out):
    """A bound gives way to the mean, which every interval holds."""
    return quantiles(out) == out.mean[:, None]


@pytest.mark.parametrize("rate", [0.3, 3, 200])
def test_a_count_has_whole_quantiles_and_a_fractional_mean(rate):
    out = run(random().poisson(rate, 1200), levels=[80])
    assert set(out.kind[100:]) == {"count"}
    assert ((quantiles(out) % 1 == 0) | is_mean(out))[100:].all()
    assert paths(out)[100:].min() >= 0
    assert (out.mean[100:] % 1 != 0).mean() > 0.9
    assert coverage(out, 200) >= 0.77


@pytest.mark.parametrize("labels", [(0, 1), (200, 404, 500), (-1, 0.5, 2, 7), (1, 2, 3)])
def test_a_state_is_forecast_as_values_that_it_takes(labels):
    out = run(stays(labels, 2000, dwell=25), levels=[80])
    assert set(out.kind[600:]) == {"state"}
    assert np.isin(paths(out)[600:], labels).all()
    assert (np.diff([out.lower[600:, 0], out.mean[600:], out.upper[600:, 0]], axis=0) >= 0).all()
    assert np.mean(out.mean[600:-1, 0] == out.value[601:]) > 0.93
    assert coverage(out, 600) >= 0.79


def test_a_scheduled_switch_is_foreseen():
    values = np.tile(np.repeat([10.0, 30, 20], 16), 30)
    assert run(values[:-20]).mean[-1].tolist() == values[-20:].tolist()


def test_a_state_by_setting_may_have_many_values_and_needs_no_evidence():
    values = random().choice(np.arange(30) * 1.5, 300)
    out = run(values, kind="state")
    assert all(np.isin(row, values[: i + 1]).all() for i, row in enumerate(paths(out)))


@pytest.mark.parametrize(
    "values",
    [
        random().random(1500) < 0.3,
        40.0 * (random().random(1500) < 0.1),
        stays([0] * 9 + [40], 1500, dwell=12),
    ],
)
def test_few_values_keep_their_mean(values):
    out = run(values)
    assert (np.isin(quantiles(out), values) | is_mean(out))[500:].all()
    assert out.mean[500:] == pytest.approx(run(values, kind="gauge").mean[500:])


def test_a_coarse_gauge_is_not_a_state():
    values = np.round(21 + 0.25 * np.sin(np.arange(1500) / 50), 1)
    assert set(run(values).kind[100:]) == {"gauge"}


@pytest.mark.parametrize("sign", [1, -1])
def test_no_output_passes_a_limit_that_the_series_rests_on(sign):
    values = sign * np.minimum(100, 100.02 + random().normal(0, 0.05, 600))
    out = run(values, keep_cells=True, levels=[80, 99])
    assert (sign * paths(out)[60:]).max() == 100
    assert np.nanmax(sign * out.cell_mean[60:]) == 100


def test_a_valve_rests_at_both_ends():
    wanted = 55 + 60 * np.sin(np.arange(900) / 15) + random().normal(0, 3, 900)
    ahead = paths(run(wanted.clip(10, 100)))[300:]
    assert (ahead.min(), ahead.max()) == (10, 100)


def test_a_ceiling_is_let_go_at_once_and_outlives_one_glitch():
    values = np.minimum(100, 100 + random().normal(0, 1, 600))
    values[300] = 101
    tops = run(values).upper.max(axis=(1, 2))
    assert tops[299] == tops[330:].max() == 100 < tops[300]


@pytest.mark.parametrize("coarseness", [1e-9, 1])
def test_a_disk_heading_for_a_new_high_alerts_in_time(coarseness):
    used = 60 + 0.03 * np.arange(1000) + random().normal(0, 0.2, 1000)
    values, rules = np.round(used / coarseness) * coarseness, [{"name": "full", "above": 88}]
    assert fired(run(values, horizon=120, alerts=rules))[0] < 860


def test_a_staircase_is_not_flattened():
    values = np.arange(1200) // 60 * 5.5
    assert run(values[:-10], horizon=90).mean[-1, -1] > values[-1] + 3


def test_a_first_dip_does_not_lift_a_ceiling():
    values = np.r_[np.full(300, 100.0), 99.2, 97, 98.5, 99, 99.5, np.full(200, 100.0)]
    assert paths(run(values))[60:].max() == 100
