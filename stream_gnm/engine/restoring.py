"""Giving stored state to a pipeline whose settings or models may have changed since.

A stage is kept if its fingerprint and all that shapes it are the same. Any other starts afresh and
is shown the history again, beside stand-ins for the kept ones. If only its shape changed, it then
inherits what still holds.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from stream_gnm.core.records import copy_by_name, locate
from stream_gnm.core.setup import Change
from stream_gnm.core.stage import Stage
from stream_gnm.core.table import SeriesTable
from stream_gnm.engine.pipeline import Pipeline
from stream_gnm.engine.storage import Schema, StoredSeries


class Plan:
    """What becomes of each stage, for every series that was stored under one schema."""

    def __init__(self, pipeline: Pipeline, schema: Schema) -> None:
        self._pipeline, self._preparation = pipeline, pipeline.preparation
        self._change = change = Change(schema.setup, pipeline.setup)
        usable = self._usable(schema)
        self.kept = [stage for stage in usable if not change.touches(*stage.shaped_by)]
        self.heirs = [stage for stage in usable if stage not in self.kept]
        self.lost = [stage for stage in self._with_state() if stage not in usable]
        relearned = [stage for stage in self.lost if stage is not self._preparation.outliers]
        self._needs_relearning = bool(relearned) or any(
            h.needs_relearning(change) for h in self.heirs
        )
        # Most arrays are as they were stored, and are copied as bytes.
        self._as_bytes: list[tuple[Hashable, slice]] = []
        self._by_name: list[tuple[str, str]] = []
        for stage in self.kept:
            for name, dtype in pipeline.layouts[stage.name].items():
                if name not in (schema.dtype[stage.name].names or ()):
                    continue
                stored, start = locate(schema.dtype, stage.name, name)
                if stored == dtype:
                    self._as_bytes.append(
                        ((stage.name, name), slice(start, start + dtype.itemsize))
                    )
                else:
                    self._by_name.append((stage.name, name))

    def _with_state(self) -> list[Stage]:
        return [stage for stage in self._pipeline.stages if self._pipeline.layouts[stage.name]]

    def _usable(self, schema: Schema) -> list[Stage]:
        preparation = self._preparation
        usable = [
            stage
            for stage in self._with_state()
            if schema.fingerprints.get(stage.name) == stage.fingerprint()
            and stage.can_open(schema.dtype[stage.name], schema.setup)
        ]
        if preparation.levels not in usable:  # all else counts rows, and has units, by it
            return [s for s in usable if s in (preparation.archive, preparation.outliers)]
        if preparation.seasons not in usable or self._change.touches("seasons"):
            return [stage for stage in usable if not stage.is_model]
        return usable

    def restore(self, table: SeriesTable, series: int, stored: StoredSeries) -> None:
        """Fill the empty row of a series."""
        for key, place in self._as_bytes:
            table.record(key, series)[:] = stored.body[place]
        for stage, name in self._by_name:
            copy_by_name(table.state[stage, name][series, ...], stored.arrays[stage][name])
        if not self.heirs and not self.lost:
            return
        self._pipeline.bind(table.state)
        self._prepare_again(series)
        for unkept in self.heirs + self.lost:
            if unkept not in self._recovered:
                unkept.reset(series)
        if self._needs_relearning:
            self._relearn_history(series)
        row = self._preparation.newest_row(series)
        row["series"] = series
        for heir in self.heirs:
            heir.inherit(row, stored.arrays[heir.name], self._change)

    @property
    def _recovered(self) -> list[Stage]:
        """The stages that relearning starts from, and so must be whole before it."""
        preparation = self._preparation
        return [preparation.archive, preparation.outliers, preparation.levels, preparation.seasons]

    def _prepare_again(self, series: int) -> None:
        preparation = self._preparation
        if preparation.levels in self.lost or preparation.outliers in self.lost:
            self._relearn_archive(series)
        if preparation.seasons in self.lost:
            preparation.forget_seasons(series)
        if preparation.seasons in self.lost or self._change.touches("seasons"):
            preparation.review_seasons(series)

    def _relearn_archive(self, series: int) -> None:
        preparation = self._preparation
        with _set_aside([s for s in preparation.stages if s in self.kept], series):
            preparation.replay(preparation.rewind_archive(series))

    def _relearn_history(self, series: int) -> None:
        stand_ins = [
            stage for stage in self._pipeline.stages if stage not in self.heirs + self.lost
        ]
        with _set_aside({*stand_ins, *self._recovered}, series):
            for stage in stand_ins:
                if stage not in self._recovered:
                    stage.reset(series)
            self._pipeline.relearn(self._preparation.rewind_history(series))


@contextmanager
def _set_aside(stages: Iterable[Stage], series: int) -> Iterator[None]:
    """Undo whatever happens to a series in some stages."""
    copies = {
        stage: [array[series : series + 1].tobytes() for array in stage.state.values()]
        for stage in stages
    }
    yield
    for stage, saved in copies.items():
        stage.reset(series)
        for array, content in zip(stage.state.values(), saved, strict=True):
            array[series : series + 1].reshape(-1).view(np.uint8)[:] = memoryview(content)
