"""Runs stages over samples, a block of rows at a time."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import fields
from itertools import pairwise

import numpy as np

from stream_gnm.core.rows import UNPUBLISHED, Block
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Arrays, Stage
from stream_gnm.core.types import Array, Forecasts
from stream_gnm.jit import lean_kernel
from stream_gnm.jit.maths import copy
from stream_gnm.prepare.archive import recent_values
from stream_gnm.prepare.preparation import Preparation

State = Mapping[Hashable, Array]

# Samples are put series by series, which is kinder to the processor's cache, when there are so
# many and the first series comes back so often.
_WORTH_SORTING, _RETURNS = 256, 3


@lean_kernel
def _survey(samples: Array, targets: Array) -> tuple[bool, bool]:
    """Give each step its place in the result. Says whether to sort, and whether any restarts."""
    steps, returns, restarts = 0, 0, False
    for t in range(len(samples)):
        sample = samples[t]
        gives_row = sample.advance > 0 and not math.isnan(sample.value)
        targets[t] = steps if gives_row else UNPUBLISHED
        steps += gives_row
        returns += t > 0 and sample.row == samples[0].row != samples[t - 1].row
        restarts |= sample.restart
    return returns >= _RETURNS and steps >= _WORTH_SORTING, restarts


@lean_kernel
def _publish(targets: Array, rows: int, figures: tuple, results: tuple) -> None:
    """Copy a block's rows of each figure to their places in its result. All are flat."""
    start = 0
    while start < rows:
        stop, target = start + 1, targets[start]
        while stop < rows and target != UNPUBLISHED and targets[stop] == target + stop - start:
            stop += 1
        for number in range(len(figures) if target != UNPUBLISHED else 0):
            width = len(figures[number]) // len(targets)
            run = results[number][target * width : (target + stop - start) * width]
            copy(run, figures[number][start * width :])
        start = stop


class Pipeline:
    """The state of every series is the caller's, shaped as `layout` says."""

    def __init__(self, setup: Setup, stages: Sequence[Stage]) -> None:
        self.setup, self.preparation = setup, Preparation(setup)
        self.stages = [*self.preparation.stages, *stages]
        self.layouts = {stage.name: stage.layout(setup) for stage in self.stages}
        self.layout: dict[Hashable, np.dtype] = {
            (stage, name): dtype
            for stage, layout in self.layouts.items()
            for name, dtype in layout.items()
        }
        self.work = dict(self.preparation.outputs)
        for stage in stages:
            self.work |= stage.outputs(setup)
        self.figures = {f.name: self.work[f.name] for f in fields(Forecasts) if f.name in self.work}
        self._shapes = [(name, figure.shape[1:]) for name, figure in self.figures.items()]
        self._flat_figures = tuple(figure.reshape(-1) for figure in self.figures.values())
        self._adjusters = [s.adjust for s in stages if type(s).adjust is not Stage.adjust]
        self._steps: list[Callable[[Block], None]] = [stage.step for stage in stages]
        self._state: State = {}

    def bind(self, state: State) -> None:
        """Point the stages at the state. A caller that moves its arrays passes a new mapping."""
        if state is self._state:
            return
        self._state = state
        for stage in self.stages:
            stage.state = {name: state[stage.name, name] for name in self.layouts[stage.name]}
            stage.bind(self.setup, self.work)
        self.preparation.bind()

    def observe(self, stage: Stage, observer: Callable[[Block], None]) -> None:
        """Have each block shown to an observer as soon as a stage is done with it."""
        self._steps.insert(self._steps.index(stage.step) + 1, observer)

    def room(self, rows: int) -> dict[str, Array]:
        """Empty arrays for so many rows of each figure."""
        return {name: np.empty((rows, *shape)) for name, shape in self._shapes}

    def advance(self, state: State, samples: Array, results: Arrays) -> None:
        """Learn from samples, which are used up.

        Each that takes a step fills a row of `results`, which are as `room` makes them.
        """
        self.bind(state)
        targets = np.empty(len(samples), np.int64)
        is_worth_sorting, has_restarts = _survey(samples, targets)
        if is_worth_sorting:
            order = np.argsort(samples["row"], kind="stable")
            samples, targets = samples[order], targets[order]
        flat_results = tuple([result.ravel() for result in results.values()])
        if not has_restarts:
            self.run(samples, targets, flat_results)
            return
        for start, stop in pairwise([0, *np.flatnonzero(samples["restart"]), len(samples)]):
            if start < stop and samples[start]["restart"]:
                start += self._start_again(samples[start:stop])
            self.run(samples[start:stop], targets[start:stop], flat_results)

    def _start_again(self, samples: Array) -> int:
        """Reset the first sample's series, and return how many samples to skip.

        After a change of calendar, the first samples have no value, and stand for the series' last
        readings at their new steps. Those that the archive no longer has are skipped.
        """
        series, recalled = int(samples[0]["row"]), int(np.isnan(samples["value"]).sum())
        values = recent_values(self.preparation.archive.state["rings"][series])
        values = values[np.isfinite(values)][::-1][:recalled][::-1]
        first = recalled - len(values)
        samples["value"][first:recalled] = values
        samples["advance"][first : first + 1] = 1
        self.reset(series)
        return first

    def run(self, samples: Array, targets: Array, flat_results: tuple[Array, ...] = ()) -> None:
        """`advance` for bound state and no restarts. `work` is left holding the last block."""
        for adjust in self._adjusters:
            adjust(samples)
        taken, preparation = 0, self.preparation
        while taken < len(samples):
            taken, block, is_review_due = preparation.fill(samples, targets, taken)
            if not len(block.rows):
                continue
            for step in self._steps:
                step(block)
            if flat_results:
                _publish(self.work["targets"], len(block.rows), self._flat_figures, flat_results)
            for series in preparation.due(block) if is_review_due else ():
                if preparation.drop_early_garbage(series):
                    for stage in self.stages[len(preparation.stages) :]:
                        stage.reset(series)
                elif preparation.review(series):
                    self._restart_models(series)

    def relearn(self, samples: Array) -> None:
        """Show the stages steps of one series' history, which need no adjusting and no review."""
        taken, targets = 0, np.full(len(samples), UNPUBLISHED)
        while taken < len(samples):
            taken, block, _ = self.preparation.fill(samples, targets, taken)
            for step in self._steps:
                step(block)
            self.preparation.postpone_reviews(int(samples[0]["row"]))

    def reset(self, series: int) -> None:
        for stage in self.stages:
            stage.reset(series)

    def _restart_models(self, series: int) -> None:
        for stage in self.stages:
            if stage.is_model:
                stage.reset(series)
