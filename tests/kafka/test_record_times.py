"""A record with a wrong timestamp harms itself at most."""

import numpy as np
import pytest

from stream_gnm.kafka import router
from stream_gnm.kafka.merge import sending_times
from tests.kafka.feeds import START, message, one_engine, sensor_messages

pytestmark = pytest.mark.slow

SERIES, STEPS = 50, 120
QUIET = [{"name": "quiet", "kind": "silent", "for": "3m"}]
WRONG = {
    "five minutes ahead": lambda second: second + 300,
    "a year ahead": lambda second: second + 365 * 86_400,
    "in nanoseconds": lambda second: second * 10**6,
    "an hour behind": lambda second: second - 3600,
    "in seconds": lambda second: second // 1000,
}

each_wrong_time = pytest.mark.parametrize("wrong", WRONG.values(), ids=WRONG)


def timed_feed():
    """(second, name, message), with a minute's readings spread over that minute."""
    for count, (name, value) in enumerate(sensor_messages(SERIES, STEPS)):
        yield START + 60 * (count // SERIES) + count % SERIES, name, value


@each_wrong_time
@pytest.mark.parametrize("batch_bytes", [1500, 1 << 20])
def test_a_scattered_backlog_loses_no_other_forecast(rig, monkeypatch, wrong, batch_bytes):
    monkeypatch.setattr(router, "BATCH_BYTES", 0)
    monkeypatch.setattr(router, "MIN_BATCH_BYTES", batch_bytes)
    feed, random = list(timed_feed()), np.random.default_rng(0)
    for count, (second, _, value) in enumerate(feed):
        stamp = wrong(second) if count % 397 == 300 else second
        rig.put("in", value, partition=int(random.integers(3)), second=stamp)
    rig.start()
    assert rig.published() == one_engine(rig.settings(), [each[1:] for each in feed])


def silences(rig):
    alerts = rig.published("out.alerts")
    return {name: [alert["state"] for alert in rig.parsed(name, "out.alerts")] for name in alerts}


@each_wrong_time
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("live", [False, True])
def test_it_raises_no_silence_and_hides_none(rig, wrong, aligned, live):
    """s7 is away for minutes 31 to 35. The wrong time is on its own last record."""
    rig.cluster.create_topic("in", 1, {})
    rig.start(alerts=QUIET, aligned=aligned)
    for second, name, value in timed_feed():
        minute = (second - START) // 60
        is_wrong = (name, minute) == ("s7", 30)
        if minute < 45 and not (name == "s7" and 30 < minute < 36):
            rig.put("in", value, second=wrong(second) if is_wrong else second)
        if live and is_wrong:
            rig.settle()
            rig.start(alerts=QUIET, aligned=aligned)
    rig.settle()
    assert silences(rig) == {"s7": ["firing", "resolved"]}


@each_wrong_time
@pytest.mark.parametrize("aligned", [False, True])
def test_nor_does_a_device_whose_clock_is_always_wrong(rig, wrong, aligned):
    device = {"s3", "s4", "s5"}
    for second, name, value in timed_feed():
        if name != "s7" or not 30 * 60 < second - START < 40 * 60:
            rig.put("in", value, second=wrong(second) if name in device else second)
    rig.start(alerts=QUIET, aligned=aligned)
    others = {name: states for name, states in silences(rig).items() if name not in device}
    assert others == {"s7": ["firing", "resolved"]}


@pytest.mark.parametrize("aligned", [False, True])
def test_a_time_in_nanoseconds_for_a_reading_that_has_none_of_its_own(rig, aligned):
    rig.put("in", b'{"series": "a", "value": 1}', second=START * 10**6)
    rig.put("in", message("b", START, 1.0), second=START)
    rig.start(aligned=aligned)
    assert list(rig.published()) == ["b"]
    assert rig.start(aligned=aligned).ready


def test_sending_times_never_fall_and_keep_every_right_stamp_that_has_right_neighbours():
    random = np.random.default_rng(0)
    for _ in range(200):
        right = 10**6 + np.cumsum(random.integers(1, 9, 60))
        stamps, wrong = right.copy(), random.choice(np.arange(5, 55), 4, replace=False)
        stamps[wrong] += random.choice([-(10**5), 10**5], 4)
        times = np.array(sending_times(stamps.tolist()))
        assert (np.diff(times) >= 0).all()
        assert (times >= right).all()
        assert (np.delete(times, wrong) == np.delete(right, wrong)).all()
