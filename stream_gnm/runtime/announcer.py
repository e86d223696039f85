"""Keeps the alerts that readers have seen in step with the episodes that the models have.

A replay publishes nothing. Under the settings that it first ran with, it finds the same episodes.
Under others, or with input lost, it may not, and the difference must be published.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from stream_gnm.core.types import Alert
from stream_gnm.runtime.outbox import Outbox
from stream_gnm.runtime.records import Announced, Checkpoint, pack
from stream_gnm.runtime.watermark import MILLISECOND

KEY_PREFIX = b"\xff"  # in the changelog. No name starts so, since names are UTF-8


class Announcer:
    def __init__(self, number: int, ledger: Mapping[str, Checkpoint]) -> None:
        self._number, self._ledger = number, ledger
        self.stored: dict[str, list[Alert]] = {}  # from the changelog, until `reconcile`

    def announce(self, alerts: Iterable[Alert], outbox: Outbox | None) -> None:
        """Note each alert in its series' entry and, unless this is a replay, publish it."""
        changed = {}
        for alert in (alerts := list(alerts)):
            entry = changed[alert.series] = self._ledger[alert.series]
            others = _without(entry.firing, [alert])
            entry.firing = [*others, alert] if alert.state == "firing" else others
        if outbox is not None and alerts:
            outbox.add_alerts(alerts)
            for name, entry in changed.items():
                self._record(name, entry.firing, outbox)

    def reconcile(self, now: int, outbox: Outbox, publish: bool) -> None:
        """End a restore. A changelog of format 1 does not say what is published, so nothing is."""
        found = {name: entry.firing for name, entry in self._ledger.items() if entry.firing}
        for name in sorted(found.keys() | self.stored.keys()):
            seen, firing = self.stored.get(name, []), found.get(name, [])
            ended = [_resolved(alert, now) for alert in _without(seen, firing)]
            if difference := ended + _without(firing, seen):
                self._record(name, firing, outbox)
                outbox.add_alerts(difference if publish else ())
        self.stored = {}

    def _record(self, name: str, firing: list[Alert], outbox: Outbox) -> None:
        value = pack(Announced(firing)) if firing else None
        outbox.changelogs[self._number].append((KEY_PREFIX + name.encode(), value))


def _without(alerts: list[Alert], others: list[Alert]) -> list[Alert]:
    episodes = {(other.rule, other.started) for other in others}
    return [alert for alert in alerts if (alert.rule, alert.started) not in episodes]


def _resolved(alert: Alert, now: int) -> Alert:
    summary = f"{alert.series} is not firing since it was restored"
    timestamp = max(alert.timestamp, now * MILLISECOND)
    return replace(alert, state="resolved", timestamp=timestamp, summary=summary)
