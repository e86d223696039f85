"""A group whose settings change, at once or one worker at a time."""

import logging

import pytest

from stream_gnm.kafka.agreement import digests
from stream_gnm.kafka.worker import Worker
from tests.kafka.feeds import START, message, sensor_messages

HIGH = {"name": "high", "above": 10}


def step_together(rig, workers, steps=100):
    for _ in range(steps):
        rig.time += 1
        for worker in workers:
            worker.step()


def test_a_rolling_change_is_logged_by_both_workers_and_loses_nothing(rig, caplog):
    caplog.set_level(logging.INFO)
    feed = list(sensor_messages(8, 60))
    rig.send(feed[:160])
    old = rig.start()
    new = Worker(rig.settings(horizon=5, levels=[80]), rig.cluster, lambda: rig.time)
    new.start()
    rig.send(feed[160:320])
    step_together(rig, [rig.worker, new])
    assert "last worked on with other settings (horizon, levels)" in caplog.text
    assert caplog.text.count("The output mixes the two") == 2
    assert (old.other_settings, new.status.other_settings) == (1, 1)

    rig.worker.close()
    rig.send(feed[320:])
    step_together(rig, [new])
    assert new.status.other_settings == 0
    assert "Every worker now has the same settings" in caplog.text
    for name in rig.published():
        forecasts = rig.parsed(name)
        assert len({each["timestamp"] for each in forecasts}) == len(forecasts) == 60
        assert len(forecasts[-1]["mean"]) == 5


def test_workers_that_agree_say_nothing(rig, caplog):
    rig.send(sensor_messages(8, 5))
    rig.start()
    other = Worker(rig.settings(max_series=50), rig.cluster, lambda: rig.time)
    other.start()
    step_together(rig, [rig.worker, other])
    assert other.status.partitions == 1
    assert "settings" not in caplog.text


def test_no_digest_of_a_secret_is_stored(rig):
    secrets = {"sasl_username": "u", "sasl_password": "p", "schema_registry_auth": "u:p"}
    assert digests(rig.settings(**secrets)) == digests(rig.settings())


def saved_then_high(rig, rules):
    """Only a replay knows that the series has risen."""
    rig.put("in", message("a", START, 1.0))
    rig.start(alerts=rules)
    for t in range(1, 30):
        rig.put("in", message("a", START + 60 * t, 50.0))
    assert rig.settle().total.checkpoints == 1


def alerts(rig):
    return [(alert["rule"], alert["state"]) for alert in rig.parsed("a", "out.alerts")]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([HIGH], [], [("high", "firing"), ("high", "resolved")]),
        ([HIGH], [HIGH | {"above": 99}], [("high", "firing"), ("high", "resolved")]),
        ([], [HIGH], [("high", "firing")]),
        ([HIGH], [HIGH, HIGH | {"name": "too"}], [("high", "firing"), ("too", "firing")]),
    ],
)
def test_an_episode_that_a_replay_ends_or_begins_is_published_once(rig, before, after, expected):
    saved_then_high(rig, before)
    for _ in range(2):
        rig.start(alerts=after)
        assert alerts(rig) == expected


def test_the_episodes_of_lost_readings_are_resolved(rig):
    saved_then_high(rig, [HIGH])
    rig.expire("g.stream-gnm.routed")
    rig.start(alerts=[HIGH], accept_loss=True)
    assert alerts(rig) == [("high", "firing"), ("high", "resolved")]
