"""What a worker does with its settings and its inputs."""

import re

import numpy as np
import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.formats import Decoder, Unavailable
from stream_gnm.kafka import router
from stream_gnm.kafka.parcels import partition_of
from stream_gnm.kafka.protocols import BrokerError
from stream_gnm.kafka.settings import KafkaSettings
from stream_gnm.kafka.warm import warm
from stream_gnm.runtime import status
from tests.formats.producers import otlp_total
from tests.kafka.feeds import START, message, one_engine, sensor_messages, stream


@pytest.mark.parametrize("series_by_series", [False, True])
def test_a_scattered_backlog_is_merged_in_small_batches(rig, monkeypatch, series_by_series):
    monkeypatch.setattr(router, "BATCH_BYTES", 0)
    monkeypatch.setattr(router, "MIN_BATCH_BYTES", 2000)
    feed = list(sensor_messages(5, 200))
    sent = sorted(feed, key=lambda named: named[0]) if series_by_series else feed
    partitions = np.random.default_rng(0).choice(3, len(feed), p=[0.7, 0.25, 0.05]).tolist()
    for count, (_, value) in enumerate(sent):
        rig.put("in", value, partition=partitions[count], second=START + count // 15)
    assert rig.start().commits > 10
    assert rig.published() == one_engine(rig.settings(), feed)


def test_a_backlog_under_one_timestamp_is_merged_by_its_readings(rig, monkeypatch):
    monkeypatch.setattr(router, "BATCH_BYTES", 0)
    monkeypatch.setattr(router, "MIN_BATCH_BYTES", 2000)
    feed = list(sensor_messages(5, 200))
    partitions = np.random.default_rng(0).choice(3, len(feed), p=[0.7, 0.25, 0.05]).tolist()
    for partition, (_, value) in zip(partitions, feed, strict=True):
        rig.put("in", value, partition=partition, second=START)
    rig.start()
    assert rig.published() == one_engine(rig.settings(), feed)


def test_a_late_reading_of_a_keyed_series_stays_late(rig):
    feed = list(sensor_messages(2, 30))
    feed.insert(40, feed.pop(30))
    for name, value in feed:
        rig.put("in", value, partition=int(name[1]), second=START)
    rig.start()
    assert len(rig.published()["s0"]) == 29
    assert rig.published() == one_engine(rig.settings(), feed)


def test_one_name_on_two_topics_is_one_series(rig):
    feed = list(sensor_messages(1, 40))
    for count, (_, value) in enumerate(feed):
        rig.put("ab"[count % 2], value, partition=count % 3, second=START + count)
    rig.start(input=["a", "b"])
    assert rig.published() == one_engine(rig.settings(), feed)


def test_a_pattern_takes_later_topics_and_partitions_but_never_its_own(rig):
    feed = list(sensor_messages(2, 30))
    rig.start(input=[], input_pattern=re.compile(".*"), start="latest")
    rig.send(feed[:20], "later")
    rig.settle()
    logs = rig.cluster.stored["later"].logs
    logs.append(type(logs[0])(False, None))
    for _, value in feed[20:]:
        rig.put("later", value, partition=3)
    assert rig.settle().total.records == len(feed)
    assert rig.published() == one_engine(rig.settings(), feed)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(("start", "skipped"), [("latest", 10), ("2023-11-14T22:18:00Z", 4)])
def test_start_applies_to_a_new_group_only(rig, aligned, start, skipped):
    feed = list(sensor_messages(1, 20))
    for t in range(10):
        rig.put("in", feed[t][1], second=START + 60 * t)
    rig.start(start=start, aligned=aligned)
    for t in range(10, 20):
        rig.put("in", feed[t][1], second=START + 60 * t)
    rig.start(start=start, aligned=aligned)
    assert rig.published() == one_engine(rig.settings(), feed[skipped:])


@pytest.mark.parametrize(("every", "rows"), [(7, range(0, 20, 7)), ("5m", [0, 1, 6, 11, 16])])
def test_publish_every_thins_the_output_and_not_the_learning(rig, every, rows):
    feed = list(sensor_messages(1, 20))
    rig.send(feed)
    rig.start(publish_every=every)
    full = one_engine(rig.settings(), feed)["s0"]
    assert rig.published()["s0"] == [full[row] for row in rows]


def test_labels_reach_the_output_through_the_router(rig):
    rig.put("in", b"cpu,host=a idle=3.5 1700000040000000000")
    rig.start(format="influx")
    (name,) = rig.published()
    assert rig.parsed(name)[0]["labels"] == {"host": "a"}


@pytest.mark.parametrize("aligned", [False, True])
def test_a_counters_new_start_time_is_a_reset_across_restarts(rig, aligned):
    for step, (total, start) in enumerate([(10, -5), (20, -5), (50, 12), (60, 12)]):
        rig.put("in", otlp_total("m", START + 10 * step, total, START + start).SerializeToString())
        rig.start(format="otlp", aligned=aligned)
    assert [row["value"] for row in rig.parsed("m")] == [1, 5, 1]


def test_a_message_of_many_readings_is_split_between_routed_records(rig):
    feed = list(sensor_messages(1, 5000))
    rig.put("in", b"[" + b",".join(value for _, value in feed) + b"]")
    rig.start()
    assert max(len(r.value) for r in stream(rig.cluster, "g.stream-gnm.routed")) < 50_000
    assert rig.published() == one_engine(rig.settings(), feed)


def test_a_new_group_stops_at_the_wrong_format_having_lost_nothing(rig):
    for t in range(30):
        rig.put("in", b"cpu idle=%d %d" % (t, (START + 60 * t) * 10**9))
    with pytest.raises(UserError, match="--format influx"):
        rig.start()
    assert rig.start(format="influx").total.forecasts == 30
    assert not list(stream(rig.cluster, "out.dead-letters"))


def test_a_dead_letter_too_large_for_its_topic_is_cut_short(rig):
    rig.cluster.create_topic("out.dead-letters", 1, {"max.message.bytes": "5000"})
    rig.put("in", b"x" * 9000)
    rig.put("in", message("a", START, 1.0))
    assert rig.start().total.forecasts == 1
    (letter,) = stream(rig.cluster, "out.dead-letters")
    assert 0 < len(letter.value) < 5000


def test_series_past_the_limit_are_refused_and_stay_so_after_a_restart(rig, caplog):
    feed = list(sensor_messages(6, 20))
    rig.send(feed[:60])
    assert rig.start(max_series=4).total.set_aside["series_limit"] == 20
    assert "max_series (4)" in caplog.text
    rig.send(feed[60:])
    assert rig.start(max_series=4).series == 4
    expected, published = one_engine(rig.settings(), feed), rig.published()
    assert len(published) == 4
    assert published == {name: expected[name] for name in published}


def test_a_series_alone_in_its_partition_goes_silent_once_across_restarts(rig):
    assert partition_of("a", 2) != partition_of("d", 2)
    rules = [{"name": "quiet", "kind": "silent", "for": "5m"}]
    for t in range(30):
        for name in "ad" if not 10 <= t < 25 else "a":
            rig.put("in", message(name, START + 60 * t, 1.0), second=START + 60 * t)
        if t in (13, 18, 20, 29):
            rig.start(alerts=rules)
            states = [alert["state"] for alert in rig.parsed("d", "out.alerts")]
            assert states == {13: [], 29: ["firing", "resolved"]}.get(t, ["firing"])


def test_idle_series_are_saved_in_time_and_then_need_no_input(rig):
    feed = list(sensor_messages(4, 20))
    rig.send(feed[:40])
    rig.start()
    rig.time += 3600
    rig.settle()
    rig.expire("g.stream-gnm.routed")
    rig.send(feed[40:])
    rig.start()
    assert rig.published() == one_engine(rig.settings(), feed)


@pytest.mark.parametrize("saved", [False, True])
def test_models_survive_a_change_of_settings(rig, saved):
    feed = list(sensor_messages(2, 150))
    rig.send(feed[:-2])
    rig.start()
    if saved:
        rig.worker.save()
    rig.send(feed[-2:])
    rig.start(horizon=6, levels=[80], cells=["holt_winters", "arima"])
    last = rig.parsed("s0")[-1]
    assert (len(rig.published()["s0"]), len(last["lower"]["80"])) == (150, 6)
    assert np.abs(np.array(last["mean"]) - 50 - 10 * np.sin(np.arange(150, 156) / 4)).max() < 5


def teach(rig, named_messages, **changes):
    settings = rig.settings(**changes)
    history = Decoder(settings).decode([value for _, value in named_messages]).readings
    warm(rig.cluster, settings, [history])


def test_warm_then_run_equals_one_engine_and_reports_a_name_not_in_the_feed(rig, caplog):
    feed = list(sensor_messages(3, 100))
    rig.send(feed[150:])  # overlaps the history by ten steps
    teach(rig, [*feed[:180], ("typo", message("typo", START, 1.0))])
    assert "'typo'" in caplog.text
    assert "'s0'" not in caplog.text
    caplog.clear()

    assert rig.start().unseen_warmed == 1
    rig.time += 100
    rig.settle()
    assert "'typo'" in caplog.text
    expected = one_engine(rig.settings(), feed)
    assert rig.published() == {name: rows[60:] for name, rows in expected.items()}


def test_warm_replaces_a_young_live_model_but_not_one_that_knows_more(rig):
    feed = list(sensor_messages(1, 100))
    rig.send(feed[55:60])
    rig.start()
    for history, live in [(feed[:60], feed[60:80]), (feed[:30], feed[80:])]:
        teach(rig, history)
        rig.send(live)
        rig.settle()
    assert rig.published()["s0"][5:] == one_engine(rig.settings(), feed)["s0"][60:]


def test_the_status_follows_a_restore_an_outage_and_a_stall(rig, monkeypatch):
    rig.send(sensor_messages(4, 50))
    assert rig.start().total.latency_counts.sum() == 200
    worker = type(rig.worker)(rig.settings(), rig.cluster, lambda: rig.time)
    rig.worker.close()
    rig.worker, seen = worker, worker.status
    assert (seen.ready, seen.stalled) == (False, False)
    worker.start()
    worker.step()
    assert (seen.state, seen.restoring) == ("restoring", 2)
    assert (rig.settle().series, seen.restores) == (4, 2)

    def unreachable(names):
        raise BrokerError("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(rig.cluster, "topics", unreachable)
        rig.time += 5
        worker.step()
        worker.step()
        assert (seen.state, seen.stalled) == ("disconnected", False)
    assert (rig.settle().ready, seen.restores) == (True, 2)

    seen.heartbeat -= status.STALL_SECONDS + 1
    assert (seen.state, seen.stalled) == ("stalled", True)


def test_a_member_that_never_rejoins_is_replaced(rig):
    feed = list(sensor_messages(3, 10))
    rig.start()
    rig.worker._tools.member._member.poll = lambda _: None
    rig.send(feed)
    rig.settle()
    assert rig.published() == one_engine(rig.settings(), feed)


def test_a_reader_that_stops_fetching_is_replaced(rig):
    feed = list(sensor_messages(3, 10))
    rig.send(feed[:9])
    rig.start()
    rig.worker._tools.inbox._reader.poll = lambda *_: {}
    rig.send(feed[9:])
    assert rig.settle().lag["in"] == 21
    rig.time += 10
    rig.settle()
    assert rig.published() == one_engine(rig.settings(), feed)


@pytest.mark.parametrize("aligned", [False, True])
def test_an_outage_of_the_schema_registry_loses_nothing(rig, monkeypatch, aligned):
    feed = list(sensor_messages(3, 10))
    rig.send(feed[:9])
    rig.start(aligned=aligned)
    rig.send(feed[9:])

    def down(*_):
        raise Unavailable("the registry does not answer")

    with monkeypatch.context() as patch:
        patch.setattr(Decoder, "decode", down)
        rig.worker.step()
        assert rig.worker.status.state == "disconnected"
    rig.settle()
    assert rig.published() == one_engine(rig.settings(), feed)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"client": {"isolation": {"level": "read_uncommitted"}}}, "exactly-once"),
        ({"client": {"enable_auto_commit": True}}, "exactly-once"),
        ({"aligned": True, "input": ["a", "b"]}, "one input"),
        ({"sasl_username": "u"}, "sasl_password"),
        ({"group": "a b"}, "only letters"),
        ({"start": "earliest"}, "oldest, latest"),
        ({"publish_every": "0"}, "above zero"),
    ],
)
def test_settings_that_cannot_work_are_refused(given, complaint):
    with pytest.raises(ValueError, match=complaint):
        KafkaSettings(**given)


def test_a_password_travels_under_tls_unless_that_is_turned_off():
    login = {"sasl_username": "u", "sasl_password": "hunter2"}
    assert KafkaSettings(**login).security_protocol == "SASL_SSL"
    assert KafkaSettings(**login, tls=False).security_protocol == "SASL_PLAINTEXT"
    assert "hunter2" not in repr(KafkaSettings(**login, client={"sasl.password": "hunter2"}))


def test_a_worker_states_the_times_of_weekdays(rig):
    rig.put("in", message("a", "2027-01-07T00:00:00Z", 1.0))  # a Thursday
    rig.start(step="weekday")
    assert rig.parsed("a")[0]["times"] == ["2027-01-08T00:00:00Z", "2027-01-11T00:00:00Z"]
