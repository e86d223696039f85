"""A streaming ensemble forecaster. Names load on first use, since river alone takes seconds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_gnm.backtesting.backtest import backtest
    from stream_gnm.cells.contract import Cell
    from stream_gnm.engine.conformance import check_cell
    from stream_gnm.engine.engine import Engine
    from stream_gnm.engine.forecaster import Forecaster

__all__ = ["Cell", "Engine", "Forecaster", "backtest", "check_cell"]

_HOMES = {
    "Cell": "cells.contract",
    "Engine": "engine.engine",
    "Forecaster": "engine.forecaster",
    "backtest": "backtesting.backtest",
    "check_cell": "engine.conformance",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
