import numpy as np
import pytest

from stream_gnm.seasons import days
from tests.engine.runs import noise, rms
from tests.seasons.shapes import errors_by_day, office


def errors(truth, horizon=6):
    values = truth + 2 * noise(len(truth))
    return errors_by_day(values, truth, 3600, horizon, cells=["level"])


@pytest.mark.parametrize("off", [(5, 6), (4, 5), (6,), (0, 3, 6)])
def test_the_days_off_are_learned(off):
    found = days.split(office(7, 3600, off) + noise(168))
    assert found.is_clear
    assert found.start * 168 < 8 or found.start * 168 > 18
    assert np.flatnonzero(np.roll(found.is_off, round(found.start * 7))).tolist() == list(off)


def test_days_that_are_alike_have_no_kinds():
    assert not any(days.split(office(7, 3600, ()) + noise(168, s)).is_clear for s in range(20))


@pytest.mark.parametrize("off", [(5, 6), (4, 5)])
def test_the_second_week_is_already_good(off):
    assert rms(errors(office(14, 3600, off))[8:]) < 3


def test_a_holiday_is_recognised_within_hours_and_spoils_nothing():
    by_day = errors(office(42, 3600, holidays=[30]), horizon=3)
    assert np.abs(by_day[30, 13:]).max() < 6
    assert np.abs(by_day[31:]).max() < 6


def test_a_day_off_that_is_worked_is_recognised_too():
    truth = office(42, 3600)
    truth[33 * 24 : 34 * 24] = truth[:24]
    by_day = errors(truth, horizon=3)
    assert np.abs(by_day[33, 13:]).max() < 6
    assert np.abs(by_day[34:]).max() < 6


def test_a_new_day_off_is_learned():
    truth = np.append(office(42, 3600), office(140, 3600, off=(4, 5, 6)))
    assert rms(errors(truth, horizon=24)[-14:]) < 4


def test_the_echo_of_a_sunday_becomes_a_monday():
    truth = office(28, 3600)
    by_day = errors_by_day(truth + noise(len(truth)), truth, 3600, 30, cells=["echo"])
    assert np.abs(by_day[14:]).max() < 10
