"""The seasonal naive forecast: the last season again, or the last value where there is none."""

from stream_gnm.cells.contract import ECHO, Array, Block
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.jit import lean_kernel
from stream_gnm.jit.maths import copy


@lean_kernel
def _step(rows: Array, outlook: Array, out: Array) -> None:
    for i in range(len(rows)):
        copy(out[i], outlook[i, ECHO, 1:])


class Echo(VersionedCell):
    """Needs no learning, so it carries a series that is young or has just changed."""

    name = "echo"

    def step(self, block: Block, state: dict[str, Array], out: Array) -> None:
        _step(block.rows, block.outlook, out)
