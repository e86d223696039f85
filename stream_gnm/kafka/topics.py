"""A group's topics: their names, how they are made, and what must stay true of them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.protocols import (
    MAX_RECORD_BYTES,
    BrokerError,
    Cluster,
    Partition,
    Topic,
    TopicRefused,
)
from stream_gnm.kafka.settings import KafkaSettings

NEW_GROUP = "start afresh with a new --group (`warm` can teach it the history)"

_PARTED = (
    f"Added partitions part series from their models: {NEW_GROUP}, and without --aligned if the "
    "input is to grow"
)
_INTERNAL = ".stream-gnm."
_MIB, _HOUR_MS = 1 << 20, 3_600_000

# Settings that a topic is better with, if they are allowed. Each has its best value, and then
# the limit of managed clusters.
Tuning = Mapping[str, Sequence[float]]
_ROOMY = {"max.message.bytes": (MAX_RECORD_BYTES, 8 * _MIB)}
_LASTING = _ROOMY | {"retention.ms": (7 * 24 * _HOUR_MS, 24 * _HOUR_MS)}
# The segment being written is never compacted, and a restore reads all that is not.
_QUICK_TO_RESTORE = _ROOMY | {
    "segment.bytes": (MAX_RECORD_BYTES + _MIB, 50 * _MIB),
    "segment.ms": (_HOUR_MS // 6, 4 * _HOUR_MS),
    "min.cleanable.dirty.ratio": (0.3,),
    "delete.retention.ms": (_HOUR_MS,),
}
_EXPIRING = {"cleanup.policy": "delete"}
_COMPACTED = {"cleanup.policy": "compact"}
_RECORD_OVERHEAD = 2048  # bytes of a batch's header, and a record's own

log = logging.getLogger(__name__)


def internal_topic(group: str, role: str) -> str:
    return f"{group}{_INTERNAL}{role}"


def alerts_topic(settings: KafkaSettings, output: str) -> str:
    return settings.alerts_topic or f"{output}.alerts"


@dataclass(frozen=True)
class Topics:
    """The topics of one group, as they were when a worker started."""

    source: str  # what the models read: the routed topic, or an aligned input
    state: str  # checkpoints; a partition for each of the source's
    progress: str  # the router's in partition 0, and then the same
    output: str
    alerts: str
    dead_letters: str
    found: Mapping[str, Topic]
    record_limits: Mapping[str, int]  # in bytes

    @classmethod
    def set_up(cls, cluster: Cluster, settings: KafkaSettings) -> "Topics":
        """Create what is missing, and refuse what would lose data."""
        group, output = settings.require("group"), settings.require("output")
        state, progress = internal_topic(group, "state"), internal_topic(group, "progress")
        alerts = alerts_topic(settings, output)
        dead_letters = settings.dead_letter_topic or f"{output}.dead-letters"
        names = [output, alerts, dead_letters, *set(settings.input)]
        if len(set(names)) < len(names):
            raise UserError("the input, output, alerts and dead-letter topics must all differ")

        source, shape = (_aligned_input if settings.aligned else routed_topic)(cluster, settings)
        found = {source: shape}
        for name, count in [(state, shape.partitions), (progress, shape.partitions + 1)]:
            found[name] = ensure_topic(cluster, name, count, _COMPACTED, _QUICK_TO_RESTORE)
            if found[name].partitions != count:
                raise UserError(
                    f"{source} has {shape.partitions} partitions, so {name} should have {count}, "
                    f"not {found[name].partitions}. {_PARTED}"
                )
        found[output] = ensure_topic(cluster, output, shape.partitions, {}, _ROOMY)
        found[alerts] = ensure_topic(cluster, alerts, 1, {})
        found[dead_letters] = ensure_topic(cluster, dead_letters, 1, {}, _ROOMY)

        written = [state, progress, output, dead_letters, *([] if settings.aligned else [source])]
        configs = {name: cluster.topic_config(name) for name in written}
        for name in (state, progress):
            if (policy := configs[name]["cleanup.policy"]) != "compact":
                raise UserError(
                    f"{name} has cleanup.policy={policy}, so Kafka would delete the models; "
                    "set cleanup.policy=compact on it"
                )
        limits = {name: int(config["max.message.bytes"]) for name, config in configs.items()}
        topics = cls(source, state, progress, output, alerts, dead_letters, found, limits)
        # Progress is one small record at a time.
        cluster.limit_batches(min(topics.room_in(name) for name in written if name != progress))
        return topics

    @property
    def partitions(self) -> int:
        return self.found[self.source].partitions

    def progress_of(self, number: int | None) -> Partition:
        """Where a source partition's progress is kept; for None, the router's."""
        return Partition(self.progress, 0 if number is None else number + 1)

    def check_partitions(self, count: int) -> None:
        if count != self.partitions:
            raise UserError(f"partitions were added to {self.source}. {_PARTED}")

    def room_in(self, topic: str) -> int:
        """The most bytes of key and value that one record may have, with headers to spare."""
        return min(self.record_limits[topic], MAX_RECORD_BYTES) - _RECORD_OVERHEAD

    def is_own(self, name: str) -> bool:
        """Whether a pattern must pass over a topic, so as not to feed on forecasts or state."""
        return name in self.found or _INTERNAL in name or name.startswith("__")

    def check_unchanged(self, cluster: Cluster) -> None:
        now = cluster.topics(list(self.found))
        for name, was in self.found.items():
            if name not in now or now[name].id != was.id:
                raise UserError(f"{name} was deleted while in use; start the worker again")
        self.check_partitions(now[self.source].partitions)


def ensure_topic(
    cluster: Cluster,
    name: str,
    partitions: int,
    needed: Mapping[str, str],
    tuning: Tuning | None = None,
) -> Topic:
    """The topic, made if it is missing: with the settings needed, and what tuning is allowed."""
    # Looking first spares users who made the topic themselves the right to create it.
    if name not in (found := cluster.topics([name])):
        tuning = tuning or {}
        best = {key: str(values[0]) for key, values in tuning.items()}
        try:
            cluster.create_topic(name, partitions, best | dict(needed))
        except TopicRefused:
            _create_as_allowed(cluster, name, partitions, needed, tuning)
        found = cluster.topics([name])
    if name not in found:
        raise BrokerError(f"{name} was created, but is not there yet")
    return found[name]


def _create_as_allowed(
    cluster: Cluster, name: str, partitions: int, needed: Mapping[str, str], tuning: Tuning
) -> None:
    """Find by dry runs the best that the broker allows of each setting."""
    config, reasons = dict(needed), {}
    for key, values in tuning.items():
        for value in map(str, values):
            try:
                cluster.create_topic(name, partitions, config | {key: value}, dry_run=True)
            except TopicRefused as refusal:
                reasons[key] = refusal.reason
            else:
                config[key] = value
                reasons.pop(key, None)
                break
    try:
        cluster.create_topic(name, partitions, config)
    except TopicRefused:  # a dry run need not consult the broker's policy
        cluster.create_topic(name, partitions, needed)
        reasons = dict.fromkeys(tuning, "it refused them together")
    for key, reason in reasons.items():
        log.info("%s keeps the broker's own %s: %s", name, key, reason)


def routed_topic(cluster: Cluster, settings: KafkaSettings) -> tuple[str, Topic]:
    group = settings.require("group")
    name, state = internal_topic(group, "routed"), internal_topic(group, "state")
    # In this order, since another worker may be creating the two in the opposite one.
    if cluster.topics([state]) and not cluster.topics([name]):
        raise UserError(
            f"group {group} has models but no {name}: it runs with --aligned, or the topic was "
            f"deleted. Go on with --aligned, or {NEW_GROUP}"
        )
    return name, ensure_topic(cluster, name, settings.partitions, _EXPIRING, _LASTING)


def _aligned_input(cluster: Cluster, settings: KafkaSettings) -> tuple[str, Topic]:
    group, name = settings.require("group"), settings.input[0]
    routed = internal_topic(group, "routed")
    found = cluster.topics([name, routed])
    if routed in found:
        raise UserError(f"group {group} has a router; leave --aligned off, or use a new --group")
    if name not in found:
        raise UserError(f"--aligned needs the topic {name} to exist; create it first")
    return name, found[name]
