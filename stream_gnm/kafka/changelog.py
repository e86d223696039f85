"""A shard's partition of the state topic: loading its series, and saving them in turn."""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.engine.storage import CorruptState
from stream_gnm.kafka.job import Tools
from stream_gnm.kafka.source import Cursor
from stream_gnm.kafka.transaction import Transaction
from stream_gnm.runtime.announcer import KEY_PREFIX
from stream_gnm.runtime.batch import Batch, Position
from stream_gnm.runtime.records import Announced, Checkpoint, CorruptRecord, Seed, unpack
from stream_gnm.runtime.shard import Shard

# Each reading earns its partition some bytes of checkpoint: enough to save all of a worker's
# series once in SWEEP_READINGS, which bounds a replay, but always fewer than its forecast takes.
SWEEP_READINGS = 1_000_000
CREDIT_BYTES = (50, 300)
CREDIT_BYTES_A_SECOND = 1 << 20  # of the models' time, if that is more: a replay takes as long
LEAST_COST = 48 << 10  # a young series is small, but takes as long to save


class Unsaved(NamedTuple):
    """The moment at which a series first differed from its checkpoint."""

    cursor: Cursor
    wall: float


class Changelog:
    def __init__(self, tools: Tools, shard: Shard) -> None:
        self._tools, self._shard = tools, shard
        self.unsaved: OrderedDict[str, Unsaved] = OrderedDict()  # the longest unsaved first
        self._discarded: list[bytes] = []  # keys whose loss was accepted
        self._credit = 0

    def load(self, key: bytes, stored: bytes) -> None:
        name = key.removeprefix(KEY_PREFIX).decode(errors="replace")
        where = f"the checkpoint of {name!r} in {self._tools.topics.state}"
        try:
            if key.startswith(KEY_PREFIX):
                self._shard.announcer.stored[name] = unpack(stored, Announced, where).firing
            else:
                self._shard.load(name, unpack(stored, Checkpoint, where))
        except (CorruptRecord, CorruptState):
            self._tools.lose(f"{where} is corrupt", "start that series afresh")
            self._discarded.append(key)

    def discard_losses(self, transaction: Transaction) -> None:
        """End a restore: delete what was corrupt, and series whose readings have all expired."""
        for name in [name for name, entry in self._shard.ledger.items() if not entry.readings]:
            self._shard.forget(name)
            self._discarded.append(name.encode())
        while self._discarded:
            transaction.changelogs[self._shard.number].append((self._discarded.pop(), None))

    def note_changes(self, since: Cursor) -> None:
        moment, ledger = Unsaved(since, self._tools.now()), self._shard.ledger
        for name in self._shard.changed:
            if name in ledger:
                self.unsaved.setdefault(name, moment)
            else:
                self.unsaved.pop(name, None)
        self._shard.changed.clear()

    def earn(self, part: Batch | Seed, fleet: int) -> None:
        if isinstance(part, Seed):
            self._credit += max(len(part.state), LEAST_COST)
        else:
            rate = np.clip(fleet * LEAST_COST / SWEEP_READINGS, *CREDIT_BYTES)
            for_time = self._tools.pace.last_seconds * CREDIT_BYTES_A_SECOND
            self._credit += int(max(rate * len(part.readings), for_time))

    def save_due(self, position: Position, transaction: Transaction, everything: bool) -> None:
        tools, tally = self._tools, transaction.tally
        overdue = tools.now() - tools.settings.checkpoint_interval.total_seconds()
        while self.unsaved and tools.pace.has_room(tally.checkpoint_bytes):
            name, since = next(iter(self.unsaved.items()))
            if not (everything or self._credit > 0 or since.wall <= overdue):
                break
            overdue = -np.inf  # the merely old go one to a step, so as not to hold up forecasts
            del self.unsaved[name]
            key, value = name.encode(), self._shard.save(name, position)
            self._check_size(name, len(key) + len(value))
            transaction.changelogs[self._shard.number].append((key, value))
            self._credit -= max(len(value), LEAST_COST) if self._credit > 0 else 0
            tally.checkpoints += 1
            tally.checkpoint_bytes += len(key) + len(value)
        if not self.unsaved:
            self._credit = min(self._credit, 0)

    def _check_size(self, name: str, size: int) -> None:
        topics = self._tools.topics
        if size > (room := topics.room_in(topics.state)):
            raise UserError(
                f"the checkpoint of {name!r} takes {size} bytes, and {topics.state} has room for "
                f"{room}: raise the topic's max.message.bytes, or lower horizon or rmse_window"
            )
