"""How much work goes into one commit, judged by what work has lately cost."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stream_gnm.engine.settings import EngineSettings

COMMIT_SECONDS = 0.5
COMMIT_BYTES = 16 << 20  # of forecasts, and as many again of checkpoints
BATCH_SECONDS = 0.1
BATCH_BYTES = 4 << 20
BATCH_READINGS = 2048
# Where a reading's cost can leap, the last batch says little of the next. One that ends a held
# stretch brings up to 2,048 steps, and models in plain Python may all refit at once.
HELD_BATCH_READINGS = 128
PYTHON_BATCH_READINGS = 16
_BYTES_A_NUMBER = 24  # in a message

_SHORTEST_SECONDS = 1e-9  # a coarse clock may show none
_LEAST_SHARE = 2**-10
_CUT_AFTER_FAILURE = 0.25
_GROWTH_AFTER_SUCCESS = 1.05  # slow, since each failure costs a restore


class Pace:
    """Sizes batches to take a moment each, and says when a commit has enough of them.

    `share` is the part of the usual commit that is tried. It falls when one fails, so that a slow
    link or a strict broker is met by a commit small enough to pass.
    """

    def __init__(self, settings: EngineSettings, seconds: Callable[[], float]) -> None:
        holds = "hold" in (settings.fill, *(block.fill for block in settings.series))
        most = HELD_BATCH_READINGS if holds else BATCH_READINGS
        most = PYTHON_BATCH_READINGS if settings.has_own_cells else most
        self._most = min(most, BATCH_BYTES / (settings.forecast_size * _BYTES_A_NUMBER))
        self._readings = 1.0
        self._seconds = seconds
        self._began = seconds()
        self.share = 1.0
        self.last_seconds = 0.0  # that a batch took

    @property
    def readings(self) -> int:
        """The size of the next batch."""
        return max(int(min(self._readings, self._most * self.share)), 1)

    @contextmanager
    def timing(self, readings: int) -> Iterator[None]:
        """Learn the cost of a reading from the batch that is worked on meanwhile."""
        began = self._seconds()
        yield
        self.last_seconds = self._seconds() - began
        if readings:
            cost = max(self.last_seconds, _SHORTEST_SECONDS) / readings
            self._readings = max(min(BATCH_SECONDS / cost, 2 * self._readings, self._most), 1)

    def begin(self) -> None:
        self._began = self._seconds()

    def has_time(self) -> bool:
        return self._seconds() - self._began < COMMIT_SECONDS * self.share

    def has_room(self, size: int) -> bool:
        return size < COMMIT_BYTES * self.share

    def failed(self) -> None:
        self.share = max(self.share * _CUT_AFTER_FAILURE, _LEAST_SHARE)

    def succeeded(self) -> None:
        self.share = min(self.share * _GROWTH_AFTER_SUCCESS, 1.0)
