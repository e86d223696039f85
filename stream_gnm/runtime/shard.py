"""A set of series that share a source: their models, and what has become of each.

Methods that take an outbox take None during a replay. They then publish nothing, and decide
nothing that depends on other series: admissions and evictions are read from the changelog.
"""

import logging
from collections import Counter
from collections.abc import Container
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from stream_gnm.core.types import Forecasts
from stream_gnm.engine.engine import Engine
from stream_gnm.runtime.announcer import Announcer
from stream_gnm.runtime.batch import Batch, Position
from stream_gnm.runtime.eviction import Eviction
from stream_gnm.runtime.outbox import Outbox
from stream_gnm.runtime.publisher import Publisher
from stream_gnm.runtime.records import Checkpoint, Seed, pack
from stream_gnm.runtime.roster import Roster
from stream_gnm.runtime.silences import Silences
from stream_gnm.runtime.watermark import Cadence

_NEVER_ADMITTED = Checkpoint(next_offset=np.iinfo(np.int64).max)

log = logging.getLogger(__name__)


class Shard:
    """Its driver gives it batches, writes out the outbox, and saves the series in `changed`."""

    def __init__(self, number: int, engine: Engine, publisher: Publisher, roster: Roster) -> None:
        self.number, self.engine = number, engine
        self.ledger: dict[str, Checkpoint] = {}  # each without its state, which the engine has
        self.changed: dict[str, None] = {}  # in order, since the driver last cleared it
        self.unseen: set[str] = set()  # taught by `warm`, and not yet named by the feed
        self.tick = 0  # the watermark, rounded down to one
        self.eviction = Eviction(engine, self.ledger)
        self.announcer = Announcer(number, self.ledger)
        self._silences = Silences(engine, self.ledger)
        self._cadence = Cadence.of(engine.settings)
        self._publisher, self._roster = publisher, roster
        self._unchecked: set[str] = set()  # heard at a time that no tick has yet borne out
        self._has_declined_a_seed = False

    def load(self, name: str, checkpoint: Checkpoint) -> None:
        if checkpoint.state:
            self.engine.restore(name, checkpoint.state)
            self._unchecked.add(name)
            if not checkpoint.heard:
                self.unseen.add(name)
        self._roster.enter(name, self.number)
        self.ledger[name] = replace(checkpoint, state=b"")

    def save(self, name: str, position: Position) -> bytes:
        entry = self.ledger[name]
        entry.next_offset, entry.next_reading = position
        return pack(replace(entry, state=self.engine.export(name)))

    def forget(self, name: str) -> None:
        del self.ledger[name]
        self._roster.leave(name)
        self._silences.forget(name)
        self._unchecked.discard(name)
        self.unseen.discard(name)
        self.changed[name] = None

    def feed(self, batch: Batch, outbox: Outbox | None) -> None:
        """Move time on, and give each series its readings."""
        self.eviction.follow(batch.watermark)
        if (tick := _floor(batch.watermark, self._cadence.tick)) > self.tick:
            self._begin_tick(tick, batch, outbox)
        batch = self._unseen_part(batch) if outbox is None else self._admit(batch, outbox)
        if len(batch.readings):
            self._note_arrivals(batch)
            self._publish(self.engine.ingest(batch.readings), batch.produced, outbox)
        if outbox is not None:
            outbox.tally.readings += len(batch.readings)

    def flush(self, outbox: Outbox) -> None:
        """End a source that will not go on."""
        self._publish(self.engine.flush(), 0, outbox)

    def look_for_silences(self, outbox: Outbox) -> None:
        """By the readings' own stamps, for an engine that has the data clock."""
        self.announcer.announce(self.engine.overdue(), outbox)

    def plant(self, seed: Seed, position: Position, outbox: Outbox | None) -> None:
        """Take a model from `warm`, unless the series has learned as much already."""
        name = seed.series
        if outbox is not None and name not in self.ledger:
            self._enrol(name, position, (), outbox)
        if (entry := self.ledger.get(name, _NEVER_ADMITTED)).next_position > position:
            return
        if entry.readings >= seed.readings:
            if outbox is not None and not self._has_declined_a_seed:
                self._has_declined_a_seed = True
                log.info("Keeping %r and any others that know no less than `warm` taught", name)
            return
        self.announcer.announce(self.engine.drop([name]), outbox)
        admitted = self.tick + self._cadence.tick
        self.load(name, replace(entry, readings=seed.readings, admitted=admitted, state=seed.state))
        self.changed[name] = None

    def most_overdue(self, spared: Container[str]) -> tuple[int, str] | None:
        return self.eviction.most_overdue(spared)

    def evict(self, names: list[str], outbox: Outbox) -> None:
        self.announcer.announce(self.engine.drop(names), outbox)
        for name in names:
            self.forget(name)
            outbox.changelogs[self.number].append((name.encode(), None))
        outbox.tally.evictions += len(names)

    def _begin_tick(self, tick: int, batch: Batch, outbox: Outbox | None) -> None:
        last_sweep, self.tick = _floor(self.tick, self._cadence.sweep), tick
        self._check_record_times(batch)
        if not self.engine.has_data_clock:
            silences = self._silences.fire(tick)
            self.changed |= dict.fromkeys(alert.series for alert in silences)
            self.announcer.announce(silences, outbox)
        if outbox is not None and (sweep := _floor(tick, self._cadence.sweep)) > last_sweep:
            self.evict(self.eviction.idle(last_sweep, sweep), outbox)

    def _check_record_times(self, batch: Batch) -> None:
        """Nothing has been heard later than the feed now says it is, whatever its record said."""
        tick_end = self.tick + self._cadence.tick
        latest = max(tick_end, batch.claim + self._cadence.resolution)
        for name in sorted(self._unchecked):
            entry = self.ledger[name]
            if entry.next_position > batch.start:
                continue  # its checkpoint has been through this tick already
            if max(entry.heard, entry.admitted) > latest:
                entry.heard, entry.admitted = min(entry.heard, latest), min(entry.admitted, latest)
                self.changed[name] = None
            if entry.heard <= tick_end:
                self._unchecked.remove(name)
            self._silences.schedule(name)

    def _unseen_part(self, batch: Batch) -> Batch:
        """The readings that known series' checkpoints do not hold."""
        entries = list(map(self.ledger.get, batch.readings.series, repeat(_NEVER_ADMITTED)))
        ahead = batch.arrivals["offset"] - np.array([entry.next_offset for entry in entries], int)
        within = batch.arrivals["reading"] >= [entry.next_reading for entry in entries]
        return batch.only((ahead > 0) | ((ahead == 0) & within))

    def _admit(self, batch: Batch, outbox: Outbox) -> Batch:
        """Enrol new series while there is room, and leave out the readings of the rest."""
        names = batch.readings.series
        present = dict.fromkeys(names)
        new = [name for name in present if name not in self.ledger]
        if all([self._enrol(name, batch.start, present, outbox) for name in new]):  # noqa: C419
            return batch
        known = np.array([name in self.ledger for name in names])
        outbox.tally.set_aside["series_limit"] += int(np.sum(~known))
        return batch.only(known)

    def _enrol(self, name: str, start: Position, spared: Container[str], outbox: Outbox) -> bool:
        if has_room := self._roster.make_room(name, spared, outbox):
            self.load(name, Checkpoint(*start))
            outbox.changelogs[self.number].append((name.encode(), pack(self.ledger[name])))
        return has_room

    def _note_arrivals(self, batch: Batch) -> None:
        counts, ledger = Counter(batch.readings.series), self.ledger
        for (name, count), (watermark, first, last) in zip(
            counts.items(), batch.times(counts), strict=True
        ):
            entry = ledger[name]
            if not entry.readings:
                self.engine.admit(name, batch.readings.info.get(name), force=True)
            if not entry.heard:
                entry.admitted = first
            elif watermark - entry.heard > entry.longest_pause:
                entry.longest_pause = watermark - entry.heard
            if last > entry.heard:
                entry.heard = last
            entry.readings += count
        self._unchecked.update(counts)
        self.changed |= dict.fromkeys(counts)
        if self.unseen:
            self.unseen.difference_update(counts)

    def _publish(self, forecasts: Forecasts, produced: int, outbox: Outbox | None) -> None:
        rows = self._publisher.thin(forecasts, self.ledger)
        self.announcer.announce(forecasts.alerts, outbox)
        if outbox is not None:
            self._publisher.publish(forecasts, rows, produced, outbox)
            outbox.tally.set_aside.update(self.engine.set_aside)
        self.engine.set_aside.clear()


def _floor(time: int, unit: int) -> int:
    return time // unit * unit
