import numpy as np
import pytest

from tests.kinds.feeds import paths, random, run


def meter(count, start=9000, seed=0):
    return start + np.cumsum(random(seed).random(count) < 0.3) * 0.01


def runs_backwards(out):
    """For each row, whether any path does."""
    ahead = paths(out)
    return (ahead[:, :, 0] < out.value[:, None]).any(1) | (np.diff(ahead) < 0).any((1, 2))


@pytest.mark.parametrize(("settings", "first"), [({}, 60), ({"kind": "meter"}, 20)])
def test_no_path_runs_backwards(settings, first):
    values = meter(1000)
    out = run(values, levels=[50, 95], **settings)
    assert set(out.kind[first:]) == {"meter"}
    assert not runs_backwards(out)[first:].any()
    assert (out.mean[500:, -1] - values[500:]).mean() == pytest.approx(20 * 0.003, rel=0.2)


@pytest.mark.parametrize("settings", [{}, {"kind": "meter"}])
@pytest.mark.parametrize("start", [0, 4000])
def test_a_replaced_meter_recovers(start, settings):
    out = run(np.r_[meter(600), meter(400, start, seed=1)], **settings)
    assert np.abs(out.mean[610:, 0] - out.value[610:]).max() < 1
    assert set(out.kind[660:]) == {"meter"}
    assert not runs_backwards(out)[660:].any()


@pytest.mark.parametrize("glitch", [0, 8999.5, 9003, 2**32])
def test_a_glitch_does_not_unseat_a_meter(glitch):
    values = meter(600)
    values[400] = glitch
    out = run(values)
    assert set(out.kind[60:]) == {"meter"}
    assert np.abs(out.mean[420:, 0] - values[420:]).max() < 1


@pytest.mark.parametrize("cleaned_to", [0, 30])
def test_a_disk_that_is_cleaned_is_expected_to_be_again(cleaned_to):
    out = run(np.tile(np.linspace(cleaned_to, 90, 150), 5))
    assert "meter" not in out.kind[302:]
    assert out.mean[590].min() < 60


def test_a_slow_wave_is_not_a_meter_on_each_way_up():
    assert "meter" not in run(np.sin(np.arange(1500) * np.pi / 200)).kind[105:]


@pytest.mark.parametrize("horizon", [12, 60])
def test_a_meters_daily_use_is_repeated(horizon):
    values = 9000 + np.cumsum(np.tile(np.r_[np.full(16, 0.2), np.full(8, 3.0)], 15))
    out = run(values[:-horizon], step=3600, horizon=horizon, cells=["echo"], seasons=[24])
    assert out.mean[-1] == pytest.approx(values[-horizon:], abs=0.01)
