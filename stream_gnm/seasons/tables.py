"""A table of nodes around a season, joined by straight lines."""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import DAYS_A_WEEK
from stream_gnm.jit import helper
from stream_gnm.jit.maths import storable
from stream_gnm.seasons.days import NUDGE, place_in_week

FINE_NODES = 672  # a week of quarter hours
COARSE_NODES = 84
SWING_NODES = 24


def layout(nodes: int) -> np.dtype:
    return np.dtype(
        [
            ("size", np.int64),
            # Lessons wait here until their node is behind us, or the outlook would chase noise.
            ("lesson", np.float64, (2,)),
            ("segment", np.int64),
            ("nodes", np.float32, (nodes + 1,)),  # the first is repeated at the end
        ],
        align=True,
    )


@helper
def add_path(table: Record, period: float, phase: float, factor: float, path: Array) -> float:
    """Add a table, from a phase on, to a path. Returns the table's value at that phase."""
    nodes, size = table.nodes[:], table.size
    place, pace, present = phase * size, size / period, 0.0
    for h in range(len(path)):
        if place >= size:
            place -= size
        left = np.uint32(place)
        value = nodes[left] + (place - left) * (nodes[left + 1] - nodes[left])
        path[h] += factor * value
        present = value if h == 0 else present
        place += pace
    return present


@helper
def _share(table: Record, days: Record, node: int, lesson: float) -> None:
    """Teach the same time of each other day of the same kind."""
    day = int(place_in_week(days, node / table.size))
    for later in range(1, DAYS_A_WEEK):
        if days.is_off[(day + later) % DAYS_A_WEEK] == days.is_off[day]:
            other = (node + later * table.size // DAYS_A_WEEK) % table.size
            table.nodes[other] = storable(table.nodes[other] + lesson)


@helper
def teach(table: Record, season: Record, error: float, shared: float) -> None:
    """Move the nodes around the present phase, and by a share of that those of days alike."""
    place, pace = season.phase * table.size, table.size / season.period
    left = min(int(place + NUDGE), table.size - 1)
    if left != table.segment:  # a gap passed over the nodes that were waiting
        table.lesson[0] = table.lesson[1] = 0.0
    table.lesson[0] += error * pace * (left + 1 - place)
    table.lesson[1] += error * pace * (place - left)
    table.segment = left
    if place + pace + NUDGE >= left + 1:
        table.nodes[left] = storable(table.nodes[left] + table.lesson[0])
        if shared and season.days.are_known:
            _share(table, season.days, left, shared * table.lesson[0])
        table.nodes[table.size] = table.nodes[0]
        table.lesson[0], table.lesson[1] = table.lesson[1], 0.0
        table.segment = (left + 1) % table.size
