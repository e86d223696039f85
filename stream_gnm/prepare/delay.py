"""Places in a delay line, where what was issued for each knot waits until its target arrives."""

import numpy as np

from stream_gnm.core.setup import Change, Setup
from stream_gnm.core.stage import Layout, Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper


class Delay(Stage):
    """Keeps a ring, a power of two long, of whether each recent step gave a row."""

    name = "delay"
    shaped_by = ("horizon",)

    def layout(self, setup: Setup) -> Layout:
        return {"issued": np.dtype((np.bool_, (1 << setup.horizon.bit_length(),)))}

    def inherit(self, row: Record, stored: Record, change: Change) -> None:
        new, old = self.state["issued"][row["series"]], stored["issued"]
        positions = row["position"] - np.arange(min(len(new), len(old)))
        new[positions % len(new)] = old[positions % len(old)]


@helper
def find_places(now: Record, issued: Array, knots: Array, places: Array, matured: Array) -> None:
    mask, first_place = len(issued) - 1, 0
    for back in range(1, min(now.advance, len(issued))):
        issued[(now.position - back) & mask] = False
    issued[now.position & mask] = True
    for k in range(len(knots)):
        places[k] = first_place + now.position % knots[k]
        matured[k] = issued[(now.position - knots[k]) & mask]
        first_place += knots[k]
