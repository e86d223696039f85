"""However costly the readings are, each commit is small and comes soon."""

import gc
import tracemalloc
import weakref

import pytest

from stream_gnm.cells.contract import Cell
from stream_gnm.kafka.embedded.cluster import EmbeddedProducer
from stream_gnm.kafka.protocols import BrokerError
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.kafka.worker import Worker
from stream_gnm.runtime import pace, status
from tests.kafka.feeds import START, one_engine, sensor_messages

both_modes = pytest.mark.parametrize("aligned", [False, True])


def send_as_one_record(rig, feed):
    rig.put("in", b"[" + b",".join(value for _, value in feed) + b"]", second=START)


def longest_step(rig, until, **settings):
    """Start a worker, and step it until its status satisfies `until`. On the rig's clock."""
    if rig.worker:
        rig.worker.close()
    rig.worker = Worker(rig.settings(**settings), rig.cluster, lambda: rig.time)
    rig.worker.start()
    longest = 0
    while not until(rig.worker.status):
        began = rig.time
        rig.worker.step()
        longest = max(longest, rig.time - began)
    return longest


@both_modes
def test_slow_models_commit_within_a_record_and_have_little_to_replay(rig, aligned):
    began = rig.time

    class Slow(Cell):
        name = "slow"

        def step(self, block, state, out):
            rig.time += 0.3 * len(block.rows)
            out[: len(block.rows)] = block.rows["value"][:, None]

    settings = {"cells": [Slow()], "aligned": aligned, "checkpoint_interval": "9d"}
    feed = list(sensor_messages(3, 100))
    send_as_one_record(rig, feed)
    for due in (70, 130, 100):
        assert longest_step(rig, lambda s, due=due: s.total.forecasts >= due, **settings) < 3
    assert rig.time - began < 1.2 * 0.3 * len(feed)
    rig.settle()
    assert rig.published() == one_engine(rig.settings(**settings), feed)


@both_modes
def test_long_forecasts_fill_a_commit_by_their_size(rig, monkeypatch, aligned):
    sizes, commit = [], Transaction.commit
    monkeypatch.setattr(pace, "COMMIT_BYTES", 1 << 20)
    monkeypatch.setattr(pace, "BATCH_BYTES", 1 << 20)
    monkeypatch.setattr(
        Transaction, "commit", lambda t, *a: sizes.append(t.tally.output_bytes) or commit(t, *a)
    )
    send_as_one_record(rig, sensor_messages(1, 40))
    total = rig.start(horizon=1000, levels=range(10, 90, 5), aligned=aligned).total
    assert total.forecasts == 40
    assert total.output_bytes > 10 << 20
    assert max(sizes) < 2 << 20


@pytest.fixture
def narrow_link(monkeypatch):
    """A commit fails if it has more forecasts than this list's one number."""
    most, send = [0], EmbeddedProducer.send

    def timing_out(self, topic, messages, *arguments, **options):
        if topic == "out" and len(messages) > most[0]:
            raise BrokerError("timed out")
        send(self, topic, messages, *arguments, **options)

    monkeypatch.setattr(EmbeddedProducer, "send", timing_out)
    return most


def test_a_commit_that_fails_for_its_size_is_tried_smaller(rig, narrow_link):
    narrow_link[0] = 400
    feed = list(sensor_messages(4, 300))
    send_as_one_record(rig, feed)
    assert 0 < rig.start().aborts < 12
    assert rig.published() == one_engine(rig.settings(), feed)


def test_a_worker_that_can_never_commit_is_not_healthy(rig, narrow_link):
    rig.send(sensor_messages(4, 5))
    longest_step(rig, lambda seen: seen.aborts > 8)
    seen = rig.worker.status
    assert (seen.state, seen.ready, seen.stalled) == ("stalled", False, False)
    seen.failing_since -= status.STALL_SECONDS + 1
    assert seen.stalled
    narrow_link[0] = 100
    assert (rig.settle().state, seen.stalled, seen.total.forecasts) == ("running", False, 20)


def test_a_restore_does_not_hold_the_checkpoints_that_it_reads(rig, monkeypatch):
    rig.send(sensor_messages(200, 3))
    rig.start(partitions=1)
    rig.worker.save()
    reader = type(rig.cluster.reader())
    poll, padding = reader.poll, 100_000

    def fetch_copies(self, timeout, limit):
        """As a client does, and as large as old series' checkpoints."""
        found = poll(self, timeout, 10)
        return {p: [r._replace(value=Padded(r.value)) for r in rs] for p, rs in found.items()}

    class Padded(bytes):
        def __init__(self, _):
            self.padding = bytes(padding)

    monkeypatch.setattr(reader, "poll", fetch_copies)
    tracemalloc.start()
    try:
        assert rig.start(partitions=1).series == 200
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200 * padding / 2


def test_a_dropped_partition_frees_its_models_at_once(rig, narrow_link):
    narrow_link[0] = 100
    rig.send(sensor_messages(4, 5))
    rig.start(partitions=1)
    gc.collect()
    gc.disable()
    try:
        table = weakref.ref(rig.worker._tasks[0].shard.engine.table)
        narrow_link[0] = 0
        rig.send(sensor_messages(8, 1, first_step=5))
        while not rig.worker.status.aborts:
            rig.worker.step()
        assert table() is None
    finally:
        gc.enable()
