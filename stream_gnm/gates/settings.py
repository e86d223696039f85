"""Settings of the gates."""

from pydantic import Field, PositiveFloat

from stream_gnm.core.settings import StrictModel


class PaperGateSettings(StrictModel):
    """The constants of the `paper` gate."""

    epsilon: PositiveFloat = 0.001
    """Added to each cell's distance from the median, in the series' own units."""
    alpha: PositiveFloat = 1.5
    """The factor on the weight of `lstm`."""
    priors: dict[str, PositiveFloat] = Field(default_factory=dict)
    """A prior weight for each cell by name; 1 where none is given."""
