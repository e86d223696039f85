"""What operators and time do to topics. Each ends right, or in a message with the way out."""

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.parcels import partition_of
from stream_gnm.runtime.records import Checkpoint, pack, unpack
from tests.kafka.feeds import one_engine, sensor_messages, stream

ROUTED, STATE, PROGRESS = (f"g.stream-gnm.{role}" for role in ("routed", "state", "progress"))
FEED = list(sensor_messages(2, 30))

both_modes = pytest.mark.parametrize("aligned", [False, True])


def begun(rig, **settings):
    """A group that has forecast the first 20 records of a one-partition input."""
    rig.send(FEED[:20], partitions=1)
    rig.start(**settings)


def grow(rig, topic):
    logs = rig.cluster.stored[topic].logs
    logs.append(type(logs[0])(False, None))


@both_modes
def test_input_that_expired_unread(rig, aligned):
    begun(rig, aligned=aligned)
    rig.worker.save()
    rig.send(FEED[20:30])
    rig.expire("in")
    rig.send(FEED[30:])
    with pytest.raises(UserError, match=r"expired.*--accept-loss"):
        rig.settle()
    rig.start(aligned=aligned, accept_loss=True)
    rig.start(aligned=aligned)
    assert rig.published() == one_engine(rig.settings(), FEED[:20] + FEED[30:])


@both_modes
def test_input_that_expired_before_it_was_replayed(rig, aligned):
    begun(rig, aligned=aligned)
    rig.expire("in" if aligned else ROUTED)
    rig.send(FEED[20:])
    with pytest.raises(UserError, match=r"expired.*--accept-loss"):
        rig.start(aligned=aligned)
    assert rig.start(aligned=aligned, accept_loss=True).total.forecasts == 40
    assert rig.start(aligned=aligned).series == 2


@both_modes
def test_offsets_that_expired_are_taken_from_the_progress(rig, aligned):
    begun(rig, aligned=aligned)
    rig.cluster.groups["g"].offsets.clear()
    rig.send(FEED[20:])
    rig.start(aligned=aligned)
    assert rig.published() == one_engine(rig.settings(), FEED)


@both_modes
def test_offsets_reset_forward_skip_records_in_every_later_replay_too(rig, aligned):
    begun(rig, aligned=aligned)
    rig.send(FEED[20:40])
    rig.reset_offset("in", 0, 30)
    rig.start(aligned=aligned)
    rig.send(FEED[40:])
    rig.start(aligned=aligned)
    assert rig.published() == one_engine(rig.settings(), FEED[:20] + FEED[30:])


@both_modes
def test_offsets_reset_back(rig, aligned):
    begun(rig, aligned=aligned)
    rig.reset_offset("in", 0, 0)
    with pytest.raises(UserError, match=r"back to 0.*set it to 20"):
        rig.start(aligned=aligned)
    rig.reset_offset("in", 0, 20)
    assert rig.start(aligned=aligned).total.forecasts == 0


def test_an_input_made_again_is_read_from_its_start(rig, caplog):
    begun(rig)
    del rig.cluster.stored["in"]
    rig.worker.step()
    rig.send(FEED[20:])
    rig.settle()
    assert "deleted and made again" in caplog.text
    assert rig.published() == one_engine(rig.settings(), FEED)


def test_an_input_deleted_for_good_does_not_hold_up_the_others(rig):
    rig.cluster.create_topic("other", 1, {})
    begun(rig, input=["in", "other"])
    del rig.cluster.stored["other"]
    rig.send(FEED[20:])
    rig.settle()
    assert rig.published() == one_engine(rig.settings(), FEED)


@pytest.mark.parametrize("topic", ["in", ROUTED, STATE, PROGRESS])
def test_a_topic_that_the_models_depend_on_is_made_again(rig, topic):
    begun(rig, aligned=topic == "in")
    was = rig.cluster.stored.pop(topic)
    rig.cluster.create_topic(topic, len(was.logs), was.config)
    with pytest.raises(UserError, match=f"{topic} was deleted"):
        rig.settle()
    with pytest.raises(UserError, match=f"{topic}.*deleted.*new --group"):
        rig.start(aligned=topic == "in")


@both_modes
def test_partitions_added_to_the_source(rig, aligned):
    begun(rig, aligned=aligned)
    for topic in ("in" if aligned else ROUTED, STATE, PROGRESS):
        grow(rig, topic)
        with pytest.raises(UserError, match=r"partitions.*new --group"):
            rig.start(aligned=aligned)


@both_modes
def test_a_group_keeps_to_the_mode_that_it_began_in(rig, aligned):
    begun(rig, aligned=aligned)
    with pytest.raises(UserError, match="--aligned"):
        rig.start(aligned=not aligned)


def test_aligned_refuses_a_series_in_two_partitions(rig):
    rig.send(FEED, keyed=False)
    with pytest.raises(UserError, match="--aligned does not allow"):
        rig.start(aligned=True)


def spoil(rig, change):
    begun(rig)
    rig.worker.save()
    stored = [record.value for record in stream(rig.cluster, STATE) if record.key == b"s0"][-1]
    rig.put(STATE, change(stored), b"s0", partition_of("s0", 2))
    rig.send(FEED[20:])


@pytest.mark.parametrize(
    "change",
    [lambda _: b"junk", lambda was: was[:200], lambda was: was[:-99] + bytes(50) + was[-49:]],
)
def test_a_corrupt_checkpoint_costs_that_series_alone(rig, change):
    spoil(rig, change)
    with pytest.raises(UserError, match=r"'s0'.*corrupt.*--accept-loss"):
        rig.start()
    rig.start(accept_loss=True)
    rig.start()
    assert rig.published()["s1"] == one_engine(rig.settings(), FEED)["s1"]
    assert rig.published()["s0"][10:] == one_engine(rig.settings(), FEED[20:])["s0"]


def newer_series(stored):
    checkpoint = unpack(stored, Checkpoint, "")
    checkpoint.state = checkpoint.state[:4] + b"\x63" + checkpoint.state[5:]
    return pack(checkpoint)


@pytest.mark.parametrize("change", [lambda was: b"GNM\x63" + was[4:], newer_series])
def test_newer_state_is_refused_and_left_as_it_is(rig, change):
    spoil(rig, change)
    before = [record for record in stream(rig.cluster, STATE) if record.key == b"s0"]
    with pytest.raises(UserError, match="upgrade"):
        rig.start(accept_loss=True)
    assert [record for record in stream(rig.cluster, STATE) if record.key == b"s0"] == before


def test_a_checkpoint_too_large_for_its_topic(rig):
    rig.cluster.create_topic(ROUTED, 2, {})
    rig.cluster.create_topic(STATE, 2, {"cleanup.policy": "compact", "max.message.bytes": "2500"})
    with pytest.raises(UserError, match=r"takes \d+ bytes.*max\.message\.bytes"):
        begun(rig)
    rig.cluster.stored[STATE].config["max.message.bytes"] = "1000000"
    rig.start()
    assert rig.published() == one_engine(rig.settings(), FEED[:20])


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_state_topic_that_is_not_compacted(rig, policy):
    rig.cluster.create_topic(STATE, 1, {"cleanup.policy": policy})
    with pytest.raises(UserError, match=r"set cleanup\.policy=compact"):
        begun(rig, aligned=True)


def test_an_output_that_is_also_the_input(rig):
    with pytest.raises(UserError, match="must all differ"):
        rig.start(output="in")


@both_modes
def test_one_run_that_accepts_a_loss_settles_partitions_that_stay_idle(rig, aligned):
    begun(rig, aligned=aligned)
    rig.worker.save()
    rig.send(FEED[20:30])
    rig.settle()
    rig.expire("in" if aligned else ROUTED)
    with pytest.raises(UserError, match="--accept-loss"):
        rig.start(aligned=aligned)
    rig.start(aligned=aligned, accept_loss=True)
    assert rig.start(aligned=aligned).series == 2


def test_and_a_corrupt_routed_record_that_later_replays_pass(rig):
    begun(rig)
    rig.put(ROUTED, b"junk", partition=partition_of("s0", 2))
    rig.send(FEED[20:])
    with pytest.raises(UserError, match=r"corrupt.*--accept-loss"):
        rig.start()
    rig.start(accept_loss=True)
    rig.start()
    assert rig.published() == one_engine(rig.settings(), FEED)
