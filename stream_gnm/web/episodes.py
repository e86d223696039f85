"""The alerts that are firing, and the last ones that were."""

from collections import Counter, deque
from threading import Lock

from stream_gnm.formats.messages import AlertMessage

RESOLVED_KEPT = 2000

Key = tuple[str, str]  # rule and series, which have at most one open episode


def key_of(alert: AlertMessage) -> Key:
    return alert.rule, alert.series


class Episodes:
    """Safe to share between threads."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = Lock()
        self._firing: dict[Key, AlertMessage] = {}
        self._resolved: deque[AlertMessage] = deque(maxlen=RESOLVED_KEPT)
        self._resolved_count = 0
        # All that was published before this time, by the monotonic clock, has been read.
        self.complete_until: float | None = None
        self.posts = Counter({"accepted": 0, "failed": 0})
        self.recorded: dict[Key, float] = {}  # the time of each firing one's Kafka record
        self._unposted: dict[object, dict[Key, str]] = {}  # by forwarder

    def take(self, alert: AlertMessage, recorded: float) -> bool:
        """Open or close an episode. False if too many are open to hold another."""
        key = key_of(alert)
        with self._lock:
            if alert.state == "resolved":
                self._firing.pop(key, None)
                self.recorded.pop(key, None)
                self._resolved.append(alert)
                self._resolved_count += 1
            elif key in self._firing or len(self._firing) < self._limit:
                self._firing[key], self.recorded[key] = alert, recorded
            else:
                return False
        return True

    @property
    def firing_count(self) -> int:
        return len(self._firing)

    def firing(self) -> dict[Key, AlertMessage]:
        with self._lock:
            return self._firing.copy()

    def note_unposted(self, forwarder: object, reasons: dict[Key, str]) -> None:
        with self._lock:
            self._unposted[forwarder] = reasons

    def unposted(self) -> dict[Key, str]:
        """The firing ones that an Alertmanager lacks, and why: they are `old`, or `refused`."""
        with self._lock:
            return {key: why for each in self._unposted.values() for key, why in each.items()}

    def resolved_after(self, count: int) -> tuple[list[AlertMessage], int]:
        """Those resolved after the first `count`, as far as they are kept, and the count now."""
        with self._lock:
            start = max(len(self._resolved) - (self._resolved_count - count), 0)
            return list(self._resolved)[start:], self._resolved_count

    def newest_first(self) -> list[AlertMessage]:
        """The firing ones, then the resolved."""
        with self._lock:
            return [*reversed(self._firing.values()), *reversed(self._resolved)]
