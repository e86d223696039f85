"""Runs the models over samples: intake, cells, gate, scores and intervals, a block at a time."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from stream_gnm.cells import build_cells
from stream_gnm.core.errors import UserError
from stream_gnm.core.limits import MAX_SEASONS
from stream_gnm.core.rows import CONTEXT, HINTS, PATHS, ROW, TERMS, Block
from stream_gnm.core.settings import did_you_mean
from stream_gnm.core.types import Array
from stream_gnm.engine.model_settings import ModelSettings
from stream_gnm.gates import intervals, scores
from stream_gnm.gates.adaptive import AdaptiveGate
from stream_gnm.gates.contract import Gate
from stream_gnm.gates.paper import PaperGate
from stream_gnm.grid.samples import arrange, samples_of, survey
from stream_gnm.jit import lean_kernel
from stream_gnm.prepare import features, upheaval
from stream_gnm.prepare.history import HISTORY, finished_bins, recent_values
from stream_gnm.prepare.intake import INTAKE, fill_block
from stream_gnm.prepare.past import PAST
from stream_gnm.seasons.profiles import SEASON
from stream_gnm.seasons.review import Review

State = dict[str, Array]

MODELS_VERSION = 1  # raised when stored models would mean something else to the kernels
_LEARNERS = ("tracks", "cell.", "gate.", "intervals.")  # start afresh after an upheaval
BLOCK_ROWS = 64  # few enough that a block's working arrays stay in the processor's cache


def scored_horizons(horizon: int) -> tuple[int, ...]:
    return (*(2**power for power in range((horizon - 1).bit_length())), horizon)


@lean_kernel
def _vet(rows: Array, forecasts: Array, seasons: Array) -> None:
    """Hold forecasts within each series' bounds, and void any that is not finite throughout."""
    for i in range(len(rows)):
        row = rows[i]
        for cell in range(len(forecasts)):
            path, unusable = forecasts[cell, i], False
            for h in range(len(path)):
                unusable |= not abs(path[h] - row.value) < 1e30
            for h in range(len(path)):
                path[h] = np.nan if unusable else min(max(path[h], row.floor), row.ceiling)
        for s in range(MAX_SEASONS):
            seasons[i, s] = row.seasons[s]


class _Workspace:
    """The arrays that one block passes between stages."""

    def __init__(self, rows: int, knots: Array, cells: int) -> None:
        horizon = knots[-1]
        self.rows = np.zeros(rows, ROW)
        self.outlook = np.zeros((rows, PATHS, 1 + horizon))
        self.context = np.zeros((rows, CONTEXT + HINTS), np.float32)
        self.terms = np.zeros((rows, horizon, TERMS), np.float32)
        self.places = np.zeros((rows, len(knots)), np.int64)
        self.matured = np.zeros((rows, len(knots)), np.bool_)
        self.forecasts = np.zeros((cells, rows, horizon))
        self.by_cell = list(self.forecasts)
        self.cell_errors = np.zeros((rows, len(knots), cells))
        self.errors = np.zeros((rows, len(knots) + 1))


class Ensemble:
    """The models of every series. Their state is the caller's, shaped as `layout` says."""

    def __init__(self, settings: ModelSettings, keep_cells: bool = False) -> None:
        self._settings, self._keep_cells = settings, keep_cells
        self._cells = build_cells(settings.cells, settings.recurrent_weights)
        self.cells = tuple(cell.name for cell in self._cells)
        self.scored_horizons = scored_horizons(settings.horizon)
        self._knots = np.array(self.scored_horizons)
        self._levels = intervals.describe(settings.levels)
        if unknown := sorted(settings.paper.priors.keys() - set(self.cells)):
            hint = did_you_mean(unknown[0], list(self.cells))
            raise UserError(f"paper.priors names {unknown[0]!r}, which is not in cells{hint}")
        self._gate: Gate = (
            PaperGate(self.cells, **dict(settings.paper))
            if settings.gate == "paper"
            else AdaptiveGate([cell.prior for cell in self._cells])
        )
        self._work = _Workspace(BLOCK_ROWS, self._knots, len(self.cells))
        self._parts = {
            "gate": self._gate.layout(self._knots),
            "intervals": intervals.layout(self._knots, settings.levels),
            "scores": scores.layout(self._knots, len(self.cells), settings.rmse_window),
        } | {f"cell.{cell.name}": cell.layout(self._knots) for cell in self._cells}
        self.layout = {
            "history": HISTORY,
            "intake": INTAKE,
            "seasons": np.dtype((SEASON, (MAX_SEASONS,))),
            "past": PAST,
            "tracks": features.TRACKS,
            "issued": np.dtype((np.bool_, (1 << settings.horizon.bit_length(),))),
        } | {
            f"{part}.{name}": np.dtype(dtype)
            for part, arrays in self._parts.items()
            for name, dtype in arrays.items()
        }
        self._state: State = {}

    @property
    def fingerprint(self) -> str:
        """Equal for two ensembles only if each can carry on from the other's arrays."""
        shaping = self._settings.model_dump(include={"horizon", "levels", "gate", "seasons"})
        cells = [cell.fingerprint() for cell in self._cells]
        described = repr((MODELS_VERSION, sorted(shaping.items()), cells, self.layout))
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def advance(self, state: State, samples: Array) -> dict[str, Any]:
        """Learn from samples, and return a row of each figure for each that takes a step."""
        if state is not self._state:
            self._bind(state)
        count, needs_arranging = survey(samples)
        if not needs_arranging:
            return self._run(samples, count)
        samples, wanted = arrange(samples)
        figures = self._run(samples, survey(samples)[0])
        return {name: None if rows is None else rows[wanted] for name, rows in figures.items()}

    def relearn(self, state: State, row: int) -> None:
        """Teach fresh models the raw history of a series."""
        history = state["history"][row : row + 1]
        kept = history.copy()
        samples = samples_of(recent_values(kept[0]), row, kept[0]["step_seconds"])
        if not len(samples):
            return
        samples["weekdays"] = kept["weekdays"]
        history["steps"] -= samples["advance"].sum()
        history["bin_width"] *= -1  # the bins are whole already, and reach further back
        self.advance(state, samples)
        history[:] = kept
        self._review(row)

    def forget(self, row: int) -> None:
        for cell in self._cells:
            cell.forget(row)

    def longest_season(self, state: State, row: int) -> float:
        return float(state["intake"][row]["now"]["periods"].max())

    def _bind(self, state: State) -> None:
        self._state = state
        self._own = {
            part: {name: state[f"{part}.{name}"] for name in arrays}
            for part, arrays in self._parts.items()
        }
        self._steps = [
            (cell.step, self._own[f"cell.{cell.name}"], out)
            for cell, out in zip(self._cells, self._work.by_cell, strict=True)
        ]
        self._intake = (
            state["intake"], state["seasons"], state["past"], state["history"], state["issued"],
        )  # fmt: skip

    def _run(self, samples: Array, count: int) -> dict[str, Any]:
        horizon, cells, work = self._settings.horizon, len(self.cells), self._work
        figures = (
            np.empty((count, horizon)),
            np.empty((count, len(self._levels), horizon)),
            np.empty((count, len(self._levels), horizon)),
            np.empty((count, cells)),
            np.empty((count, cells)),
            np.empty((count, len(self._knots) + 1)),
            np.empty(count),
            np.empty((count, MAX_SEASONS)),
        )
        cell_mean = np.empty((count, cells, horizon)) if self._keep_cells else None
        taken = done = 0
        while taken < len(samples):
            taken, made, review_due, restart = fill_block(
                samples, taken, *self._intake, self._knots,
                work.rows, work.outlook, work.places, work.matured,
            )  # fmt: skip
            if made:
                rows = work.rows[:made]
                self._forecast(rows, *([each[done:] for each in figures] if done else figures))
                if cell_mean is not None:
                    cell_mean[done : done + made] = work.forecasts[:, :made].swapaxes(0, 1)
                if review_due:
                    due = self._state["intake"]["review_at"][rows["series"]] <= rows["position"]
                    for row in rows["series"][due].tolist():
                        self._review(row)
                done += made
            if restart >= 0:
                self._clear(restart, self.layout)
        mean, lower, upper, weights, cell_rmse, rmse, anomaly_score, seasons = figures
        return {
            "mean": mean,
            "lower": lower,
            "upper": upper,
            "weights": weights,
            "rmse": rmse[:, 0],
            "naive_rmse": rmse[:, -1],
            "cell_rmse": cell_rmse,
            "horizon_rmse": rmse[:, :-1],
            "anomaly_score": anomaly_score,
            "seasons": seasons,
            "cell_mean": cell_mean,
        }

    def _forecast(
        self,
        rows: Array,
        mean: Array,
        lower: Array,
        upper: Array,
        weights: Array,
        cell_rmse: Array,
        rmse: Array,
        anomaly_score: Array,
        seasons: Array,
    ) -> None:
        work, own, knots = self._work, self._own, self._knots
        outlook, places, matured, forecasts = (
            work.outlook,
            work.places,
            work.matured,
            work.forecasts,
        )
        features.describe(rows, outlook, self._state["tracks"], work.context, work.terms)
        block = Block(
            rows, outlook, work.context, work.terms, self._state["past"], knots, places, matured
        )
        for step, state, out in self._steps:
            step(block, state, out)
        _vet(rows, forecasts, seasons)
        scores.score_cells(block, own["scores"], forecasts, work.cell_errors, cell_rmse)
        self._gate.step(block, own["gate"], forecasts, work.cell_errors, mean, weights)
        scores.score_published(block, own["scores"], mean, work.errors, rmse)
        intervals.bound(
            block, own["intervals"], self._levels, forecasts, work.errors, mean,
            lower, upper, anomaly_score,
        )  # fmt: skip

    def _review(self, row: int) -> None:
        intake, seasons, past, history, _ = self._intake
        restated = upheaval.restate(intake[row], past[row], history[row])
        review = Review(
            intake[row], seasons[row], past[row], history[row], finished_bins(history[row])
        )
        if review.run(self._settings.seasons, restated):
            intake[row]["now"]["seen"] = 0
            self._clear(row, [name for name in self.layout if name.startswith(_LEARNERS)])

    def _clear(self, row: int, names: Iterable[str]) -> None:
        for name in names:
            self._state[name][row] = np.zeros((), self._state[name].dtype)
        self.forget(row)
