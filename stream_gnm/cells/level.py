"""A robust level: the long moving median of the adjusted series, with the seasons put back."""

from stream_gnm.cells.contract import LONG_MEDIAN, SEASONAL, Array, Block
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import lean_kernel


class Level(VersionedCell):
    """The mean method, with a moving median for the mean: ŷ(h) = median + profile[t + h].

    It is hard to beat on bursty series, where most movement is gone a step later.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> model = Forecaster(cells=[Level()], seasons=[])
    >>> for y in [5, 6, 4, 5] * 50 + [9]:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(3)]
    [5, 5, 5]

    References
    ----------
    Hyndman and Athanasopoulos. Forecasting: Principles and Practice, 3rd edition, section 5.2.
    """

    name = "level"

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, out)


@lean_kernel
def _step(rows: Array, outlook: Array, out: Array) -> None:
    for i in range(len(rows)):
        level, profile, path = rows[i].levels[LONG_MEDIAN], outlook[i, SEASONAL, 1:], out[i]
        for h in range(len(path)):
            path[h] = level + profile[h]
