import pytest

from tests.engine.runs import ahead, noise, rms, run, sine

YEAR = 8766


@pytest.mark.slow
@pytest.mark.parametrize("step_seconds", [900, 3600, 21600])
def test_a_year_is_found_at_steps_under_a_day(step_seconds):
    day = 86400 // step_seconds
    values = sine(750 * day, 365.25 * day) + sine(750 * day, day) + 3 * noise(750 * day)
    found = run(values, step_seconds, cells=["level"], horizon=1).seasons[-1]
    assert found.tolist() == [day, 365.25 * day, 0]


@pytest.mark.slow
def test_a_year_helps_a_month_ahead():
    truth = 3 * sine(3 * YEAR, YEAR) + sine(3 * YEAR)
    values = truth + 2 * noise(len(truth))
    with_year, without = (
        rms((run(values, cells=["level"], horizon=720, **s).mean - ahead(truth, 720))[-YEAR:, -1])
        for s in ({}, {"seasons": [24]})
    )
    assert with_year < without / 4


@pytest.mark.slow
def test_a_random_walk_seldom_has_a_year():
    walks = (noise(4400, seed).cumsum() for seed in range(20))
    found = [run(walk, 21600, cells=["level"], horizon=1).seasons[-1] for walk in walks]
    assert sum(YEAR / 6 in seasons for seasons in found) <= 2
