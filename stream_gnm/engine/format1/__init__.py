"""Opening series that release 0.1.0 stored, as if format 2 had stored them.

Format 1 has one run of bytes under one fingerprint. `identify` works out the settings behind that
fingerprint, and this file then says where each stage's arrays lie. Sizes, names and versions here
are those of the past, and never follow the models: a stage that has changed since is restored as
any changed stage is.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype

from stream_gnm.core.records import locate
from stream_gnm.core.setup import Setup
from stream_gnm.core.types import Array, Record
from stream_gnm.engine.cell_stages import CellStage
from stream_gnm.engine.format1 import layout
from stream_gnm.engine.format1.identify import Search
from stream_gnm.engine.format1.layout import Written
from stream_gnm.engine.storage import Schema, StoredSeries

_Place = tuple[np.dtype, int]  # an array's type, and its offset in the body

_GRID_RENAMED = {"ticked": "sampled"}
_SCREEN_RENAMED = {
    "last_wild": "last_outlier",
    "wild_interval": "outlier_interval",
    "upheaval": "since_shift",
    "upheavals": "shifts",
}
_UNKNOWN_SEASONS = (0.0,)  # unlike any setting, so that they are reviewed


class Format1:
    """Opens series for one pipeline. `saved` holds the settings in a file's header, if any."""

    def __init__(
        self, setup: Setup, cells: Sequence[CellStage], saved: Mapping[str, Any] | None = None
    ) -> None:
        self._setup, self._search = setup, Search(setup, cells, saved)
        self._schemas: dict[str, tuple[Schema, bool]] = {}

    def open(self, header: Mapping[str, Any], body: Array) -> StoredSeries:
        key = repr((header["fingerprint"], header["durable"]))
        if key not in self._schemas:
            self._schemas[key] = self._identify(header, len(body))
        schema, is_identified = self._schemas[key]
        stored = StoredSeries(header["facts"], schema, body)
        if is_identified or _lines_up(stored.arrays):
            return stored
        return StoredSeries(stored.facts, _archive_alone(schema), body)

    def _identify(self, header: Mapping[str, Any], size: int) -> tuple[Schema, bool]:
        durable = {
            name: np.dtype((descr_to_dtype(ast.literal_eval(description)), tuple(shape[1:])))
            for name, (description, shape) in header["durable"].items()
        }
        models_size = size - layout.size_of(durable)
        written = self._search.find(header["fingerprint"], models_size)
        models = layout.models(written, models_size) if written else layout.FRONT
        return self._schema(_Body(np.dtype([*(durable | models).items()])), written), bool(written)

    def _schema(self, old: "_Body", written: Written | None) -> Schema:
        setup = self._setup_of(written)
        stages = _preparation(old) | (_models(old) if written else {})
        fingerprints = {name: f"{name}:1" for name in stages}
        for cell in written.cells if written else ():
            if arrays := old.under(f"cell.{cell.name}.", cell.layout(setup.knots) or ()):
                stages[f"cell {cell.name}"] = arrays
                fingerprints[f"cell {cell.name}"] = self._search.label(cell)
        parts = {
            "grid": old.join(old.fields("grid", renamed=_GRID_RENAMED)),
            "episodes": old.at("episodes"),
        } | {name: old.join(arrays) for name, arrays in stages.items()}
        return Schema(setup, fingerprints, old.join(parts)[0])

    def _setup_of(self, written: Written | None) -> Setup:
        now = self._setup
        if not written:
            return Setup(now.horizon, now.levels, now.rmse_window, _UNKNOWN_SEASONS, (), "")
        # The paper gate's constants were not in the fingerprint, and are taken to be the same.
        is_same_gate = f"{now.gate}:".startswith(f"{written.gate}:1:")
        return Setup(
            horizon=written.horizon,
            levels=written.levels,
            rmse_window=written.rmse_window,
            seasons=None if written.seasons is None else tuple(sorted(written.seasons)),
            cells=tuple(map(self._search.label, written.cells)),
            gate=now.gate if is_same_gate else f"{written.gate}:1",
        )


def _lines_up(arrays: Record) -> bool:
    """Whether the first arrays of a series from unknown models agree with its archive."""
    now, rings = arrays["levels"]["tracker"]["now"], arrays["archive"]["rings"]
    history, recent = arrays["levels"]["history"], rings["recent"]
    if now["position"] != rings["steps"] - 1 or not 0 < now["known"] <= now["end"] <= len(history):
        return False
    newest = [now["value"], recent[now["position"] % len(recent)]]  # the latter after a repair
    offsets = (np.array(newest) - now["anchor"]) / now["unit"]
    return bool(np.isclose(offsets, history[now["end"] - 1]).any())


@lru_cache(maxsize=16)
def _archive_alone(schema: Schema) -> Schema:
    return replace(schema, fingerprints={"archive": schema.fingerprints["archive"]})


class _Body:
    """Picks parts out of a format 1 body and regroups them, without moving a byte."""

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype

    def at(self, *path: str) -> _Place:
        return locate(self._dtype, *path)

    def fields(self, *path: str, renamed: Mapping[str, str] | None = None) -> dict[str, _Place]:
        names = self.at(*path)[0].names or ()
        return {(renamed or {}).get(name, name): self.at(*path, name) for name in names}

    def under(self, prefix: str, names: Any) -> dict[str, _Place]:
        stored = self._dtype.names or ()
        return {name: self.at(prefix + name) for name in names if prefix + name in stored}

    def join(self, parts: Mapping[str, _Place]) -> _Place:
        formats, offsets = zip(*parts.values(), strict=True)
        fields = {"names": list(parts), "formats": formats, "offsets": offsets}
        return np.dtype(fields | {"itemsize": self._dtype.itemsize}), 0  # type: ignore[call-overload]


def _preparation(old: _Body) -> dict[str, dict[str, _Place]]:
    """The stages whose place no setting moved."""
    intake = old.fields("intake")
    now = old.join(old.fields("intake", "now") | {"time": old.at("grid", "calendar", "time")})
    tracker = {name: intake[name] for name in ("move", "deviations", "unchanged", "unbroken")}
    screen = old.fields("intake", "screen", renamed=_SCREEN_RENAMED)
    schedule = old.join({"review_at": intake["review_at"]})
    return {
        "archive": {"rings": old.at("history")},
        "outliers": {"screen": old.join(screen | {"last_shift": intake["shift"]})},
        "levels": {"tracker": old.join({"now": now} | tracker), "history": old.at("past")},
        "seasons": {"profiles": old.at("seasons"), "schedule": schedule},
        "features": {"tracks": old.at("tracks")},
    }


def _models(old: _Body) -> dict[str, dict[str, _Place]]:
    """The gate and the intervals were of another design, and are relearned."""
    stages = {"delay": {"issued": old.at("issued")}}
    for stage, prefix in ("cell_scores", "scores.cell_"), ("mean_scores", "scores."):
        stages[stage] = old.under(prefix, ("pending", "totals"))
        stages[stage]["windows"] = old.at(prefix + "window")
    return stages
