"""Any regressor as a cell: it predicts the next value from the last few, and is fed its own."""

from abc import abstractmethod
from typing import Any

import numpy as np

from stream_gnm.cells.contract import Array
from stream_gnm.cells.refit import RefitCell
from stream_gnm.core.errors import UserError


class LagCell(RefitCell):
    """Features are the last `lags` values and the value a season earlier, if there is a season.

    A model is the pair of a regressor and how far back each of its features lies.
    """

    standardise = True

    def __init__(self, regressor: Any, lags: int = 8, **options: Any) -> None:
        last_step = list(dict(getattr(regressor, "steps", {None: regressor})).values())[-1]
        super().__init__(**{"name": type(last_step).__name__.lower()} | options)
        if not isinstance(lags, int) or not 1 <= lags < self.window:
            raise UserError(f"cell {self.name!r}: lags must be a whole number below its window")
        self.regressor, self.lags = regressor, lags
        self.min_history = max(self.min_history, 2 * lags)

    @abstractmethod
    def _train(self, features: Array, targets: Array) -> Any:
        """A new regressor, fitted."""

    @abstractmethod
    def _predict(self, regressor: Any, features: Array) -> float:
        """The next value."""

    def fit(self, history: Array, season: int) -> tuple[Any, Array]:
        back = np.array([*range(1, self.lags + 1), *[season] * (season > self.lags)])
        targets = np.arange(back[-1], len(history))
        return self._train(history[targets[:, None] - back], history[targets]), back

    def forecast(self, model: tuple[Any, Array], history: Array, horizon: int) -> Array:
        regressor, back = model
        path = np.append(history, np.zeros(horizon))
        for step in range(len(history), len(path)):
            path[step] = self._predict(regressor, path[step - back])
        return path[len(history) :]


class SklearnCell(LagCell):
    """A regressor with scikit-learn's `fit` and `predict`. It learns at refits only."""

    def _train(self, features: Array, targets: Array) -> Any:
        from sklearn.base import clone

        regressor = clone(self.regressor)
        unseeded = [
            key
            for key, value in regressor.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        return regressor.set_params(**dict.fromkeys(unseeded, 0)).fit(features, targets)

    def _predict(self, regressor: Any, features: Array) -> float:
        return regressor.predict(features[None])[0]
