"""Series that have gone are forgotten, and no others."""

import pytest

from stream_gnm.formats import Decoder
from stream_gnm.kafka.warm import warm
from tests.kafka.feeds import START, message, sensor_messages, stream

MINUTE, HOUR, DAY = 60, 3600, 86_400


def report(rig, names, *seconds):
    for second in seconds:
        for name in names.split():
            rig.put("in", message(name, START + second, 1.0), second=START + second)


def held(rig):
    """The series that a restart would find."""
    stored = {record.key: record.value for record in stream(rig.cluster, "g.stream-gnm.state")}
    return {key.decode() for key, value in stored.items() if value and key.isascii()}


def test_an_idle_series_is_evicted_after_two_weeks(rig):
    report(rig, "gone", 0, 60, 120)
    report(rig, "daily", *range(0, 14 * DAY, DAY))
    assert rig.start().series == 2
    report(rig, "daily", *range(14 * DAY, 19 * DAY, DAY))
    assert rig.settle().total.evictions == 1
    assert held(rig) == {"daily"}
    assert rig.start().series == 1


def test_neither_an_outage_of_the_feed_nor_a_wild_stamp_evicts(rig):
    report(rig, "a b", 0, 60, 120)
    rig.put("in", message("a", START + 900 * DAY, 1.0), second=START + 180)
    report(rig, "a", *range(60 * DAY, 66 * DAY, DAY))
    assert rig.start().total.evictions == 0


@pytest.mark.parametrize("days", [30, 91, 365])
def test_a_slow_series_is_kept_while_its_step_is_unknown(rig, days):
    for day in range(3 * days + 1):
        report(rig, "busy" if day % days else "slow busy", day * DAY)
    assert rig.start().total.evictions == 0
    assert rig.parsed("slow")[-1]["step_seconds"] > 0.9 * days * DAY


def test_so_is_a_logger_that_sends_a_month_at_a_time(rig):
    for day in range(121):
        report(rig, "busy", day * DAY)
        for hour in range(-30 * 24, 0) if day % 30 == 0 else ():
            reading = message("logger", START + day * DAY + hour * HOUR, 1.0)
            rig.put("in", reading, second=START + day * DAY)
    assert rig.start().total.evictions == 0


def test_a_warmed_series_has_two_weeks_from_then_to_appear(rig):
    report(rig, "busy", *range(0, 30 * DAY, DAY))
    rig.start()
    settings = rig.settings()
    history = [value for _, value in sensor_messages(1, 20)]
    warm(rig.cluster, settings, [Decoder(settings).decode(history).readings])
    report(rig, "busy", *range(30 * DAY, 42 * DAY, DAY))
    assert rig.start().series == 2
    report(rig, "busy", *range(42 * DAY, 48 * DAY, DAY))
    assert rig.start().series == 1


def test_evict_after_holds_for_all_series_or_for_a_block(rig):
    settings = {"evict_after": "6h", "series": [{"match": "pod-*", "evict_after": "1h"}]}
    report(rig, "pod-1 host", 0, 60, 120)
    for hours, left in [(0.9, {"pod-1", "host"}), (1.5, {"host"}), (5.9, {"host"}), (7, set())]:
        since = max((r.timestamp // 1000 - START for r in stream(rig.cluster, "in")), default=0)
        report(rig, "busy", *range(since + MINUTE, int(hours * HOUR), MINUTE))
        rig.start(**settings)
        assert held(rig) == left | {"busy"}


def test_an_outage_does_not_count_against_evict_after(rig):
    report(rig, "a b", 0, 60, 120)
    report(rig, "a", *range(5 * HOUR, 5 * HOUR + 50 * MINUTE, MINUTE))
    assert rig.start(evict_after="1h").series == 2


PODS = " ".join(f"pod-{n}" for n in range(9))
SENSORS = " ".join(f"sensor-{n}" for n in range(6))


@pytest.mark.parametrize("restarts", [False, True])
def test_dead_pods_give_way_to_live_series_in_any_partition(rig, restarts):
    limited = {"max_series": 10, "partitions": 6}
    report(rig, f"old {PODS}", *range(0, 10 * MINUTE, MINUTE))
    report(rig, "old", *range(10 * MINUTE, HOUR, MINUTE))
    if restarts:
        rig.start(**limited)
        rig.worker.save()
    report(rig, f"{SENSORS} old", *range(HOUR, HOUR + 20 * MINUTE, MINUTE))
    assert not rig.start(**limited).total.set_aside
    assert {len(rig.published()[name]) for name in SENSORS.split()} == {20}
    assert len(rig.published()["old"]) == 80
    assert rig.start(**limited).series == len(held(rig)) == 10


def test_live_series_give_way_to_none_even_after_an_outage_or_a_night(rig):
    limited = {"max_series": 3}
    for second in range(0, 3 * DAY, 5 * MINUTE):
        by_day = second % DAY < DAY / 2
        names = ["often"] + ["hourly"] * (second % HOUR == 0) + ["solar"] * by_day
        if not 2 * DAY + HOUR < second < 2 * DAY + 9 * HOUR:
            report(rig, " ".join(["knocking"] * (second > DAY) + names), second)
    status = rig.start(**limited)
    assert status.total.evictions == 0
    assert status.total.set_aside["series_limit"] > 400
