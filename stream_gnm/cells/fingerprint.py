"""What identifies a cell's model, so that stored state never goes to a different one."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping, Set
from enum import Enum
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from stream_gnm.cells.contract import Cell

DIGEST_LENGTH = 16
FIRST_VERSION = 1
PICKLE_PROTOCOL = 4


class VersionedCell(Cell):
    """A cell whose fingerprint covers its name, its class, its version and its parameters.

    >>> from stream_gnm.cells.arima import Arima
    >>> Arima().fingerprint() == Arima([0.5], [], 0).fingerprint()
    False
    """

    version: Any = FIRST_VERSION  # change it whenever the code comes to forecast differently
    _options: tuple[str, ...] = ()  # attributes that shape the model but no constructor names

    def fingerprint(self) -> str:
        """Covers the options, and each constructor argument kept in an attribute of its name."""
        parameters = _kept_arguments(self, type(self).__mro__)
        parameters |= {name: getattr(self, name) for name in ("name", "version", *self._options)}
        described = _describe((type(self), sorted(parameters.items())))
        return f"{self.name}:{_digest(described.encode())}"

    def _in_format_1(self) -> str:
        """What stood for the cell in format 1, which left most parameters out."""
        return self.name


def format_1_fingerprint(cell: Cell) -> str:
    """The fingerprint under which format 1 stored a cell's state, if that state still suits it."""
    if not isinstance(cell, VersionedCell) or cell.version != FIRST_VERSION:
        return cell.fingerprint()
    # A subclass may have added to its base's fingerprint, or replaced it.
    return cell.fingerprint().replace(VersionedCell.fingerprint(cell), cell._in_format_1())


def in_order(keywords: Mapping[str, Any] | None) -> dict[str, Any]:
    """Keywords sorted by name, so that the order they were written in changes no fingerprint."""
    return dict(sorted((keywords or {}).items()))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def _kept_arguments(instance: Any, classes: Iterable[type]) -> dict[str, Any]:
    """Constructor arguments found under their own names, as river and scikit-learn keep them."""
    constructors = [kind.__init__ for kind in classes]  # type: ignore[misc]
    return {
        name: getattr(instance, name)
        for constructor in filter(inspect.isfunction, constructors)
        for name in list(inspect.signature(constructor).parameters)[1:]
        if hasattr(instance, name) and not inspect.isroutine(getattr(type(instance), name, None))
    }


def _describe(value: Any, parents: tuple[int, ...] = ()) -> str:
    """Text for a value that is the same in every process: no addresses, and no order by hash."""
    if id(value) in parents:
        return "..."

    def each(parts: Iterable[Any]) -> list[str]:
        return [_describe(part, (*parents, id(value))) for part in parts]

    match value:
        case np.generic():
            return repr(value.item())
        case None | int() | float() | complex() | str() | bytes() | Enum():
            return repr(value)
        case type():
            return value.__qualname__
        case np.ndarray() if not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{_digest(value.tobytes())}"
        case Mapping():  # in order, since river keeps a pipeline's steps in one
            parts = each(value.items())
        case Set():
            parts = sorted(each(value))
        case list() | tuple():
            parts = each(value)
        case _:
            parts = each([type(value), _contents(value)])
    return f"({', '.join(parts)})"


def _contents(value: Any) -> Any:
    """What sets an object apart from others of its class."""
    if isinstance(value, FunctionType):
        captured = inspect.getclosurevars(value).nonlocals
        return value.__code__, value.__defaults__, value.__kwdefaults__, captured
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if hasattr(value, "state_dict"):  # a torch network
        return value.state_dict()
    if hasattr(value, "__array__"):  # a tensor, a table, or an array of objects
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
        return array.tolist() if array.dtype.hasobject else array
    if inspect.isfunction(type(value).__init__):
        return _kept_arguments(value, [type(value)])
    try:
        recipe = value.__reduce_ex__(PICKLE_PROTOCOL)
    except TypeError:  # a lock, a module or an open file
        return getattr(value, "__name__", None)
    return recipe if isinstance(recipe, str) else recipe[1:3]  # its arguments and its state
