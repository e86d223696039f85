"""Settings of the models. Changing one resets only the stored stages that it shapes."""

from typing import Annotated, Any, Literal

from pydantic import Field

from stream_gnm.core.limits import MAX_HORIZON, MAX_SEASONS
from stream_gnm.core.settings import StrictModel
from stream_gnm.gates.settings import PaperGateSettings


class ModelSettings(StrictModel):
    """What is forecast, and by which cells and gate."""

    horizon: int = Field(20, ge=1, le=MAX_HORIZON)
    """Steps ahead to forecast."""
    levels: tuple[Annotated[float, Field(gt=0, lt=100)], ...] = Field(
        (90,), min_length=1, max_length=16
    )
    """Coverage of each interval, in percent."""
    cells: tuple[Any, ...] | None = None
    """The cells of the ensemble; every built-in one but `game` by default."""
    gate: Literal["adaptive", "paper"] = "adaptive"
    """How the cells are weighted."""
    paper: PaperGateSettings = PaperGateSettings()
    """The constants of the `paper` gate."""
    rmse_window: int = Field(100, ge=1, le=10_000)
    """Steps over which each RMSE is taken."""
    seasons: tuple[Annotated[float, Field(ge=2, le=1e9)], ...] | None = Field(
        None, max_length=MAX_SEASONS
    )
    """Periods in steps, whole or not; `[]` for none. Found from the data by default."""
    weights: str | None = None
    """A file from `stream-gnm train` to use in place of the shipped weights."""
    recurrent_weights: str | None = None
    """Likewise, for the recurrent cells alone."""
