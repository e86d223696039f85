"""Files of trained weights: the shipped one, and those that `stream-gnm train` writes."""

import hashlib
import zipfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from stream_gnm.core.errors import UserError
from stream_gnm.core.types import Array

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights.npz"
WEIGHTS_FORMAT = 1
_UNREADABLE = OSError, KeyError, ValueError, EOFError, TypeError, zipfile.BadZipFile


class Weights:
    def __init__(self, path: str | Path) -> None:
        self._path = path
        try:
            with np.load(path) as stored:
                self.arrays: dict[str, Array] = dict(stored)
            self._format = self.arrays.pop("format")
        except _UNREADABLE as error:
            raise UserError(f"{path} does not hold weights from `stream-gnm train`") from error

    def matrix(self, name: str, *shape: int) -> Array:
        matrix = self.arrays.get(name)
        if self._format != WEIGHTS_FORMAT or matrix is None or matrix.shape != shape:
            raise UserError(f"{self._path} is from another release; run `stream-gnm train` again")
        if not np.isfinite(matrix).all():
            raise UserError(f"{self._path} holds weights that are not finite")
        return matrix.astype(np.float32)

    def digest(self, network: str) -> str:
        """Text that changes with any weight of one network."""
        names = sorted(name for name in self.arrays if name.startswith(f"{network}."))
        return hashlib.sha256(b"".join(self.arrays[name].tobytes() for name in names)).hexdigest()


@cache
def _shipped() -> Weights:
    return Weights(SHIPPED_WEIGHTS)


def read_weights(path: str | Path | None) -> Weights:
    return Weights(path) if path else _shipped()


def write_weights(path: Path, arrays: Mapping[str, Array]) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, format=WEIGHTS_FORMAT, **arrays)
