"""Work shared among forked processes, which start with the kernels already loaded.

Threads would do in principle, as kernels release the interpreter's lock. But a kernel runs for only
microseconds, so threads queue for the lock, and on a busy machine two are slower than one.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from mmap import mmap
from typing import Any

import numpy as np

_work: Callable[[Any], Any]  # in a child


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    """Forking is safe on Linux alone, and is forbidden in a pool's own process."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def shared_counters(count: int) -> np.ndarray:
    """Zeros that a process and its forks all see change."""
    return np.frombuffer(mmap(-1, 8 * count), np.int64)


@contextmanager
def forked(work: Callable[[Any], Any], jobs: Sequence[Any], count: int) -> Iterator[list[Future]]:
    """The futures of `work` on each job, in `count` processes."""
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _adopt, (work,))
    try:
        # DuckDB's threads are idle by now, and no child uses it.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            futures = [pool.submit(_do, job) for job in jobs]
        yield futures
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.SIG_DFL)  # the parent reports it and tidies up
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(job: Any) -> Any:
    return _work(job)
