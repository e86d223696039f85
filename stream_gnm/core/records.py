"""Structured arrays that outlive a release."""

from typing import Any

import numpy as np


def copy_by_name(target: np.ndarray, stored: np.ndarray) -> None:
    """Fill `target` from records of another release. Fields that they lack stay as they are."""
    if target.dtype == stored.dtype or not target.dtype.names:
        target[...] = stored
        return
    for name in set(target.dtype.names).intersection(stored.dtype.names or ()):
        copy_by_name(target[name], stored[name])


def locate(dtype: Any, *path: str) -> tuple[np.dtype, int]:
    """The dtype and the offset of a field, however deep it lies."""
    offset = 0
    for name in path:
        dtype, within = dtype.fields[name][:2]
        offset += within
    return dtype, offset
