"""The arrays of release 0.1.0, exactly as they were. Its fingerprint is a hash of their text."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from stream_gnm.core.types import Array

Layout = Mapping[str, np.dtype]


def _each(kind: Any, names: str, *shape: int) -> list[tuple]:
    return [(name, kind, shape) for name in names.split()]


def _packed(*groups: list[tuple]) -> np.dtype:
    return np.dtype([field for group in groups for field in group])


def _aligned(*groups: list[tuple]) -> np.dtype:
    return np.dtype([field for group in groups for field in group], align=True)


def _array(kind: Any, *shape: int) -> np.dtype:
    return np.dtype((kind, tuple(map(int, shape))))


def _table(nodes: int) -> np.dtype:
    return _aligned(
        _each("i8", "size"),
        _each("f8", "lesson", 2),
        _each("i8", "segment"),
        _each("f4", "nodes", nodes),
    )


_HISTORY = _aligned(
    _each("i8", "steps clock_shift"),
    _each("f8", "step_seconds"),
    _each("?", "weekdays been_negative"),
    _each("i8", "bin_width bin_number bin_count"),
    _each("f8", "bin_origin"),
    _each("f8", "recent", 2048),
    _each("f4", "bins", 1024),
)
_ROW = _aligned(
    _each("i8", "series position clock advance number seen seed end known revision"),
    _each("f8", "anchor unit reading value adjusted scale spread low high floor ceiling"),
    _each("f8", "levels", 6),
    _each("f8", "periods seasons", 3),
    _each("i8", "main"),
    _each("f8", "lag"),
)
_SCREEN = _aligned(
    _each("f8", "low high"),
    _each("i8", "believed run last_wild wild_interval"),
    _each("f8", "magnitude"),
    _each("i8", "odd_run upheaval"),
    _each("f8", "upheavals"),
)
_INTAKE = _aligned(
    [("now", _ROW), ("screen", _SCREEN), ("move", "f8"), ("deviations", "f8", (2,))],
    [("unchanged", "i8"), ("unbroken", "i8"), ("shift", "f8"), ("review_at", "i8")],
)
_SEASON = _aligned(
    _each("f8", "period phase cycles level miss"),
    _each("f8", "effects agreement energy", 2),
    [("swing", _table(25)), ("coarse", _table(85)), ("fine", _table(673))],
)
_TRACKS = _packed(
    _each(
        "f8", "adjusted seasonal echo lag seasonal_mean echo_recent echo_level covariance variance"
    )
)
_STANDINGS = _packed(
    _each("f8", "count miss"), _each("f4", "recent newest lasting credit weights", 24)
)
_UNREST = _packed(_each("f8", "count recent usual height"))
_HARDNESS = _packed(_each("f8", "period phase"), _each("i8", "steps"), _each("f4", "excess", 64))
_CALIBRATION = _packed(_each("f8", "count recent usual root discord"))

# The same under any settings, and stored first.
FRONT = {
    "intake": _INTAKE,
    "seasons": _array(_SEASON, 3),
    "past": _array("f4", 2240),
    "tracks": _TRACKS,
}

_ARIMA = _aligned(
    _each("f8", "terms coefficients", 5), _each("f8", "level loss"), _each("f4", "gram", 8, 8)
)
_HOLT_WINTERS = _aligned(
    _each("f8", "level trend loss", 8),
    [("gamma", "f8"), ("period", "i8"), ("season", "f4", (336,)), ("last_error", "i1", (336,))],
)
_SVR = _packed(_each("f8", "lags", 6), _each("f4", "supports", 6, 24), _each("f4", "wins", 24))
_READOUT = _aligned(
    _each("f4", "weights features", 32), _each("f8", "forecast size"), _each("i8", "due lessons")
)
_MEMORY = _packed(_each("f4", "hidden cell", 32))
_ANALOGUES = _aligned(_each("i8", "count searched"), _each("i4", "lags", 12))
_NETWORK = _aligned(
    _each("i1", "genes", 2, 4),
    _each("f4", "coefficients", 2, 4),
    _each("i4", "layers lag"),
    _each("f8", "size"),
)
_SCHEDULE = _packed(_each("i8", "evolved due"))
_REGRESSION = _aligned(
    _each("f4", "gram", 16, 16),
    _each("f4", "coefficients", 16),
    _each("f4", "miss samples"),
    _each("i8", "fresh"),
)
_SAMPLE = _aligned(_each("f4", "features", 16), _each("f8", "baseline spread"))
_LONG_AR = _aligned(
    _each("i8", "order refit_at revision"), _each("f8", "centre"), _each("f4", "weights", 352)
)
_LINE = _packed(_each("f8", "level slope miss"))
_RESET = _packed(_each("f8", "peak fall"), _each("i8", "position"))


def _recurrent(knots: Array) -> Layout:
    return {"memory": _MEMORY, "readouts": _array(_READOUT, len(knots))}


_LAYOUTS: dict[str, Callable[[Array], Layout]] = {
    "arima": lambda knots: {"models": _array(_ARIMA, 2)},
    "holt_winters": lambda knots: {"model": _HOLT_WINTERS},
    "svr": lambda knots: {"model": _SVR, "readouts": _array(_READOUT, len(knots))},
    "rnn": _recurrent,
    "lstm": _recurrent,
    "analogues": lambda knots: {"model": _ANALOGUES},
    "game": lambda knots: {"schedule": _SCHEDULE, "networks": _array(_NETWORK, knots[-1])},
    "direct": lambda knots: {
        "periods": _array("f8", 3),
        "regressions": _array(_REGRESSION, len(knots)),
        "samples": _array(_SAMPLE, knots.sum()),
    },
    "long_ar": lambda knots: {"model": _LONG_AR, "paths": _array("f4", 2, knots[-1])},
    "level": lambda knots: {},
    "trend": lambda knots: {"lines": _array(_LINE, 4), "reset": _RESET},
    "echo": lambda knots: {},
}
_SHIPPED_WEIGHTS = {
    "rnn": "e9c7fb9bcaf65e26e43a8ddf9bc10ef420be26037f781cbb9b66484d97a0cc99",
    "lstm": "131e6aaac1672ab81b137d84694cd00e80a2e02d1edd22cf9ee695aa141a602e",
}


@dataclass(frozen=True)
class OldCell:
    name: str
    fingerprint: str
    layout: Callable[[Array], Layout | None]  # None for a cell that is no longer at hand


BUILT_IN = {
    name: OldCell(name, name + _SHIPPED_WEIGHTS.get(name, ""), layout)
    for name, layout in _LAYOUTS.items()
}


@dataclass(frozen=True)
class Written:
    """The settings under which a series was stored. The defaults are the release's."""

    cells: tuple[OldCell, ...] = tuple(cell for name, cell in BUILT_IN.items() if name != "game")
    gate: str = "adaptive"
    horizon: int = 20
    levels: tuple[float, ...] = (90,)
    rmse_window: int = 100
    seasons: tuple[float, ...] | None = None

    @property
    def knots(self) -> Array:
        powers = range((self.horizon - 1).bit_length())
        return np.array([*(2**power for power in powers), self.horizon])


def _before_cells(written: Written) -> dict[str, np.dtype]:
    knots, places, cells = len(written.knots), written.knots.sum(), len(written.cells)
    gate = {"gate.standings": _array(_STANDINGS, knots), "gate.push": np.dtype("f8")}
    return {
        **FRONT,
        "issued": _array("?", 1 << written.horizon.bit_length()),
        **(gate if written.gate == "adaptive" else {}),
        "intervals.unrest": _UNREST,
        "intervals.hardness": _array(_HARDNESS, 2),
        "intervals.calibration": _array(_CALIBRATION, knots),
        "intervals.stretch": _array("f8", knots, len(written.levels), 2),
        "intervals.issued": _array("f8", places, 2),
        "scores.cell_pending": _array("f8", places, cells),
        "scores.cell_window": _array("f4", written.rmse_window, cells),
        "scores.cell_totals": _array("f8", 2, cells),
        "scores.pending": _array("f8", places + 1),
        "scores.window": _array("f8", written.rmse_window, knots + 1),
        "scores.totals": _array("f8", 2, knots + 1),
    }


def size_of(arrays: Layout) -> int:
    return sum(dtype.itemsize for dtype in arrays.values())


def models(written: Written, size: int = 0) -> dict[str, np.dtype]:
    """The arrays after the durable ones. Padding to `size` stands in for any unknown cells."""
    knots = written.knots
    layouts = [(cell.name, cell.layout(knots)) for cell in written.cells]
    unknown = [index for index, (_, arrays) in enumerate(layouts) if arrays is None]
    first, last = (unknown[0], unknown[-1] + 1) if unknown else (len(layouts), len(layouts))
    before, after = (
        {
            f"cell.{name}.{key}": np.dtype(dtype)
            for name, arrays in run
            for key, dtype in (arrays or {}).items()
        }
        for run in (layouts[:first], layouts[last:])
    )
    before = _before_cells(written) | before
    padding = max(size - size_of(before) - size_of(after), 0)
    return before | ({"unknown": _array("u1", padding)} if unknown else {}) | after


def fingerprint(written: Written, levels: tuple[float, ...]) -> str:
    """As the release worked it out, for as many levels as `written` has."""
    shaping = [
        ("gate", written.gate),
        ("horizon", written.horizon),
        ("levels", levels),
        ("seasons", written.seasons),
    ]
    digest = hashlib.sha256(f"(1, {shaping!r}, ".encode())
    digest.update(_described(written))
    return digest.hexdigest()[:16]


@lru_cache(maxsize=1)
def _described(written: Written) -> bytes:
    cells = [cell.fingerprint for cell in written.cells]
    arrays = {"history": _HISTORY} | models(written)
    return f"{cells!r}, {arrays!r})".encode()
