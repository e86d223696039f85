"""The edges of a season: jumps at a fixed time, which are too sharp for a table's nodes.

Each edge rises by its size over its width, and sinks back evenly over the period. So the edges of a
job or a working day add up to its exact outline, and the tables hold whatever is left.
"""

import numpy as np

from stream_gnm.core.types import Array, Record
from stream_gnm.jit import helper, lean_kernel

MAX_EDGES = 32

EDGES = np.dtype(
    [
        ("count", np.int64),
        ("effect", np.float64),  # at the present phase
        ("starts", np.float32, (MAX_EDGES,)),  # the last step before each, counted from phase 0
        ("widths", np.float32, (MAX_EDGES,)),  # in steps
        ("sizes", np.float32, (MAX_EDGES,)),
    ],
    align=True,
)


@helper
def add_edges(edges: Record, period: float, phase: float, factor: float, path: Array) -> float:
    """Add the edges, from a phase on, to a path. Returns their value at that phase."""
    level = slope = present = 0.0
    for e in range(edges.count):
        size, width = factor * edges.sizes[e], edges.widths[e]
        since = phase * period - edges.starts[e]
        since += period if since < 0 else 0.0
        present += size * (min(since / width, 1.0) - since / period - 0.5)
        if width <= since < period - len(path):  # it is out of sight
            level += size * (0.5 - since / period)
            slope -= size / period
            continue
        for h in range(len(path)):
            path[h] += size * (min(since / width, 1.0) - since / period - 0.5)
            since += 1 if since + 1 < period else 1 - period
    for h in range(len(path) if edges.count else 0):
        path[h] += level + slope * h
    return present


@lean_kernel
def add_outline(edges: Record, period: float, first: float, pace: float, path: Array) -> None:
    """Add the edges to a path whose places lie `pace` steps apart, from step `first` of a cycle."""
    for i in range(len(path)):
        cycles = (first + i * pace) / period
        add_edges(edges, period, cycles - np.floor(cycles), 1.0, path[i : i + 1])
