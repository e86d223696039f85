"""Small operations on arrays that numpy lacks."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike


def runs(values: np.ndarray) -> list[slice]:
    """The stretches over which an array keeps one value.

    >>> runs(np.array([7, 7, 2]))
    [slice(0, 2, None), slice(2, 3, None)]
    """
    edges = (np.flatnonzero(np.diff(values)) + 1).tolist()
    return [slice(*ends) for ends in pairwise([0, *edges, len(values)])] if len(values) else []


def linear_shares(wanted: ArrayLike, known: ArrayLike) -> np.ndarray:
    """(wanted, known): each point's share of the two around it, or all of the nearest end."""
    points, wanted = np.asarray(known), np.asarray(wanted)
    return np.stack([np.interp(wanted, points, one) for one in np.eye(len(points))], axis=1)
