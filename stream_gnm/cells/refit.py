"""The base of every cell in plain Python.

A model is never stored. The cell keeps a tape of the values that the model was given since it was
last fitted, and plays it to a new model after a restore, which then forecasts the same bits. The
tape is copied from the history at each refit, so that is when late readings reach the model.
"""

import logging
import warnings
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stream_gnm.cells.contract import MEMORY, Array, Block, Record
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.core.errors import UserError

log = logging.getLogger(__name__)


@dataclass
class _Fitted:
    """A model, and what it has been given."""

    taught: tuple[int, int, bytes]
    model: Any = None
    is_broken: bool = False


class RefitCell(VersionedCell):
    """A cell that is three functions of one series' history, of which only `forecast` is required.

    >>> class Drift(RefitCell):
    ...     def forecast(self, model, history, horizon):
    ...         slope = (history[-1] - history[0]) / (len(history) - 1)
    ...         return history[-1] + slope * np.arange(1, horizon + 1)
    >>> Drift(window=100).name
    'drift'
    """

    window = 1024  # the most steps that a fit is given
    refit_every = 256  # steps
    min_history = 16  # steps before the first fit
    standardise = False  # whether to give values less their mean, over their standard deviation
    _options: tuple[str, ...] = ("window", "refit_every", "min_history", "standardise")

    def __init__(self, **options: Any) -> None:
        for key, value in options.items():
            if key not in ("name", "version", *RefitCell._options):
                raise UserError(f"cell {self.name!r} has no option {key!r}")
            setattr(self, key, value)

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def fit(self, history: Array, season: int) -> Any:
        """A new model of `history`. `season` is its longest that fits twice, in steps, or 0."""
        return None

    def update(self, model: Any, history: Array) -> Any:
        """The model once it has seen `history[-1]`, which is new. It may be changed in place."""
        return model

    @abstractmethod
    def forecast(self, model: Any, history: Array, horizon: int) -> ArrayLike:
        """The `horizon` values that follow `history`. It must leave the model as it was."""

    def layout(self, knots: Array) -> dict[str, np.dtype]:
        sizes = self.min_history, self.window, self.refit_every
        if not all(isinstance(size, int) and 1 <= size <= MEMORY for size in sizes):
            raise UserError(
                f"cell {self.name!r}: min_history, window and refit_every "
                f"must be whole numbers from 1 to {MEMORY}"
            )
        counts = [(name, np.int64) for name in ("fitted", "length", "limit", "season")]
        values = ("values", np.float64, (self.window + self.refit_every,))
        return {"tape": np.dtype([*counts, ("centre", np.float64), ("unit", np.float64), values])}

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        with warnings.catch_warnings(action="ignore"):
            for index, row in enumerate(block.rows):
                out[index] = np.nan
                if row["known"] >= min(self.min_history, self.window):
                    tape = state["tape"][row["series"]]
                    self._record(tape, row, block.history(index))
                    self._play(int(row["series"]), tape, out[index])

    def forget(self, series: int) -> None:
        self._models.pop(series, None)

    def _in_format_1(self) -> str:
        return repr((self.name, self.window, self.refit_every, self.min_history, self.standardise))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_models", "faults")}

    @cached_property
    def _models(self) -> dict[int, _Fitted]:
        return {}

    @cached_property
    def faults(self) -> dict[type, Exception]:
        """The first exception of each type that the model has raised."""
        return {}

    def _record(self, tape: Record, row: Record, history: Array) -> None:
        """Add a row's steps to the tape, or start a new one if a refit is due."""
        start, new = tape["length"], row["advance"]
        if start == 0 or start + new >= tape["limit"] or new > len(history):
            start, new = 0, min(len(history), self.window)
            # A young series refits as its history doubles, and the seed spreads a fleet's refits.
            phase = (int(row["position"]) + int(row["seed"])) % self.refit_every
            tape["fitted"] = new
            tape["limit"] = new + min(len(history), self.refit_every - phase)
            tape["season"] = round(row["periods"][2 * row["periods"] + 1 <= new].max(initial=0))
            tape["centre"], tape["unit"] = 0.0, 1.0
            if self.standardise:
                recent = history[-new:]
                tape["centre"], tape["unit"] = recent.mean(), recent.std() if np.ptp(recent) else 1
        tape["values"][start : start + new] = (history[-new:] - tape["centre"]) / tape["unit"]
        tape["length"] = start + new

    def _play(self, series: int, tape: Record, path: Array) -> None:
        """Bring the series' model to the end of its tape, and forecast from there."""
        values = tape["values"][: tape["length"]].copy()
        fitted, season = int(tape["fitted"]), int(tape["season"])
        taught = fitted, season, values.tobytes()
        # The model in hand is checked against the tape, as engines may share one cell.
        held = self._models.pop(series, None)
        if held and held.taught[:2] == taught[:2] and taught[2].startswith(held.taught[2]):
            seen = len(held.taught[2]) // values.itemsize
        else:
            held, seen = _Fitted(taught), fitted - 1
        held.taught = taught
        try:
            if not held.is_broken:
                held.is_broken = True  # until the next refit, if learning raises
                for end in range(seen + 1, len(values) + 1):
                    past = values[:end].copy()
                    is_fit = end == fitted
                    held.model = self.fit(past, season) if is_fit else self.update(held.model, past)
                held.is_broken = False
                forecast = np.asarray(self.forecast(held.model, values, len(path)), np.float64)
                path[:] = tape["centre"] + tape["unit"] * forecast
        except Exception as error:  # one series' trouble with one model must stop nothing else
            if self.faults.setdefault(type(error), error) is error:
                log.warning("cell %r gives no forecast where it raises %r", self.name, error)
        self._models[series] = held
