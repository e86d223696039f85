from .backtesting.backtest import backtest as backtest
from .cells.contract import Cell as Cell
from .engine.conformance import check_cell as check_cell
from .engine.engine import Engine as Engine
from .engine.forecaster import Forecaster as Forecaster
