"""The limit on series, which holds for a process as a whole."""

import logging
from collections.abc import Container
from typing import Protocol

from stream_gnm.core.errors import UserError
from stream_gnm.runtime.outbox import Outbox
from stream_gnm.runtime.pace import BATCH_READINGS

log = logging.getLogger(__name__)


class Evicting(Protocol):
    """A shard, as far as the roster needs it."""

    def most_overdue(self, spared: Container[str]) -> tuple[int, str] | None: ...

    def evict(self, names: list[str], outbox: Outbox) -> None: ...


class SplitSeries(UserError):
    """One series has come to two shards."""


class Roster:
    """The series of all a process's shards."""

    def __init__(self, limit: int) -> None:
        self.live: dict[int, Evicting] = {}  # the shards that may be asked to make room
        self._limit = limit
        self._homes: dict[str, int] = {}
        self._has_refused = self._has_displaced = False

    def __len__(self) -> int:
        return len(self._homes)

    @property
    def is_nearly_full(self) -> bool:
        """Whether one batch could fill it. Shards must then keep in step, and batches be brief."""
        return len(self._homes) + BATCH_READINGS > self._limit

    def make_room(self, name: str, spared: Container[str], outbox: Outbox) -> bool:
        """Whether a new series can have a place, which one that has gone quiet may give up."""
        if name in self._homes or len(self._homes) < self._limit:
            return True
        offers = [
            (found, n) for n, shard in self.live.items() if (found := shard.most_overdue(spared))
        ]
        if offers:
            (_, quietest), number = min(offers)
            self.live[number].evict([quietest], outbox)
            if not self._has_displaced:
                self._has_displaced = True
                log.warning(
                    "At max_series (%d): evicting %r and others that have gone quiet, for new ones",
                    *(self._limit, quietest),
                )
        elif not self._has_refused:
            self._has_refused = True
            log.warning(
                "Refusing %r and other new series: there are max_series (%d) already. "
                "Raise that, add a worker, or choose series with --include",
                *(name, self._limit),
            )
        return bool(offers)

    def enter(self, name: str, number: int) -> None:
        if (home := self._homes.setdefault(name, number)) != number:
            raise SplitSeries(f"the series {name!r} is in partitions {home} and {number}")

    def leave(self, name: str) -> None:
        self._homes.pop(name, None)
