"""river's forecasters and regressors as cells. They learn from every step."""

from typing import Any

from stream_gnm.cells.adapters.regressor import LagCell
from stream_gnm.cells.contract import Array
from stream_gnm.cells.refit import RefitCell


def _fresh(model: Any) -> Any:
    """An untrained copy, with a seed wherever one was left to chance."""

    def seeds(params: dict[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {"seed": 0} if params.get("seed", 0) is None else {}
        for key, value in params.items():
            inner = value[1] if isinstance(value, tuple) and len(value) == 2 else value
            if isinstance(inner, dict) and (inner_seeds := seeds(inner)):
                found[key] = inner_seeds
        return found

    return model.clone(seeds(model._get_params()))


class RiverForecasterCell(RefitCell):
    """A model from `river.time_series`."""

    standardise = True

    def __init__(self, forecaster: Any, **options: Any) -> None:
        self.standardise = not getattr(forecaster, "multiplicative", False)
        super().__init__(**{"name": type(forecaster).__name__.lower()} | options)
        self.forecaster = forecaster

    def fit(self, history: Array, season: int) -> Any:
        model = _fresh(self.forecaster)
        for value in history.tolist():
            model.learn_one(value)
        return model

    def update(self, model: Any, history: Array) -> Any:
        model.learn_one(float(history[-1]))
        return model

    def forecast(self, model: Any, history: Array, horizon: int) -> list[float]:
        return model.forecast(horizon)


class RiverRegressorCell(LagCell):
    """A river regressor, or a pipeline that ends in one."""

    def _train(self, features: Array, targets: Array) -> Any:
        regressor = _fresh(self.regressor)
        for row, target in zip(features, targets.tolist(), strict=True):
            regressor.learn_one(_named(row), target)
        return regressor

    def update(self, model: tuple[Any, Array], history: Array) -> tuple[Any, Array]:
        regressor, back = model
        regressor.learn_one(_named(history[-1 - back]), float(history[-1]))
        return model

    def _predict(self, regressor: Any, features: Array) -> float:
        return regressor.predict_one(_named(features))


def _named(features: Array) -> dict[int, float]:
    """Numbers for names: a set of strings is ordered differently in every process."""
    return dict(enumerate(features.tolist()))
