"""The state of one series, between an engine's table and bytes."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from stream_gnm.core.table import SeriesTable
from stream_gnm.engine import storage
from stream_gnm.engine.ensemble import Ensemble
from stream_gnm.engine.format1 import Format1
from stream_gnm.engine.restoring import Plan
from stream_gnm.engine.storage import Schema, StoredSeries

_SCHEMAS_AT_ONCE = 16


class Checkpoints:
    """The table holds the engine's own arrays first, and then the ensemble's."""

    def __init__(self, table: SeriesTable, ensemble: Ensemble) -> None:
        self._table, self._ensemble = table, ensemble
        self._plan = lru_cache(_SCHEMAS_AT_ONCE)(partial(Plan, ensemble))
        self._format_1: Format1 | None = None
        self._saved: Mapping[str, Any] | None = None

    @cached_property
    def _schema(self) -> Schema:
        ensemble = self._ensemble
        own = [pair for pair in self._table.layout.items() if pair[0] not in ensemble.layout]
        stages = [stage for stage in ensemble.stages if ensemble.layouts[stage.name]]
        by_stage = [(stage.name, [*ensemble.layouts[stage.name].items()]) for stage in stages]
        fingerprints = {stage.name: stage.fingerprint() for stage in stages}
        return Schema(ensemble.setup, fingerprints, np.dtype([*own, *by_stage]))

    def pack(self, row: int, facts: Mapping[str, Any]) -> bytes:
        return storage.pack_series(facts, self._schema, self._table.records(row))

    def unpack(self, blob: bytes, saved: Mapping[str, Any] | None = None) -> StoredSeries:
        """`saved` holds the settings of the file that a series comes from, if it does."""
        return storage.unpack_series(blob, partial(self._open_format_1, saved))

    def restore(self, row: int, stored: StoredSeries) -> None:
        """Fill the ensemble's part of an empty row."""
        self._plan(stored.schema).restore(self._table, row, stored)

    def _open_format_1(
        self, saved: Mapping[str, Any] | None, header: dict[str, Any], body: np.ndarray
    ) -> StoredSeries:
        if self._format_1 is None or saved is not self._saved:
            self._format_1 = Format1(self._ensemble.setup, self._ensemble.cell_stages, saved)
            self._saved = saved
        return self._format_1.open(header, body)
