"""Says what is happening while kernels compile, which a cached kernel never does."""

import logging
from collections.abc import Callable
from typing import Any

from stream_gnm.jit.internals import CompileListener

log = logging.getLogger(__name__)


class CompileProgress(CompileListener):
    """Logs each of this package's kernels as its compilation starts."""

    _count = 0

    def started(self, function: Callable[..., Any]) -> None:
        if not self._count:
            log.info("Compiling kernels for this machine. Later runs start at once.")
        self._count += 1
        module = function.__module__.removeprefix("stream_gnm.")
        log.info("Compiling kernel %d: %s.%s", self._count, module, function.__name__)
