"""A sample of the schedules that `benchmarks/simulation.py` runs, and proof that they can fail."""

from collections import Counter
from dataclasses import replace

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.embedded.broker import NO_GENERATION
from stream_gnm.kafka.embedded.cluster import EmbeddedCluster, EmbeddedProducer
from stream_gnm.kafka.job import Job
from stream_gnm.kafka.worker import Worker
from stream_gnm.runtime.shard import Shard
from tests.kafka.simulation import DRAWS, VARIANTS, simulate, undisturbed

pytestmark = pytest.mark.slow


def test_faults_never_change_what_is_committed():
    faults = Counter()
    for seed in range(18):
        same, met = simulate(seed)
        assert same, f"seed {seed}"
        faults += met
    assert {kind for kind, _ in faults} == {"crash", "error", "freeze"}
    points = {point for _, point in faults}
    assert {"producer.send_offsets", "after producer.commit", "member.committed"} <= points


def test_the_feed_exercises_every_kind_of_output():
    outcome = undisturbed(0, 0)
    alerts = b"".join(b"".join(rows) for key, rows in outcome.items() if key[0] == "out.alerts")
    assert all(word in alerts for word in (b"silent", b"anomaly", b"breach", b"resolved"))
    assert outcome["dead"]
    newborn = [row for row in outcome["out", b"s2"] if b'"rmse":null' in row]
    assert outcome["out", b"s2"][8] in newborn, "s2 was evicted, and came back as new"
    assert b'"step_seconds":null' not in outcome["out", b"slow"][1], "a slow series is kept"


def commit_without_a_generation(patch):
    send = EmbeddedProducer.send_offsets

    def unfenced(self, offsets, owner):
        send(self, offsets, replace(owner, ticket=(*owner.ticket[:2], NO_GENERATION)))

    patch.setattr(EmbeddedProducer, "send_offsets", unfenced)


def restore_to_the_stable_end(patch):
    ends = EmbeddedCluster.end_offsets
    patch.setattr(EmbeddedCluster, "end_offsets", lambda self, each, stable=True: ends(self, each))


def keep_memory_after_a_failed_commit(patch):
    commit = Worker._commit

    def forgetful(self, transaction):
        self._drop = lambda *jobs: None
        try:
            commit(self, transaction)
        finally:
            del self._drop

    patch.setattr(Worker, "_commit", forgetful)


def keep_memory_across_generations(patch):
    patch.setattr(Job, "is_current", lambda self: True)


def skip_the_replay(patch):
    feed = Shard.feed
    patch.setattr(Shard, "feed", lambda self, batch, outbox: outbox and feed(self, batch, outbox))


@pytest.mark.parametrize(
    ("sabotage", "first_seed"),  # a seed that catches it saves time; later ones would too
    [
        (commit_without_a_generation, 239),
        (restore_to_the_stable_end, 68),
        (keep_memory_after_a_failed_commit, 0),
        (keep_memory_across_generations, 5),
        (skip_the_replay, 0),
    ],
)
def test_a_broken_protocol_is_caught(sabotage, first_seed, monkeypatch):
    def fails(seed):
        undisturbed(seed % len(VARIANTS), seed % DRAWS)  # remembered before the damage
        with monkeypatch.context() as patch:
            sabotage(patch)
            try:
                return not simulate(seed)[0]
            except UserError:
                return True

    assert any(map(fails, range(first_seed, first_seed + 500)))
