"""The stages that the settings ask for, in order. A new stage is a file and a line here."""

from stream_gnm.cells import build_cells
from stream_gnm.core.setup import Setup, scored_horizons
from stream_gnm.core.weights import read_weights
from stream_gnm.engine.cell_stages import CellMeans, CellStage, Vetting
from stream_gnm.engine.model_settings import ModelSettings
from stream_gnm.engine.pipeline import Pipeline, State
from stream_gnm.gates.adaptive import AdaptiveGate
from stream_gnm.gates.intervals import Intervals
from stream_gnm.gates.paper import PaperGate, check_priors
from stream_gnm.gates.scores import CellScores, MeanScores
from stream_gnm.kinds.stage import Kinds
from stream_gnm.prepare.course import Following
from stream_gnm.prepare.features import Features
from stream_gnm.seasons.rests import Rests


class Ensemble(Pipeline):
    """The models of every series."""

    def __init__(self, settings: ModelSettings, keep_cells: bool = False) -> None:
        cells = build_cells(settings.cells, settings.recurrent_weights or settings.weights)
        self.cells = tuple(cell.name for cell in cells)
        self.cell_stages = [CellStage(cell, index) for index, cell in enumerate(cells)]
        self.scored_horizons = scored_horizons(settings.horizon)
        check_priors(settings.paper, self.cells)
        weights = read_weights(settings.weights)
        self.intervals = Intervals(weights)
        self.gate = (
            PaperGate(self.cells, settings.paper)
            if settings.gate == "paper"
            else AdaptiveGate({cell.name: cell.prior for cell in cells}, weights)
        )
        stages = [
            Features(),
            *self.cell_stages,
            Vetting(),
            *([CellMeans()] if keep_cells else []),
            CellScores(),
            self.gate,
            self.intervals,
            Rests(),
            Following(),
            Kinds(),
            MeanScores(),
        ]
        setup = Setup(
            horizon=settings.horizon,
            levels=tuple(settings.levels),
            rmse_window=settings.rmse_window,
            seasons=None if settings.seasons is None else tuple(sorted(settings.seasons)),
            cells=tuple(stage.fingerprint() for stage in self.cell_stages),
            gate=self.gate.fingerprint(),
        )
        super().__init__(setup, stages)

    def longest_season(self, state: State, row: int) -> float:
        self.bind(state)
        return float(self.preparation.newest_row(row)["periods"].max())
