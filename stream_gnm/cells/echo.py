"""The seasonal naive forecast."""

from stream_gnm.cells.contract import ECHO, Array, Block
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.cells.increases import cycles_rising, repeat_increases
from stream_gnm.jit import lean_kernel
from stream_gnm.jit.maths import copy


class Echo(VersionedCell):
    """The last period again, ŷ(h) = y[t + h - m], or the last value where there is no season.

    It needs no learning, so it carries a series that is young or has just changed. Of a
    running total it repeats the increases.

    Examples
    --------
    >>> from stream_gnm import Forecaster
    >>> model = Forecaster(cells=[Echo()], seasons=[4])
    >>> for y in [1, 2, 3, 4] * 10:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(5)]
    [1, 2, 3, 4, 1]

    References
    ----------
    Hyndman and Athanasopoulos. Forecasting: Principles and Practice, 3rd edition, section 5.2.
    """

    name = "echo"

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, block.past, out)


@lean_kernel
def _step(rows: Array, outlook: Array, past: Array, out: Array) -> None:
    for i in range(len(rows)):
        row, history = rows[i], past[rows[i].series]
        cycles = cycles_rising(history, row)
        if cycles:
            repeat_increases(history, row, cycles, out[i])
        else:
            copy(out[i], outlook[i, ECHO, 1:])
