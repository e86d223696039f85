"""Telling a series that has gone from one that is slow, by the habits that it has shown."""

from collections.abc import Container, Mapping
from datetime import timedelta

from stream_gnm.core.units import DAY_MILLIS, MINUTE_MILLIS, SECOND_MILLIS
from stream_gnm.engine.engine import Engine
from stream_gnm.runtime.records import Checkpoint, Pauses

IDLE = 14 * DAY_MILLIS  # unless `evict_after` is set
IDLE_STEPS = 3
IDLE_SEASONS = 2
IDLE_PAUSES = 2
LONGEST_FIRST_PAUSE = 2 * 366 * DAY_MILLIS  # of a series that has come only once

# After this much, a series gives up its place to a new one that would be refused.
OVERDUE = 10 * MINUTE_MILLIS
OVERDUE_STEPS = 5
OVERDUE_WITHOUT_STEP = 25 * 60 * MINUTE_MILLIS


class Eviction:
    """Finds the series of one shard that are to go. Time in which nothing came does not count."""

    def __init__(self, engine: Engine, ledger: Mapping[str, Checkpoint]) -> None:
        self._engine, self._ledger = engine, ledger
        settings = engine.settings
        given = {_millis(rule.evict_after) for rule in settings.series if rule.evict_after}
        limits = given | {_millis(settings.evict_after) if settings.evict_after else IDLE}
        self.pauses = Pauses(resumed=dict.fromkeys(sorted(limits), 0))
        self._overdue: list[str] | None = None  # as of `pauses.now`; the longest quiet last

    def resume(self, stored: Pauses) -> None:
        """End a restore. Under a limit that is new, every series starts its wait now."""
        resumed = {limit: stored.resumed.get(limit, stored.now) for limit in self.pauses.resumed}
        self.pauses = Pauses(stored.now, stored.last, resumed)
        for entry in self._ledger.values():
            if not _last_seen(entry):  # warmed, and stored in format 1
                entry.admitted = stored.now

    def follow(self, watermark: int) -> None:
        if watermark > (now := self.pauses.now):
            if watermark - now > OVERDUE:
                self.pauses.last = (now, watermark)
            self.pauses.now, self._overdue = watermark, None

    def idle(self, last_sweep: int, sweep: int) -> list[str]:
        """Those that have been quiet for longer than they are kept."""
        resumed = self.pauses.resumed
        resumed |= {limit: sweep for limit in resumed if sweep - last_sweep > limit / 2}
        lately = sweep - min(resumed)
        quiet = [name for name, entry in self._ledger.items() if _last_seen(entry) < lately]
        return [name for name in quiet if self._kept_until(name) < sweep]

    def most_overdue(self, spared: Container[str]) -> tuple[int, str] | None:
        """Of those that have missed several readings, the longest quiet: since when, and who."""
        if self._overdue is None:
            found = filter(self._is_overdue, self._ledger)
            self._overdue = sorted(found, key=lambda name: -_last_seen(self._ledger[name]))
        while self._overdue:
            name = self._overdue[-1]
            if name in self._ledger and name not in spared and self._is_overdue(name):
                return _last_seen(self._ledger[name]), name
            self._overdue.pop()
        return None

    def _kept_until(self, name: str) -> float:
        entry, (step, season) = self._ledger[name], self._rhythm(name)
        given = self._engine.evict_after(name)
        limit = _millis(given) if given else IDLE
        waits = [limit, IDLE_STEPS * step]
        if not given:
            waits += [IDLE_SEASONS * season, IDLE_PAUSES * entry.longest_pause]
            if not step:
                waits.append(LONGEST_FIRST_PAUSE)
            elif entry.heard - entry.admitted <= DAY_MILLIS:
                # It has come only once. If it sends in bulk, it pauses as long as that covered.
                waits.append(min(IDLE_PAUSES * entry.readings * step, LONGEST_FIRST_PAUSE))
        return max(_last_seen(entry), self.pauses.resumed[limit]) + max(waits)

    def _is_overdue(self, name: str) -> bool:
        entry, (gap_start, gap_end) = self._ledger[name], self.pauses.last
        seen = _last_seen(entry)
        quiet = max(gap_start - seen, self.pauses.now - max(seen, gap_end))
        if quiet <= max(OVERDUE, IDLE_PAUSES * entry.longest_pause):
            return False
        return quiet > (OVERDUE_STEPS * self._rhythm(name)[0] or OVERDUE_WITHOUT_STEP)

    def _rhythm(self, name: str) -> tuple[float, float]:
        step, season = self._engine.rhythm_seconds(name)
        return step * SECOND_MILLIS, season * SECOND_MILLIS


def _last_seen(entry: Checkpoint) -> int:
    return max(entry.heard, entry.admitted)


def _millis(length: timedelta) -> int:
    return length // timedelta(milliseconds=1)
