"""The limit on series, which holds for a worker as a whole."""

import logging

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.topics import NEW_GROUP

log = logging.getLogger(__name__)


class Roster:
    """The series of all a worker's partitions."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._homes: dict[str, int] = {}
        self._refused = False

    def __len__(self) -> int:
        return len(self._homes)

    def has_room_for(self, name: str) -> bool:
        if name in self._homes or len(self._homes) < self._limit:
            return True
        if not self._refused:
            self._refused = True
            log.warning(
                "Refusing %r and other new series: this worker has max_series (%d) already. "
                "Raise that, add a worker, or choose series with --include",
                *(name, self._limit),
            )
        return False

    def enter(self, name: str, partition: int) -> None:
        if (home := self._homes.setdefault(name, partition)) != partition:
            raise UserError(
                f"the series {name!r} is in partitions {home} and {partition} of the input, which "
                f"--aligned does not allow: leave that off and {NEW_GROUP}"
            )

    def leave(self, name: str) -> None:
        self._homes.pop(name, None)
