"""Streams a dataset through engines, a few series at a time, on every core.

A series depends on its own readings alone, so this gives what a live worker would have published,
while holding the models of only the series in hand.
"""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from stream_gnm.core.parallel import can_fork, forked, shared_counters, usable_cores
from stream_gnm.core.types import Forecasts
from stream_gnm.engine.engine import Engine
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.files.dataset import Dataset

log = logging.getLogger(__name__)

Outcome = TypeVar("Outcome")

_BATCH_FIGURES = 80_000  # readings times the horizon
_WORTH_FORKING = 30_000  # readings
_GROUP_READINGS = 16_384
_GROUP_SERIES = 128
_GROUP_FIGURES = 50_000  # series times the horizon squared, which a backtest holds for each cell


@dataclass(frozen=True)
class Group:
    """Neighbouring series of a dataset, which one engine takes together."""

    names: list[str]
    counts: list[int]
    start: int  # among the readings of `Dataset.by_series`


# Takes a group's engine and its forecasts, each series in time order, and sums them up.
Digest = Callable[[Group, Engine, Iterator[Forecasts]], Outcome]


def run_groups(
    dataset: Dataset,
    settings: EngineSettings,
    digest: Digest[Outcome],
    *,
    keep_cells: bool = False,
    in_order: bool = False,
) -> list[Outcome]:
    """The digest of each group, in order of name. `in_order` keeps the work in this process."""
    engine = Engine.from_settings(settings, keep_cells, data_clock=True)
    groups, batch = list(_groups(dataset, settings)), _BATCH_FIGURES // settings.horizon
    done, stopping = shared_counters(len(groups)), shared_counters(1)

    def stream(index: int) -> Iterator[Forecasts]:
        group = groups[index]
        for readings in dataset.by_series(group.start, group.start + sum(group.counts), batch):
            if stopping[0]:
                raise CancelledError
            yield engine.ingest(readings)
            done[index] += len(readings)
        yield engine.flush()

    def work(index: int) -> tuple[Outcome, Counter[str]]:
        engine.set_aside.clear()
        outcome = digest(groups[index], engine, stream(index))
        engine.drop(groups[index].names)
        return outcome, engine.set_aside.copy()

    # Another library's model may hold threads or devices that do not survive a fork.
    is_built_in = all(isinstance(cell, str) for cell in settings.cells or ())
    may_fork = is_built_in and not in_order and can_fork() and len(dataset) >= _WORTH_FORKING
    processes = min(usable_cores(), len(groups)) if may_fork else 1
    if processes > 1:
        engine.ingest(next(dataset.by_series(0, 64)))  # sorts, and loads the kernels, just once
        engine.drop(engine.names())
        with forked(work, range(len(groups)), processes) as futures, _progress(done, len(dataset)):
            try:
                results = [future.result() for future in futures]
            finally:
                stopping[0] = True
    else:
        with _progress(done, len(dataset)):
            results = list(map(work, range(len(groups))))
    if set_aside := sum((counts for _, counts in results), Counter[str]()):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(set_aside.items()))
        log.info("readings set aside: %s", reasons)
    return [outcome for outcome, _ in results]


def _groups(dataset: Dataset, settings: EngineSettings) -> Iterator[Group]:
    most = min(_GROUP_SERIES, _GROUP_FIGURES // settings.horizon**2, settings.max_series)
    group, end = Group([], [], 0), 0
    for name, count in zip(dataset.names, dataset.counts, strict=True):
        is_full = len(group.names) >= most or end + count - group.start > _GROUP_READINGS
        if group.names and is_full:
            yield group
            group = Group([], [], end)
        group.names.append(name)
        group.counts.append(count)
        end += count
    yield group


def _progress(done: np.ndarray, total: int) -> AbstractContextManager[object]:
    """A bar that watches `done`, on a terminal or in a notebook."""
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        return nullcontext()
    from rich.console import Console
    from rich.live import Live
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True))
    task = bar.add_task(f"{total:,} readings", total=total)

    def draw() -> Progress:
        bar.update(task, completed=int(done.sum()))
        return bar

    return Live(console=bar.console, get_renderable=draw, transient=True, redirect_stdout=False)
