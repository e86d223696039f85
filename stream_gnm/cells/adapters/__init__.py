"""Models from other libraries, and tables from the config file, as cells."""

import pkgutil
from collections.abc import Mapping
from inspect import signature
from typing import Any

from stream_gnm.cells.adapters.regressor import SklearnCell
from stream_gnm.cells.adapters.river_cells import RiverForecasterCell, RiverRegressorCell
from stream_gnm.cells.adapters.statsmodels_cell import StatsmodelsCell
from stream_gnm.cells.contract import Cell
from stream_gnm.cells.fingerprint import VersionedCell
from stream_gnm.core.errors import UserError


def adapt(wanted: Any) -> Cell:
    """A cell from a model, or from a table of `model`, its `params` and the cell's options.

    The model is an object, a class, or the import path of a class.
    """
    options = dict(wanted) if isinstance(wanted, Mapping) else {"model": wanted}
    if "model" not in options:
        raise UserError(
            "a table in `cells` needs a `model`, such as 'river.linear_model.PARegressor'"
        )
    model, params = options.pop("model"), options.pop("params", {})
    try:
        return _wrap(_imported(model) if isinstance(model, str) else model, params, options)
    except UserError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"cell {options.get('name', model)!r}: {error}") from error


def _imported(path: str) -> type:
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"cannot import the model {path!r} ({error}); install it or put it on PYTHONPATH"
        ) from error
    if not isinstance(found, type):
        raise UserError(f"the model {path!r} is not a class")
    return found


def _wrap(model: Any, params: dict[str, Any], options: dict[str, Any]) -> Cell:
    kind: Any = model if isinstance(model, type) else type(model)
    libraries = {base.__module__.partition(".")[0] for base in kind.__mro__}

    def built() -> Any:
        return model(**params) if model is kind else model

    if issubclass(kind, Cell):
        cell = built()
        for key, value in options.items():
            if key != "name" and not hasattr(cell, key):
                raise UserError(f"cell {kind.__name__!r} has no option {key!r}")
            setattr(cell, key, value)
        if isinstance(cell, VersionedCell):
            cell._options = (*cell._options, *options.keys() - {"prior"})  # a prior is the gate's
        return cell
    if hasattr(kind, "learn_one") and hasattr(kind, "predict_one"):
        return RiverRegressorCell(built(), **options)
    if hasattr(kind, "learn_one") and hasattr(kind, "forecast"):
        return RiverForecasterCell(built(), **options)
    if "statsmodels" in libraries and model is kind:
        signature(model).bind(None, **params)  # a wrong name is refused now, not at every fit
        return StatsmodelsCell(model, params, **options)
    if "statsmodels" in libraries:
        raise UserError(
            f"give the class {kind.__name__} and not a model of some data, "
            "as in {'model': ARIMA, 'params': {'order': (2, 1, 1)}}"
        )
    if "torch" in libraries and hasattr(model, "flatten_parameters") and model is kind:
        from stream_gnm.cells.adapters.torch_cell import TorchCell

        return TorchCell(kind, params, **options)
    if hasattr(kind, "fit") and hasattr(kind, "get_params"):
        return SklearnCell(built(), **options)
    if callable(model) and model is not kind:
        return StatsmodelsCell(model, params, **options)
    raise UserError(
        f"{kind.__name__} cannot be a cell: it is not a Cell, a river, statsmodels or "
        "scikit-learn model, or one of torch's recurrent layers"
    )
