from dataclasses import replace

import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.core.types import SeriesInfo
from stream_gnm.engine.settings import engine_settings
from tests.engine.feeds import feed, wave
from tests.grid.timing import START, at

DISK = {"name": "disk", "above": 90, "within": "4h"}
HIGH = {"name": "high", "above": 70}
ODD = {"name": "odd", "kind": "anomaly"}
QUIET = {"name": "quiet", "kind": "silent"}
HOUR = 3600


def seconds(micros):
    return (micros - START.astype(np.int64)) / 1e6


def story(alerts):
    return [(alert.rule, alert.state, seconds(alert.timestamp)) for alert in alerts]


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("settings", [{"step": "12m"}, {"step": "5m", "horizon": 60}])
@pytest.mark.parametrize("seed", range(3))
def test_a_filling_disk_is_warned_of_four_hours_ahead(settings, seed):
    hours = np.arange(0, 30, 15 / HOUR)
    used = 40 + 2 * hours + 0.05 * noise(len(hours), seed)
    out = feed(Engine(alerts=[DISK], **settings), used, step=15)
    (alert,) = out.alerts
    lead = 25 * HOUR - seconds(alert.timestamp)
    assert lead == pytest.approx(4 * HOUR, rel=0.1)
    assert (alert.expected_at - alert.timestamp) / 1e6 == pytest.approx(lead, rel=0.1)
    assert (alert.state, alert.threshold) == ("firing", 90)
    assert alert.probability >= 0.5
    assert "s is forecast to go above 90 in " in alert.summary
    assert out.seconds_to_breach[out.timestamp == at(23 * HOUR)] == pytest.approx(2 * HOUR, rel=0.1)
    assert out.seconds_to_breach[-1] == 0


@pytest.mark.parametrize("period", [1, 6, 24])
def test_a_disk_that_rotation_keeps_emptying_is_not(period):
    hours = np.arange(0, 24 * 8, 15 / HOUR)
    used = 55 + 30 * (hours % period) / period + 0.05 * noise(len(hours))
    out = feed(Engine(alerts=[DISK], step="12m"), used, step=15)
    # Until it has been emptied a few times, it is a filling disk.
    assert [a for a in out.alerts if seconds(a.started) > 3 * period * HOUR] == []


def test_for_delays_an_episode_and_rides_out_a_short_one():
    values = np.repeat([0, -100, 0, -100, 0], [100, 8, 100, 60, 100]) + noise(368)
    rule = {"name": "low", "below": -50, "within": "1m", "for": "15m"}
    fired, resolved = feed(Engine(alerts=[rule]), values).alerts
    assert 223 <= seconds(fired.timestamp) / 60 <= 240
    assert (resolved.state, resolved.started) == ("resolved", fired.started)
    assert 283 <= seconds(resolved.timestamp) / 60 <= 300


@pytest.mark.parametrize("length", [1, 200])
@pytest.mark.parametrize("size", [8, -8])
@pytest.mark.parametrize("seed", range(3))
def test_a_spike_or_a_shift_is_one_anomaly(length, size, seed):
    values = 100 + noise(700, seed)
    values[500 : 500 + length] += size
    fired, resolved = feed(Engine(alerts=[ODD]), values).alerts
    assert (fired.state, fired.source, resolved.state) == ("firing", 500, "resolved")
    assert fired.score * np.sign(size) >= 5


@pytest.mark.parametrize("values", [noise(20_000), np.full(3000, 0.1), np.zeros(3000), wave(5000)])
def test_a_clean_series_raises_nothing(values):
    rules = [ODD, {"name": "poor", "kind": "worse_than_naive"}]
    assert feed(Engine(alerts=rules), values).alerts == []


def test_a_forecast_worse_than_the_last_value():
    rule = {"name": "poor", "kind": "worse_than_naive", "ratio": 1.02}
    out = feed(Engine(alerts=[rule], cells=["analogues"], rmse_window=20), noise(1000).cumsum())
    ratio = out.rmse / out.naive_rmse
    first = 40 + np.argmax(ratio[40:] > 1.02)
    assert (out.alerts[0].source, out.alerts[0].score) == (first, pytest.approx(ratio[first]))


def test_rules_apply_to_the_series_they_match():
    engine = Engine(alerts=[HIGH | {"match_labels": {"site": "n*"}, "labels": {"to": "ops"}}])
    engine.admit("a", SeriesInfo({"site": "north"}))
    (alert,) = engine.update(["b", "a"], at([0, 0]), [80, 80]).alerts
    assert (alert.series, alert.labels) == ("a", {"site": "north", "to": "ops"})


def test_alerts_survive_any_batching_and_a_move():
    values = wave(900, period=100) * np.repeat([1, 1.4, 1], 300)
    whole = feed(Engine(alerts=[HIGH, ODD]), values).alerts
    assert {(a.rule, a.state) for a in whole} >= {("high", "resolved"), ("odd", "resolved")}
    engine, pieces = Engine(alerts=[HIGH, ODD]), []
    for first in range(0, 900, 37):
        alerts = feed(engine, values[first : first + 37], first).alerts
        pieces += [replace(alert, source=alert.source + first) for alert in alerts]
        blob, engine = engine.export("s"), Engine(alerts=[HIGH, ODD])
        engine.restore("s", blob)
    assert pieces == whole


def test_many_series_may_fire_at_once():
    names = [str(number) for number in range(700)]
    out = Engine(alerts=[HIGH]).update(names, at(np.zeros(700)), np.full(700, 80))
    assert [alert.series for alert in out.alerts] == names


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([ODD, HIGH | {"above": 75}], []),
        ([HIGH | {"above": 99}], [("high", "resolved", 34 * 60)]),
        ([HIGH | {"match": "other"}], [("high", "resolved", 30 * 60)]),
        ([], [("high", "resolved", 30 * 60)]),
        ([HIGH | {"name": "new"}], [("high", "resolved", 30 * 60), ("new", "firing", 30 * 60)]),
    ],
)
def test_an_episode_ends_once_under_changed_rules(rules, expected):
    engine = Engine(alerts=[HIGH])
    assert story(feed(engine, np.full(30, 80)).alerts) == [("high", "firing", 0)]
    for _ in range(2):  # it may be stored again before its next reading
        blob, engine = engine.export("s"), Engine(alerts=rules)
        engine.restore("s", blob)
    assert story(feed(engine, np.full(30, 80), first=30).alerts) == expected


def test_the_caller_marks_silences_and_a_reading_resolves_them():
    engine = Engine(alerts=[QUIET | {"name": "gone", "for": "1h"}, QUIET])
    feed(engine, wave(20))
    now = int(at(9000).astype(np.int64))
    for limit, rule in [(600, "quiet"), (3600, "gone")]:
        assert engine.silence_limit_seconds("s") == limit
        assert story(engine.mark_silent("s", now)) == [(rule, "firing", 9000)]
    assert (engine.silence_limit_seconds("s"), engine.mark_silent("s", now)) == (None, [])
    resolved = [("gone", "resolved", 12_000), ("quiet", "resolved", 12_000)]
    assert story(feed(engine, wave(5), first=200).alerts) == resolved


@pytest.mark.parametrize("live", [False, True])
def test_silences_in_a_history_follow_its_own_clock(live):
    engine = Engine.from_settings(engine_settings(alerts=[QUIET]), data_clock=True)
    alerts = list(engine.update("stray", at(1e9), 1).alerts)
    for minute in range(100):
        names = ["steady"] + ["s"] * (minute < 20 or 50 <= minute < 70)
        alerts += engine.update(names, at([minute * 60] * len(names)), [1] * len(names)).alerts
        alerts += engine.overdue() if live else []
    assert story([*alerts, *engine.flush().alerts]) == [
        ("quiet", "firing", 29 * 60),
        ("quiet", "resolved", 50 * 60),
        ("quiet", "firing", 79 * 60),
    ]


def test_an_inferred_step_too_short_for_a_rule_is_reported_once(caplog):
    engine = Engine(alerts=[DISK])
    feed(engine, wave(30), step=15)
    feed(engine, wave(30), first=30, step=15)
    assert caplog.text.count('set step = "12m"') == 1
