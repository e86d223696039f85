"""Structured arrays that outlive a release."""

import numpy as np


def copy_by_name(target: np.ndarray, stored: np.ndarray) -> None:
    """Fill `target` from records of another release. Fields that they lack stay as they are."""
    if target.dtype == stored.dtype or not target.dtype.names:
        target[...] = stored
        return
    for name in set(target.dtype.names).intersection(stored.dtype.names or ()):
        copy_by_name(target[name], stored[name])
