"""When each series of a shard will have been quiet for too long."""

from collections.abc import Mapping

from stream_gnm.core.types import Alert
from stream_gnm.core.units import SECOND_MILLIS
from stream_gnm.engine.engine import Engine
from stream_gnm.runtime.records import Checkpoint
from stream_gnm.runtime.watermark import MILLISECOND


class Silences:
    """A silence follows from the series' own state and the watermark, so a replay finds it too."""

    def __init__(self, engine: Engine, ledger: Mapping[str, Checkpoint]) -> None:
        self._engine, self._ledger = engine, ledger
        self._due: dict[str, int] = {}

    def schedule(self, name: str) -> None:
        heard, limit = self._ledger[name].heard, self._engine.silence_limit_seconds(name)
        if heard and limit is not None:
            self._due[name] = heard + int(limit * SECOND_MILLIS)
        else:
            self.forget(name)

    def forget(self, name: str) -> None:
        self._due.pop(name, None)

    def fire(self, now: int) -> list[Alert]:
        alerts = []
        for name in sorted(name for name, at in self._due.items() if at <= now):
            while (at := self._due.get(name)) is not None and at <= now:
                alerts += self._engine.mark_silent(name, at * MILLISECOND)
                self.schedule(name)
        return alerts
