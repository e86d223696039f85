"""A robust level: the long moving median of the adjusted series, with the seasons put back."""

from stream_gnm.cells.contract import LONG_MEDIAN, SEASONAL, Array, Block
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import lean_kernel


@lean_kernel
def _step(rows: Array, outlook: Array, out: Array) -> None:
    for i in range(len(rows)):
        level, seasonal, path = rows[i].levels[LONG_MEDIAN], outlook[i, SEASONAL, 1:], out[i]
        for h in range(len(path)):
            path[h] = level + seasonal[h]


class Level(VersionedCell):
    """Hard to beat on bursty series, where most movement is gone a step later."""

    name = "level"

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, out)
