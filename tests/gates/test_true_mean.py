import numpy as np
import pytest

from tests.engine.runs import noise, run, sine

COUNT = 6000
RNG = np.random.default_rng(3)
SKEWED = {
    "sparse counts": RNG.poisson(0.15, COUNT).astype(float),
    "lognormal": 1e6 * RNG.lognormal(0, 1.1, COUNT),
    "bursts": RNG.exponential(25, COUNT) * (RNG.random(COUNT) < 0.15),
    "spikes on a noisy base": 2 + 0.1 * noise(COUNT) + 30 * (RNG.random(COUNT) < 0.04),
    "bursts that last": np.repeat(RNG.random(COUNT // 4) < 0.1, 4) * RNG.exponential(9, COUNT),
    "dips": -RNG.lognormal(0, 1.1, COUNT),
    "skewed by day": RNG.gamma(0.4, np.exp(sine(COUNT) / 10)),
}


@pytest.mark.parametrize("values", SKEWED.values(), ids=SKEWED)
def test_totals_of_the_mean_add_up_and_the_median_is_the_middle(values):
    out, later = run(values, levels=[50]), slice(2000, None)
    for ahead in 0, 19:
        assert out.mean[later, ahead].mean() == pytest.approx(values[later].mean(), rel=0.1)
    actual, median = values[2001:], out.median[2000:-1, 0]
    assert np.abs(actual - median).mean() < 1.04 * np.abs(actual - np.median(actual)).mean()
    assert ((out.lower[:, 0] <= out.mean) & (out.mean <= out.upper[:, 0])).all()


@pytest.mark.parametrize("seed", range(4))
def test_rare_bursts_lie_inside_a_wide_interval(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(25, 1, 2000) * (rng.random(2000) < 0.04)
    assert np.mean(values[401:] <= run(values, levels=[99]).upper[400:-1, 0, 0]) > 0.98


@pytest.mark.parametrize("jump", [8, 300])
def test_one_jump_leaves_no_lasting_bias(jump):
    values = 50 + noise(2000) + jump * (np.arange(2000) >= 1200)
    assert np.abs(run(values).mean[1400:].mean(axis=0) - 50 - jump).max() < 0.3


def test_the_mean_returns_to_zero_when_the_bursts_stop():
    values = np.append(SKEWED["bursts"][:2000], np.zeros(1500))
    assert run(values).mean[-1].max() < 0.2 * values[:2000].mean()


def test_the_first_errors_on_a_line_leave_no_lasting_bias():
    line = 5 + 2 * np.arange(520.0)
    np.testing.assert_allclose(run(line[:500]).mean[-1], line[500:], atol=0.1)
