"""Small operations on arrays that numpy lacks."""

from itertools import pairwise

import numpy as np


def runs(values: np.ndarray) -> list[slice]:
    """The stretches over which an array keeps one value.

    >>> runs(np.array([7, 7, 2]))
    [slice(0, 2, None), slice(2, 3, None)]
    """
    edges = (np.flatnonzero(np.diff(values)) + 1).tolist()
    return [slice(*ends) for ends in pairwise([0, *edges, len(values)])] if len(values) else []
