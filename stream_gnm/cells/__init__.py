"""The forecasting cells. A built-in one is a file here and a line in `BUILT_IN`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from stream_gnm.cells.analogues import Analogues
from stream_gnm.cells.arima import Arima
from stream_gnm.cells.contract import MAX_CELLS, Cell
from stream_gnm.cells.cycles import Cycles
from stream_gnm.cells.direct import Direct
from stream_gnm.cells.echo import Echo
from stream_gnm.cells.game import Game
from stream_gnm.cells.holt_winters import HoltWinters
from stream_gnm.cells.level import Level
from stream_gnm.cells.long_ar import LongAutoregression
from stream_gnm.cells.recurrent import Lstm, Recurrent, Rnn
from stream_gnm.cells.structural import Structural
from stream_gnm.cells.svr import Svr
from stream_gnm.cells.trend import Trend
from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import did_you_mean

BUILT_IN: dict[str, type[Cell]] = {
    "arima": Arima,
    "holt_winters": HoltWinters,
    "svr": Svr,
    "rnn": Rnn,
    "lstm": Lstm,
    "analogues": Analogues,
    "game": Game,
    "direct": Direct,
    "long_ar": LongAutoregression,
    "level": Level,
    "trend": Trend,
    "echo": Echo,
    "structural": Structural,
    "cycles": Cycles,
}
# GAME costs more than it adds to the others, so it runs only when it is named.
DEFAULT = tuple(name for name in BUILT_IN if name != "game")


def build_cell(wanted: Any, recurrent_weights: str | None = None) -> Cell:
    if isinstance(wanted, Cell):
        return wanted
    if not isinstance(wanted, str):
        from stream_gnm.cells.adapters import adapt

        return adapt(wanted)
    if wanted in BUILT_IN:
        kind = BUILT_IN[wanted]
        return kind(recurrent_weights) if issubclass(kind, Recurrent) else kind()
    hint = did_you_mean(wanted, list(BUILT_IN)) or f"; choose from {', '.join(BUILT_IN)}"
    raise UserError(f"unknown cell {wanted!r}{hint}")


def build_cells(wanted: Sequence[Any] | None, recurrent_weights: str | None = None) -> list[Cell]:
    """The cells that the `cells` setting asks for; the default ones if it is not set."""
    cells = [
        build_cell(each, recurrent_weights) for each in (DEFAULT if wanted is None else wanted)
    ]
    if not 1 <= len(cells) <= MAX_CELLS:
        raise UserError(f"an ensemble takes from 1 to {MAX_CELLS} cells, not {len(cells)}")
    name, count = Counter(cell.name for cell in cells).most_common(1)[0]
    if count > 1:
        raise UserError(f"{count} cells are named {name!r}; give each a name of its own")
    return cells
