"""Says what is happening while kernels compile, which a cached kernel never does."""

import logging

from numba.core import event

log = logging.getLogger(__name__)


class CompileProgress(event.Listener):
    """Logs each of this package's kernels as its compilation starts."""

    def __init__(self) -> None:
        self._depth = 0  # a kernel's helpers compile inside it
        self._count = 0

    def on_start(self, started: event.Event) -> None:
        self._depth += 1
        function = started.data["dispatcher"].py_func
        if self._depth == 1 and function.__module__.startswith("stream_gnm."):
            if not self._count:
                log.info("Compiling kernels for this machine. Later runs start at once.")
            self._count += 1
            name = function.__module__.removeprefix("stream_gnm.")
            log.info("Compiling kernel %d: %s.%s", self._count, name, function.__name__)

    def on_end(self, ended: event.Event) -> None:
        self._depth -= 1
